"""Runs and live scoring on a real Dask cluster, held against the same work done without one."""

import json
import pickle
import shutil
import signal
import sys

import psutil
import pytest

from spanscore.evals.cluster import connection
from spanscore.evals.cluster.shipping import Shipment
from spanscore.evals.live.driver import Limits
from spanscore.evals.live.scoring import LiveScoring
from spanscore.evals.packs import load_pack
from spanscore.store.location import location_of
from spanscore.store.sharing import open_store
from spanscore.trace.records import Batch
from tests.agents import agent, llm, rows, tool, trace_id, write_pack, write_traces
from tests.cluster import Cluster, free_port
from tests.command import command
from tests.forking import Forked
from tests.judging import asking_pack, says_yes
from tests.model_server import ModelServer
from tests.server import eventually

TRACES = 60
MIXED = """
    name: mixed
    extends: agent-health
    select: {where: "span_count > 1"}
    references: {file: answers.csv}
    pipeline:
      - {name: sampled, scorer: budget, config: {max_tokens: 30}, sample: 0.5}
      - {name: own, scorer: "checks.py:polite"}
    gate: {min_pass_rate: 0.99}
"""
SESSIONS = """
    name: talk
    select: {level: session}
    pipeline: [{name: tools, scorer: no_errors, span_kind: TOOL}]
    aggregators: [{name: "checks.py:order"}]
"""
CHECKS = """
    import os, time
    from spanscore import Score, aggregator

    def polite(item):
        from manners.words import RUDE
        return Score(RUDE not in item.output, reason=item.output)

    def unruly(item):
        if item.output == "Reply 3":
            time.sleep(60)
        if item.output == "Reply 4":
            os._exit(7)
        return True

    def waits(item, *, note: str):
        with open(note, "a") as file:
            print(os.getpid(), file=file)
        while not os.path.exists(f"{note}.go"):
            time.sleep(0.02)
        return True

    @aggregator
    def order(scored):
        return {"turns": [[item.id, len(item.trace.spans if item.trace else item.session.spans)]
                          for item, _ in scored]}
"""


def spans_of(numbers):
    for n in numbers:
        yield agent(n, f"Reply {n}", more={"session.id": f"s{n % 20}"})
        if n % 10:
            yield from (llm(n, n), tool(n, status="OK" if n % 7 else "ERROR"))


def pack_in(folder, text, rude="5"):
    (folder / "manners").mkdir(parents=True, exist_ok=True)
    (folder / "manners/__init__.py").write_text("")
    (folder / "manners/words.py").write_text(f"RUDE = {rude!r}\n")
    (folder / "answers.csv").write_text(
        f"trace_id,expected_output\n{trace_id(1)},Hi\n{'f' * 32},No"
    )
    return write_pack(folder, text, CHECKS)


def one_stage(scorer, name="own", **config):
    stage = {"name": "own", "scorer": f"checks.py:{scorer}", "config": config}
    return json.dumps({"name": name, "pipeline": [stage]})


@pytest.fixture(scope="module")
def cluster():
    with Cluster(workers=1) as started:
        started.add_workers(nanny=True)
        yield started
        assert "Traceback" not in started.output, started.output


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stores")
    traces = write_traces(folder / "traces.jsonl", spans_of(range(1, TRACES + 1)))
    found = {"file": str(folder / "file.duckdb"), "lake": f"{folder}/lake/"}
    for db in found.values():
        command("run", "--scorer", "has_answer", traces, "--db", db)
    return found


def outcome(db, *words, expect=0):
    """All that a run prints and stores, but for its id and its times."""
    done = command("run", *words, "--json", "--db", db, expect=expect)
    run = done.json
    own = f"WHERE run_id = '{run.pop('run_id')}' ORDER BY ALL"
    tables = "* EXCLUDE (run_id, scored_at) FROM scores", "* EXCLUDE (run_id) FROM items"
    with open_store(location_of(db)) as store:
        return run, *(store.query(f"SELECT {table} {own}").to_pylist() for table in tables)


@pytest.mark.parametrize("kind", ["lake", "file"])
def test_a_run_ends_as_it_does_without_a_cluster(cluster, stores, tmp_path, kind):
    pack, code = (MIXED, 1) if kind == "lake" else (SESSIONS, 0)
    words = pack_in(tmp_path, pack), "--concurrency", 2  # which makes the first partitions small
    there = outcome(stores[kind], *words, "--cluster", cluster.address, expect=code)
    assert there == outcome(stores[kind], *words, expect=code)
    assert there[0]["items"] == (54 if pack == MIXED else 20)


def test_an_edited_module_takes_effect_and_sees_what_privacy_rules_leave(
    cluster, stores, tmp_path, monkeypatch
):
    def failed(rude):
        pack = pack_in(tmp_path, one_stage("polite"), rude)
        words = pack, "--cluster", cluster.address, "--db", stores["file"], "--json"
        return command("run", *words).json["stages"]["own"]["failed"]

    assert failed("Reply 2") == 11
    monkeypatch.setenv("SPANSCORE_REDACT_PATTERN", "y 1[0-4]")
    assert failed("Reply 1") == 6


