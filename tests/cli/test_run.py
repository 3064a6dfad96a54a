import json
import time

import pytest

from tests.agents import agent, trace_id, whole, write_pack, write_traces
from tests.server import spanscore, sql
from tests.support import third_party


@pytest.fixture
def file(tmp_path):
    return write_traces(tmp_path / "traces.json", [*whole(1), agent(2, "")])


def run(db, *words, expect=0):
    return json.loads(spanscore("run", *words, "--json", "--db", db, expect=expect).stdout)


def test_json_has_the_totals_and_show_gives_it_again(db, file):
    summary = run(db, "agent-health", file)
    assert (summary["pack"], summary["items"], summary["pass_rate"]) == ("agent-health", 2, 0.5)
    assert summary["stages"]["has-answer"] == {
        "passed": 1,
        "failed": 1,
        "skipped": 0,
        "errors": 0,
        "pass_rate": 0.5,
        "ci95": pytest.approx([0.0945, 0.9055], abs=1e-4),
        "mean": 0.5,
        "p10": 0.1,
        "p90": 0.9,
    }
    assert summary["aggregates"] == {}
    assert summary["gate"] == {"passed": True, "reasons": [], "checks": []}
    assert json.loads(spanscore("show", summary["run_id"], "--json", "--db", db).stdout) == summary


def test_a_failed_gate_exits_1_and_names_the_failures(db, file):
    done = spanscore("run", "agent-health", file, "--min-pass-rate", 0.9, "--db", db, expect=1)
    assert f"has-answer: {trace_id(2)}" in done.stdout
    assert "below the minimum of 90%" in done.stdout


def test_errors_leave_the_result_open_and_prints_stay_out_of_the_json(tmp_path, db, file):
    checks = "print('loading')\ndef noisy(item):\n    print('hello')\n    return 1 / 0"
    pack = write_pack(
        tmp_path, "{name: p, pipeline: [{name: s, scorer: 'checks.py:noisy'}]}", checks
    )
    assert run(db, pack, file, expect=3)["gate"]["passed"] is None


def test_a_file_is_scored_as_it_stands_and_replaces_nothing(tmp_path, db, file):
    spanscore("replay", file, "--db", db)
    edited = write_traces(tmp_path / "edited.json", [agent(2, "Mended."), agent(3)])
    summary = run(db, "agent-health", edited)
    assert summary["pass_rate"] == 1
    assert sql(db, "select count(*) n from spans where attributes like '%Mended%'") == [{"n": 0}]
    assert sql(db, f"select output from items where run_id = '{summary['run_id']}' order by 1") == [
        {"output": "Done."},
        {"output": "Mended."},
    ]
    assert sql(db, "select count(*) n from scored_traces where stage = 'has-answer'") == [{"n": 3}]


@pytest.mark.parametrize("stored", [True, False])
def test_where_and_since_narrow_the_run(tmp_path, db, stored):
    now = {"start_ns": time.time_ns(), "end_ns": time.time_ns() + 1}
    file = write_traces(tmp_path / "t.json", [agent(1), agent(2, **now), agent(3, "No.", **now)])
    spanscore("replay", file, "--db", db)
    data = [] if stored else [file]
    narrowed = run(db, "agent-health", *data, "--since", "1h", "--where", "output = 'Done.' -- ok")
    assert sql(db, f"select item_id from items where run_id = '{narrowed['run_id']}'") == [
        {"item_id": trace_id(2)}
    ]
    assert run(db, "agent-health", *data, "--where", "false", expect=3)["items"] == 0


def test_a_damaged_line_exits_2_after_the_rest_is_scored(db, file):
    file.write_text("{oops\n" + file.read_text())
    assert run(db, "agent-health", file, expect=2)["items"] == 2


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["agent-helth", "{file}"], "did you mean 'agent-health'"),
        (["agent-health", "missing.json"], "missing.json"),
        (["agent-health"], "There is no store"),
        (["agent-health", "{file}", "--where", "servce = 1"], "servce"),
        (["agent-health", "{file}", "--since", "lately"], "24h"),
        (["agent-health", "{file}", "--min-pass-rate", "90"], "--min-pass-rate"),
    ],
)
def test_bad_usage_exits_2(db, file, words, message):
    words = [word.format(file=file) for word in words]
    assert message in spanscore("run", *words, "--db", db, expect=2).stderr


def test_a_real_agents_recording_is_scored(db):
    recording = third_party("traces/public/agent-prism/rag_earnings_agent.json")
    assert run(db, "agent-health", recording)["pass_rate"] == 1
