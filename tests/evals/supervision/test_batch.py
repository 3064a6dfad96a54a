"""Scorers that misbehave, outside live scoring."""

import json
import signal
from contextlib import closing, suppress

import psutil

from spanscore import Item, evaluate
from spanscore.errors import refuse
from spanscore.evals.ledger import DEFAULT_CAPS
from spanscore.evals.packs import Overrides
from spanscore.evals.runs import trial
from spanscore.evals.runs.background import Background, Progress
from spanscore.evals.runs.job import Job
from spanscore.evals.runs.runner import Runner
from spanscore.store.sharing import open_store
from tests.agents import agent, rows, tool, whole, write_pack, write_traces
from tests.forking import Forked
from tests.server import eventually, spanscore

CHECKS = """
    import asyncio, ctypes, os, pathlib, re, subprocess, time
    from spanscore import Judge, Score

    def told(item):
        match item.output:
            case "sleep": time.sleep(600)
            case "spin":
                while True: pass
            case "backtrack": re.match("(a+)+$", "a" * 80 + "!")
            case "exit": os._exit(0)
            case "segfault": ctypes.string_at(0)
            case "swell":
                kept = [b"x" * 300_000_000]
                time.sleep(600)
            case "wait":
                child = subprocess.Popen(["sleep", "600"])
                pathlib.Path(__file__).with_name("pids").write_text(f"{os.getpid()} {child.pid}")
                child.wait()
        print("a scorer's chatter")
        return True

    async def judged(item, judge: Judge):
        if item.output == "sleep":
            await asyncio.sleep(600)
        return Score(True, reason=await judge.ask(item.output))

    def placed(item):
        if item.span.name == "exit":
            os._exit(1)
        return item.span in item.trace.spans and item.span.parent is item.trace.root

    def turns(item):
        return Score(True, score=len(item.session.turns))
"""
PACK = """
    name: p
    pipeline:
      - {name: told, scorer: "checks.py:told"}
      - {name: other, scorer: has_answer}
"""
STOPPED = "told was stopped after 0.5 s."
ERRORS = "select reason from scores where outcome = 'error'"
COUNTS = "select stage, count(*) from scores where outcome = 'passed' group by 1 order by 1"


def table(folder, *outputs):
    (folder / "rows.csv").write_text("\n".join(["input,output", *(f"q,{one}" for one in outputs)]))
    return folder / "rows.csv"


def stored(db, query):
    with open_store(db) as store:
        return list(map(list, rows(store, query)))


def score(store, pack, *data):
    job = Job(pack=str(pack), data=data, scorer_timeout=0.5)
    with Runner(job, job.load_pack(), store, on_problem=refuse) as runner:
        return runner.run(keep=True)


def test_each_kind_of_fault_is_an_error_of_that_call_alone(tmp_path, db):
    faults = {
        "sleep": STOPPED,
        "spin": STOPPED,
        "backtrack": STOPPED,
        "exit": "told ended its process (exit code 0).",
        "segfault": f"told ended its process ({signal.strsignal(signal.SIGSEGV)}).",
    }
    data = table(tmp_path, *(output for fault in faults for output in (fault, "fine")))
    words = write_pack(tmp_path, PACK, CHECKS), data, "--scorer-timeout", "0.5s", "--json"
    done = spanscore("run", *words, "--db", db, expect=3)
    assert json.loads(done.stdout)["stages"]["told"]["errors"] == 5
    assert "chatter" in done.stderr
    errors = "select output, reason from scores join items using (item_id) where outcome = 'error'"
    assert dict(stored(db, errors)) == faults
    assert stored(db, COUNTS) == [["other", 10], ["told", 5]]


def test_runaway_memory(tmp_path, store, monkeypatch):
    monkeypatch.setenv("SPANSCORE_SCORER_MEMORY", "250MB")
    job = Job(pack=str(write_pack(tmp_path, PACK, CHECKS)), scorer_timeout=60)
    items = [Item(output="swell"), Item(output="fine")]
    with Runner(job, job.load_pack(), store, on_problem=refuse, objects=items) as runner:
        runner.run()
    [[reason]] = rows(store, ERRORS)
    assert reason.startswith("told passed 250MB of memory")