def test_a_call_that_hangs_or_crashes_is_an_error_of_its_own(cluster, stores, tmp_path):
    pack = pack_in(tmp_path, one_stage("unruly"))
    words = pack, "--cluster", cluster.address, "--scorer-timeout", "0.5s"
    run, scores, _ = outcome(stores["file"], *words, expect=3)
    assert {row["trace_id"]: row["reason"] for row in scores if row["outcome"] != "passed"} == {
        trace_id(3): "unruly was stopped after 0.5 s.",
        trace_id(4): "unruly ended its process (exit code 7).",
    }
    assert run["items"] == TRACES


def test_the_command_alone_calls_models_with_its_key_and_under_its_cap(cluster, stores, tmp_path):
    key = "sk-stays-in-the-command"
    with ModelServer(says_yes) as model:
        pack = asking_pack(tmp_path, model.url, "openai/unpriced", api_key=key)
        words = pack, "--cluster", cluster.address, "--max-calls", 40
        run, *_ = outcome(stores["file"], *words, expect=3)
    [stage] = run["stages"].values()
    assert (stage["passed"], stage["skipped"], len(model.requests)) == (40, 20, 40)
    assert {request.headers["authorization"] for request in model.requests} == {f"Bearer {key}"}
    assert key.encode() not in pickle.dumps(Shipment.of([load_pack(pack)], print))


def test_what_a_worker_lacks_is_named(cluster, stores, tmp_path, monkeypatch):
    def refusal(*words):
        words = *words, "--cluster", cluster.address, "--db", stores["file"]
        return command("run", *words, expect=2).stderr

    (tmp_path / "installed").mkdir()
    (tmp_path / "installed/only_here.py").write_text("")
    monkeypatch.syspath_prepend(tmp_path / "installed")
    pack = write_pack(tmp_path, one_stage("ok"), "import only_here\nok = lambda item: True")
    said = refusal(pack)
    assert "The Dask worker at tcp://127.0.0.1:" in said
    assert "No module named 'only_here'" in said
    monkeypatch.setattr(connection, "version", lambda name: "99.0")
    assert "Install spanscore 99.0 on every worker" in refusal("agent-health")


def test_a_cluster_that_cannot_be_used_is_named_and_leaves_no_run(stores, monkeypatch):
    def refusal(address):
        words = "agent-health", "--cluster", address, "--db", stores["file"]
        return command("run", *words, expect=2).stderr

    monkeypatch.setattr(connection, "_CONNECT_SECONDS", 0.2)
    before = command("runs", "--db", stores["file"]).stdout
    address = f"127.0.0.1:{free_port()}"
    assert f"The Dask scheduler at {address} does not answer." in refusal(address)
    assert "like tcp://HOST:8786" in refusal("scheduler")
    monkeypatch.delitem(sys.modules, connection.__name__)
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "pip install '.[cluster]'" in refusal(address)
    assert command("runs", "--db", stores["file"]).stdout == before


def test_ctrl_c_stops_the_scorers_on_the_workers(cluster, stores, tmp_path):
    note, log = tmp_path / "note", tmp_path / "log"
    pack = pack_in(tmp_path, one_stage("waits", note=str(note)))
    run = Forked(["run", pack, "--cluster", cluster.address, "--db", stores["file"]], log, log)
    try:
        eventually(lambda: note.exists() and note.read_text().count("\n"), 2)
        run.send_signal(signal.SIGINT)
        assert run.wait(20) == 130
    finally:
        run.kill()
    eventually(lambda: any(psutil.pid_exists(int(pid)) for pid in note.read_text().split()), False)
    assert "Traceback" not in log.read_text()


def test_live_scoring_outlasts_its_workers_and_its_scheduler(store, tmp_path, caplog):
    def wait_for(warning):
        eventually(lambda: [warning in one for one in live.health.warnings()], [True])

    def send(numbers):
        store.ingest(Batch(list(spans_of(numbers))))

    note = tmp_path / "note"
    files = [  # whose modules have the same names
        pack_in(tmp_path / "packs/a", one_stage("polite", "a"), rude="1"),
        pack_in(tmp_path / "packs/b", one_stage("polite", "b"), rude="5"),
        pack_in(tmp_path / "packs/c", one_stage("waits", "c", note=str(note))),
    ]
    with Cluster(workers=0) as cluster:
        live = LiveScoring(store, Limits(settle=0, cluster=cluster.address))
        try:
            live.serve(list(map(load_pack, files)))
            shutil.rmtree(tmp_path / "packs")  # as on another machine
            send(range(1, 21))
            wait_for("has no worker")
            cluster.scheduler.kill()
            wait_for("does not answer")
            assert store.backlog() == 20
            cluster.start_scheduler()
            [worker] = cluster.add_workers()
            eventually(note.exists, True)
            worker.kill()  # in the middle of a call
            wait_for("has no worker")
            (tmp_path / "note.go").touch()
            cluster.add_workers()
            eventually(store.backlog, 0)
            assert live.health.warnings() == []
        finally:
            live.stop(0)
    assert "Traceback" not in caplog.text
    query = "SELECT pack, count(*), sum(score) FROM scores GROUP BY 1 ORDER BY 1"
    assert list(map(tuple, rows(store, query))) == [("a", 20, 9), ("b", 20, 18), ("c", 20, 20)]
