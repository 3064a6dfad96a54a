import json

import pytest

from tests.agents import agent, tool, write_pack, write_traces
from tests.command import command

PACK = """
    name: shop
    pipeline:
      - {name: tools, scorer: no_errors, span_kind: TOOL}
      - {name: done, scorer: regex, config: {pattern: Done}}
"""


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_pack(tmp_path, PACK)


def trace(number, question, *, tools=("lookup",), failing=None, version="1", session=None):
    said = {"input.value": question} | ({"session.id": session} if session else {})
    spans = [agent(number, more=said)] + [
        tool(number, name, number=n, status="ERROR" if name == failing else "OK")
        for n, name in enumerate(tools, 2)
    ]
    resource = json.dumps({"service.name": "shop", "service.version": version, "zone": version})
    return [span._replace(resource=resource) for span in spans]


def run(folder, traces, *options):
    file = write_traces(folder / "traces.json", [span for spans in traces for span in spans])
    return command("run", "pack.yaml", file, "--json", *options).json["run_id"]


def test_two_runs_are_paired_and_show_where_the_calls_part(tmp_path):
    old = run(tmp_path, [trace(n + 1, f"q{n}", failing="lookup" * (n < 2)) for n in range(40)])
    wrong = {"tools": ("lookup", "refund"), "failing": "refund"}
    new = run(
        tmp_path, [trace(n + 101, f"q{n}", **wrong if 2 <= n < 12 else {}) for n in range(40)]
    )
    found = command("compare", old, new, "--json").json
    assert (found["paired"], found["counts"]["broken"], found["counts"]["fixed"]) == (True, 10, 2)
    rate = found["pass_rate"]
    assert (rate["a"], rate["b"], rate["difference"]) == pytest.approx((0.95, 0.75, -0.2))
    assert rate["mcnemar"]["two_sided"] == pytest.approx(0.038574, abs=1e-6)
    assert rate["ci95"][0] < -0.2 < rate["ci95"][1]
    assert found["stages"]["done"]["pass_rate"]["ci95"][0] < 0  # no change seen is no certainty
    first = found["broken"][0]
    assert (first["input"], first["stage"], first["span"]) == ("q2", "tools", "span 3")
    assert first["divergence"]["position"] == 1
    assert first["divergence"]["a"] is None
    assert first["divergence"]["b"]["call"] == 'refund({"id": 1}), which failed'
    assert found["fixed"][0]["divergence"]["a"]["call"].endswith("which failed")
    assert "10 broken and 2 fixed" in command("compare", old, new, "--report", "c.html").stdout
    assert "refund" in (tmp_path / "c.html").read_text()


@pytest.fixture
def traffic(tmp_path):
    def scored(sessions):
        old = [trace(n + 1, f"q{n}", session=f"a{n % sessions}") for n in range(60)]
        new = [
            trace(
                n + 101,
                f"r{n}",
                version="2",
                session=f"b{n % sessions}",
                failing="lookup" * (n % 3 == 0),
            )
            for n in range(60)
        ]
        run(tmp_path, old + new)

    return scored


@pytest.mark.parametrize(
    "names",
    [
        ("service.version=1", "service.version=2"),
        ("zone=1", "zone=2"),
        ("version < '2'", "version >= '2'"),
    ],
)
def test_two_slices_of_traffic(traffic, names):
    traffic(60)
    found = command("compare", *names, "--json").json
    assert (found["paired"], found["a"]["items"], found["b"]["failed"]) == (False, 60, 20)
    assert found["pass_rate"]["ci95"][1] < 0
    assert "WORSE" in command("compare", *names).stdout


def test_one_bad_session_is_not_twenty_pieces_of_evidence(traffic):
    traffic(3)
    assert "NO CLEAR DIFFERENCE" in command("compare", "version=1", "version=2").stdout


def test_slices_that_were_scored_differently_are_refused(tmp_path):
    run(tmp_path, [trace(1, "q")])
    write_pack(tmp_path, PACK.replace("Done", "Do"))
    run(tmp_path, [trace(2, "q", version="2")])
    refusal = command("compare", "version=1", "version=2", expect=2).stderr
    assert "stage done config pattern went from Done to Do" in refusal


@pytest.mark.parametrize(
    ("words", "problem"),
    [
        (["version=1", "version=9"], "has version=9. Their version is one of: 1, 2."),
        (["version=1", "service=shop"], "on both sides"),
        (["version=1", "latest"], "two runs, or two slices"),
        (["version=1", "version=2", "--pack", "shap"], "did you mean 'shop'"),
        (["latest", "latest~1"], "No run has"),
        (["versoin = '1'", "version=2"], "versoin"),
    ],
)
def test_mistakes(traffic, words, problem):
    traffic(60)
    assert problem in command("compare", *words, expect=2).stderr


def test_two_baseline_files_need_no_store(tmp_path):
    run(tmp_path, [trace(1, "q")], "--save-baseline", "a.json")
    run(tmp_path, [trace(2, "q", failing="lookup")], "--save-baseline", "b.json")
    found = command("compare", "a.json", "b.json", "--json", "--db", "absent.duckdb").json
    assert [item["stage"] for item in found["broken"]] == ["tools"]


def test_a_slice_as_people_type_it(tmp_path):
    run(tmp_path, [trace(1, "q", version="1.4.0"), trace(2, "r", version="rc two")])
    for names in (
        ["version=1.4.0", "version=rc two", "--pack", "pack.yaml"],
        ["service.version = 1.4.0", 'Version = "rc two"'],
        ["service.version='1.4.0'", "zone=rc two"],
        ["input = 'q'", "version = 'rc two' and not error"],
    ):
        found = command("compare", *names, "--json").json
        assert (found["a"]["items"], found["b"]["items"]) == (1, 1)


def test_slices_are_refused_if_a_stage_scored_only_one(tmp_path):
    run(tmp_path, [trace(1, "q")])
    write_pack(tmp_path, PACK + "      - {name: new, scorer: regex, config: {pattern: Never}}\n")
    run(tmp_path, [trace(2, "q", version="2")])
    assert "stage new was added" in command("compare", "version=1", "version=2", expect=2).stderr
    assert "stage new was removed" in command("compare", "version=2", "version=1", expect=2).stderr


def test_a_file_whose_name_looks_like_a_slice_is_a_file(tmp_path):
    run(tmp_path, [trace(1, "q")], "--save-baseline", "model=a.json")
    assert command("compare", "model=a.json", "latest", "--json").json["matched"] == 1