def test_a_scorer_is_still_handed_its_judge_and_one_that_awaits_for_ever_is_stopped(
    tmp_path, store
):
    pack = "{name: p, judge: {model: mock}, pipeline: [{name: s, scorer: 'checks.py:judged'}]}"
    run = score(store, write_pack(tmp_path, pack, CHECKS), table(tmp_path, "a", "sleep", "b"))
    assert [one.results[0].outcome for one in run.scored] == ["passed", "error", "passed"]
    assert sorted(row[0] for row in rows(store, "select item_id from eval_calls")) == ["1", "3"]


def test_spans_keep_their_traces_and_a_trace_of_crashes_spares_the_next(tmp_path, store):
    crashes = [tool(1, number=n)._replace(name="exit") for n in range(4, 9)]
    data = write_traces(tmp_path / "t.json", [*whole(1), *crashes, *whole(2)])
    stage = "{name: s, scorer: 'checks.py:placed', span_kind: TOOL}"
    pack = f"{{name: p, select: {{level: span}}, pipeline: [{stage}]}}"
    run = score(store, write_pack(tmp_path, pack, CHECKS), data)
    totals = run.stages["s"]
    assert (totals.passed, totals.failed, totals.errors) == (2, 0, 5)


def test_replay_without_a_server(tmp_path, db):
    more = {"session.id": "s"}
    spans = [agent(1, "fine", more=more), agent(2, "backtrack", more=more)]
    sessions = "{name: q, select: {level: session}, pipeline: [{name: t, scorer: checks.py:turns}]}"
    packs = write_pack(tmp_path, PACK, CHECKS), write_pack(tmp_path, sessions, name="q.yaml")
    words = "--pack", packs[0], "--pack", packs[1], "--scorer-timeout", 0.5, "--db", db
    spanscore("replay", write_traces(tmp_path / "t.json", spans), *words)
    assert stored(db, ERRORS) == [[STOPPED]]
    assert stored(db, "select score from scores where stage = 't'") == [[2]]


def test_runs_and_trials_from_the_browser(tmp_path, db, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = write_traces(tmp_path / "t.json", [*whole(1, "sleep"), *whole(2)])
    pack = write_pack(tmp_path, PACK, CHECKS)
    stored(db, "select 1")
    with closing(Background(db, DEFAULT_CAPS, scorer_timeout=0.5)) as background:
        background._progress = {str(n): Progress("finished") for n in range(201)}
        progress = background.progress(background.start(Job(pack=str(pack), data=(data,))))
        assert [bool(background.progress(n)) for n in "01"] == [False, True]
        eventually(lambda: (progress.state, progress.error), ("finished", None))
    assert stored(db, ERRORS) == [[STOPPED]]
    with open_store(db) as store:
        tried = trial.try_pack(store, pack.read_text(), Overrides(), False, 0.5)
    assert tried.stages["told"] == {"passed": 1, "error": 1}


def test_ctrl_c_leaves_no_process_behind(tmp_path, db):
    log, pids = tmp_path / "log", tmp_path / "pids"
    words = ["run", write_pack(tmp_path, PACK, CHECKS), table(tmp_path, "wait"), "--db", db]
    command = Forked(words, log, log)
    try:
        eventually(lambda: pids.exists() and bool(pids.read_text()), True)
        command.send_signal(signal.SIGINT)
        assert command.wait() == 130
    finally:
        command.kill()
    eventually(lambda: any(map(is_running, pids.read_text().split())), False)


def is_running(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    return False


def test_evaluate_calls_scorers_in_the_callers_process(tmp_path):
    checks = "def calls(item): return item.metadata['check'](item)"
    pack = write_pack(tmp_path, "{name: p, pipeline: [{name: s, scorer: checks.py:calls}]}", checks)
    seen = []
    run = evaluate(pack, [Item(id="a", metadata={"check": lambda one: not seen.append(one.id)})])
    assert (run.pass_rate, seen) == (1, ["a"])
