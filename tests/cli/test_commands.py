import io
import json
import re
import subprocess

from pyarrow import parquet

from tests.agents import agent, tool, trace_id, whole, write_pack, write_traces
from tests.server import COMMAND, Server, spanscore, sql


def test_replay_stores_and_scores_once_however_often_it_is_run(tmp_path, db, monkeypatch):
    monkeypatch.setenv("SPANSCORE_DB", str(db))
    file = write_traces(tmp_path / "t.json", [*whole(1), agent(2, "")])
    for _ in range(2):
        done = spanscore("replay", file)
        assert "4 spans of 2 traces" in done.stdout
        assert "agent-health: 1 passed, 1 failed, 0 skipped, 0 errors" in done.stdout
    assert sql(db, "select count(*) n from scores where stage = 'has-answer'") == [{"n": 2}]
    spanscore("replay", file, "--now", "--speed", 1000, "--db", db)
    assert sql(db, "select count(*) n from traces where start_time > now() - interval 1 hour") == [
        {"n": 2}
    ]


def test_replay_stores_the_rest_before_it_reports_bad_files(tmp_path, db):
    good = write_traces(tmp_path / "good.json", whole())
    (tmp_path / "bad.json").write_text("hello")
    done = spanscore("replay", tmp_path / "bad.json", "gone.json", good, "--db", db, expect=2)
    assert "bad.json" in done.stderr
    assert "gone.json" in done.stderr
    assert sql(db, "select count(*) n from traces") == [{"n": 1}]


def test_replay_sends_to_an_endpoint(tmp_path, db, monkeypatch):
    monkeypatch.chdir(tmp_path)
    file = write_traces(tmp_path / "t.json", whole())
    with Server(db) as server:
        spanscore("replay", file, "--to", server.url)
        spanscore("replay", file, "--now", "--to", f"grpc://{server.grpc}")
        assert server.rows("select count(*), count(distinct trace_id) from spans") == [[6, 2]]
    assert not (tmp_path / "spanscore.duckdb").exists()


def test_show_and_sql_keep_control_codes_off_the_terminal(tmp_path, db):
    hostile = "\x1b[2J[red]\x07"
    spans = [agent(1, hostile, name=hostile), tool(status="ERROR", status_message=hostile)]
    spanscore("replay", write_traces(tmp_path / "t.json", spans), "--db", db)
    for words in (
        ["show", trace_id(1)],
        ["sql", "select name from spans"],
        ["run", "agent-health"],
    ):
        shown = spanscore(*words, "--db", db).stdout
        assert "\x1b" not in shown
        assert r"\x1b[2J[red]\x07" in shown
    trace = json.loads(spanscore("show", trace_id(1), "--json", "--db", db).stdout)
    assert (trace["output"], [span["depth"] for span in trace["spans"]]) == (hostile, [0, 1])
    assert "No trace or run" in spanscore("show", "ff", "--db", db, expect=2).stderr


def test_sql_formats(store, db):
    store.close()
    query = "select 'é' as a, 2 as b"
    assert spanscore("sql", query, "--format", "csv", "--db", db).stdout == "a,b\né,2\n"
    assert spanscore("sql", "-", "--db", db, input=query).stdout.split()[-2:] == ["é", "2"]
    binary = subprocess.check_output([*COMMAND, "sql", query, "--format", "parquet", "--db", db])
    assert parquet.read_table(io.BytesIO(binary)).to_pylist() == [{"a": "é", "b": 2}]


def test_check_lists_every_packs_problems(tmp_path):
    first = write_pack(tmp_path, "name: a\npipline: []", name="a.yaml")
    second = write_pack(tmp_path, "name: b\npipeline: [{name: s, scorer: regx}]", name="b.yaml")
    problems = spanscore("check", first, second, expect=2).stderr
    assert re.search(r"a\.yaml:2: .*did you mean 'pipeline'", problems)
    assert re.search(r"b\.yaml:2: .*did you mean 'regex'", problems)
    assert "ok" in spanscore("check", "agent-health").stdout
