"""What is deleted is in no table, export or later judge request, whatever was under way."""

import json
import threading
import time
from contextlib import closing
from dataclasses import replace

import pytest

from spanscore import Trace
from spanscore.analysis.dataset.collection import Collection
from spanscore.analysis.erasure import Erasure, erase
from spanscore.analysis.labels.feedback import Feedback, save_feedback
from spanscore.analysis.review.desk import Desk
from spanscore.analysis.review.queue import Plan
from spanscore.errors import refuse
from spanscore.evals.live import work
from spanscore.evals.live.lanes import live_run, plan
from spanscore.evals.packs import load_pack, parse_pack
from spanscore.evals.rows import extraction
from spanscore.evals.runs.job import Job
from spanscore.evals.runs.runner import Runner
from spanscore.evals.sessions import read_stored
from spanscore.store.api import Changes
from spanscore.store.local import LocalStore
from spanscore.store.privacy import in_force
from spanscore.store.rows import AlertRow, EvalCallRow, SavedRow
from spanscore.trace.privacy import Privacy
from spanscore.trace.records import Batch
from tests.agents import agent, log, rows, tool, trace_id, write_pack, write_traces
from tests.analysis.labelled import stored_run
from tests.analysis.scoring import score_live
from tests.command import command
from tests.judging import asking_pack, prompt_of, says_yes
from tests.model_server import ModelServer
from tests.server import Server, eventually

SECRET = "zanzibar"
QUOTING = """
    from spanscore import Score

    def quotes(item):
        return Score(passed=False, reason=f"It said {item.output}")

    def outputs(scored):
        return {"all": [item.output for item, _ in scored]}
"""
HEALTH = load_pack("agent-health")


def turn(number, output="Fine.", session=None, user=None):
    ids = {"session.id": session, "user.id": user, "input.value": f"Question {number}"}
    return agent(number, output, more={key: id_ for key, id_ in ids.items() if id_})


def tables_with(store, text):
    names = store.query("SELECT table_name FROM duckdb_tables()")[0].to_pylist()
    return {name for name in names if text in str(rows(store, f"FROM internal.{name}"))}


def left(store):
    return sorted(int(id_, 16) for [id_] in rows(store, "SELECT DISTINCT trace_id FROM spans"))


def quoting_pack(folder, level="trace", checks=QUOTING):
    pack = {
        "name": level,
        "select": {"level": level},
        "tasks": [{"name": "good"}],
        "pipeline": [{"name": "quotes", "scorer": "checks.py:quotes"}],
        "aggregators": [{"name": "checks.py:outputs"}],
    }
    return load_pack(write_pack(folder, json.dumps(pack), checks, f"{level}.yaml"))


def runner(store, pack, **more):
    return Runner(Job(), pack, store, on_problem=refuse, **more)


def call(run_id, key, *, of_trace=True):
    return EvalCallRow._make([None] * len(EvalCallRow._fields))._replace(
        **dict.fromkeys(("stage", "model", "endpoint", "cache_key", "reply"), SECRET),
        run_id=run_id,
        item_id=key,
        trace_id=key if of_trace else None,
        repeat=0,
        latency_ms=1.0,
        cached=False,
        started_ns=time.time_ns(),
    )


@pytest.mark.parametrize(
    "wanted", [{"trace_ids": [trace_id(1)]}, {"session_ids": ["s"]}, {"user_ids": ["ann"]}]
)
def test_it_reaches_all_that_was_made_of_a_trace(store, tmp_path, wanted):
    spans = [turn(1, SECRET, "s", "ann"), tool(1, SECRET), turn(2, "Other.", "t", "bob")]
    store.ingest(Batch([], [log(1, f'"{SECRET}"')]))
    score_live(store, HEALTH, spans)
    cases = Collection(store, "kept")
    cases.add([trace_id(1), trace_id(2)])
    run_ids = [stored_run(store, cases.cases())]
    for level in ("trace", "session"):
        with runner(store, quoting_pack(tmp_path, level)) as running:
            run_ids.append(running.run().run_id)
    desk = Desk(store)
    for run_id in run_ids:
        queue = desk.create(Plan(name=run_id, run_id=run_id), ["good"], 5)
        [theirs] = [item for item in queue.items if item.about.item_id in (trace_id(1), "s")]
        desk.answer(queue, theirs, "a", {"good": True}, note=SECRET)
        desk.skip(queue, theirs, "b")
    save_feedback(store, Feedback(session_id="s", label=SECRET), [])
    calls = [call(run_ids[1], trace_id(1)), call(run_ids[0], trace_id(1), of_trace=False)]
    calls += [call(run_ids[2], "s", of_trace=False), call("diagnose-1", "r", of_trace=False)]
    store.save(Changes(eval_calls=calls))
    assert tables_with(store, SECRET) == {
        *("spans", "logs", "traces", "tool_calls", "items", "scores"),
        *("runs", "labels", "saved", "eval_calls"),
    }

    foreseen = erase(store, Erasure(**wanted), dry_run=True)
    assert (foreseen.traces, foreseen.spans, foreseen.logs, foreseen.cases) == (1, 2, 1, 1)
    assert erase(store, Erasure(**wanted)) == foreseen
    assert not tables_with(store, SECRET)
    assert not tables_with(store, trace_id(1))
    assert rows(store, "SELECT count(DISTINCT run_id), count(*) FROM items") == [[4, 4]]
    assert [len(queue.items) for queue in desk.queues()] == [1, 1, 1]
    assert [case.id for case in cases.cases()] == [trace_id(2)]


def test_a_user_takes_their_sessions_but_not_other_users_turns(store):
    settled = [
        turn(1, session="s", user="é'\""),
        turn(2, session="s"),
        turn(3, session="s", user="b"),
    ]
    score_live(store, HEALTH, [*settled, turn(4)])
    loose = [log(None)._replace(attributes=json.dumps({"user.id": id_})) for id_ in ("é'\"", "b")]
    store.ingest(Batch([turn(5, user="é'\""), turn(6, user="b")], loose))  # not settled yet
    account = erase(store, Erasure(user_ids=["é'\"", "nobody"]))
    assert (account.traces, account.logs, account.unknown) == (3, 1, ["nobody"])
    assert left(store) == [3, 4, 6]
    assert rows(store, "SELECT attributes ->> 'user.id' FROM logs") == [["b"]]
    assert store.backlog() == 1


def test_a_user_is_found_under_their_pseudonym(store):
    privacy = in_force(store, Privacy(keys=["user.id"]))
    score_live(store, HEALTH, privacy.applied_to(Batch([turn(1, user="ann"), turn(2)], [])).spans)
    assert not tables_with(store, "ann")
    assert not erase(store, Erasure(user_ids=["ann"])).unknown
    assert left(store) == [2]


def test_a_row_that_only_shares_an_id_with_a_session_stays(store):
    score_live(store, HEALTH, [turn(1, session="7")])
    run_id = stored_run(store)
    erase(store, Erasure(session_ids=["7"]))
    assert rows(store, "SELECT run_id, count(*) FROM scores GROUP BY 1") == [[run_id, 200]]


def test_a_session_that_was_being_scored_stays_deleted_and_can_go_on(store):
    text = "{name: p, select: {level: session}, pipeline: [{name: a, scorer: has_answer}]}"
    pack = parse_pack(text, None)
    lane, run = plan([pack])[1], live_run(pack)

    def begin(spans):
        score_live(store, HEALTH, spans)
        [stored] = store.read_some([spans[-1].trace_id])
        changes = work.score(lane, list(read_stored(store, ["s"])))
        work.supersede(changes, lane, {"s": stored.revision})
        changes.runs = [run]
        return changes

    under_way = begin([turn(1, session="s"), turn(2, SECRET, "s")])
    store.save(Changes(runs=[run]))
    erase(store, Erasure(trace_ids=[trace_id(2)]))
    store.save(Changes(eval_calls=[call(run.run_id, "s", of_trace=False)]))
    afresh = begin([turn(3, "Later.", "s")])
    store.save(under_way)
    assert not tables_with(store, SECRET)
    store.save(afresh)
    store.save(Changes(eval_calls=[call(run.run_id, "s", of_trace=False)]))
    assert tables_with(store, SECRET) == {"eval_calls"}
    assert rows(store, "SELECT stage FROM scored_sessions") == [["a"]]


@pytest.mark.parametrize("from_file", [False, True])
def test_a_run_under_way_does_not_bring_it_back_but_a_later_one_may(store, tmp_path, from_file):
    spans = [turn(1, SECRET), turn(2)]
    score_live(store, HEALTH, spans)
    data = {"data": (write_traces(tmp_path / "t.jsonl", spans),)} if from_file else {}
    pack = quoting_pack(tmp_path)

    class Interrupted:
        """The deletion comes between the scoring of a piece and its saving."""

        def __getattr__(self, name):
            return getattr(store, name)

        def save(self, changes):
            if SECRET in str(changes.items):
                erase(store, Erasure(trace_ids=[trace_id(1)]))
            return store.save(changes)

    with Runner(Job(**data), pack, Interrupted(), on_problem=refuse) as running:
        assert SECRET in str(running.run().aggregates)
    assert not tables_with(store, SECRET)
    with Runner(Job(**data), pack, store, on_problem=refuse) as running:
        running.run()
    assert left(store) == ([1, 2] if from_file else [2])


def test_beside_a_server_with_a_judge_at_work_and_an_alert_that_quotes(db, tmp_path):
    answer = threading.Event()

    def slowly(request):
        answer.wait(60)
        return says_yes(request)

    alert = {
        "name": "said",
        "type": "sql",
        "sql": "SELECT output FROM traces WHERE user_id = 'ann'",
    }
    with ModelServer(slowly) as judge:
        pack = asking_pack(tmp_path, judge.url, keys={"alerts": [alert]})
        with Server(db, "--pack", pack) as server:
            server.send([turn(1, SECRET, user="ann"), turn(2)])
            eventually(lambda: SECRET in map(prompt_of, (one.body for one in judge.requests)), True)
            server.wait_for(f"SELECT message LIKE '%{SECRET}%' FROM alerts", [[True]])
            assert "--yes" in command("delete", "--user", "ann", "--db", db, expect=2).stderr
            said = command("delete", "--user", "ann", "--yes", "--db", db).stdout
            assert said == "Deleted 1 trace, 1 span.\n"
            answer.set()
            server.wait_for("SELECT trace_id FROM eval_calls", [[trace_id(2)]])
            server.wait_for("SELECT resolved_at IS NOT NULL FROM alerts", [[True]])
            assert SECRET not in server.http.get("/alerts").text
    with closing(LocalStore(db)) as store:
        assert not tables_with(store, SECRET)


def test_a_later_deletion_does_not_let_an_alert_of_an_earlier_one_back(store):
    quoting = {"fired_ns": time.time_ns(), "details": json.dumps({"row": {"output": SECRET}})}
    alert = AlertRow._make([None] * len(AlertRow._fields))._replace(message=SECRET, **quoting)
    erase(store, Erasure(session_ids=["one that has expired"]))
    score_live(store, HEALTH, [turn(1)])
    erase(store, Erasure(trace_ids=[trace_id(1)]))
    store.save(Changes(saved=[SavedRow("alert letter", "a", json.dumps({"alert": alert}), 0)]))
    assert rows(store, "SELECT count(*) FROM internal.saved WHERE kind = 'alert letter'") == [[1]]
    assert not tables_with(store, SECRET)


def test_giving_up_a_files_traces_keeps_the_labels_of_a_session_that_goes_on(store):
    score_live(store, HEALTH, [turn(1, session="live")])
    brought = Batch([turn(2, session="live"), turn(3, session="of the file")])
    changes = extraction(list(map(Trace, brought.by_trace().values())))
    store.save(replace(changes, adopt=brought))
    for session in ("live", "of the file"):
        save_feedback(store, Feedback(session_id=session, label=True), [])
    store.save(Changes(released_traces=[trace_id(2), trace_id(3)]))
    assert left(store) == [1]
    assert rows(store, "SELECT session_id FROM labels") == [["live"]]


def test_it_leaves_the_bytes_with_a_backup_and_a_restore(db, tmp_path):
    with closing(LocalStore(db)) as store:
        score_live(store, HEALTH, [agent(1, name=SECRET), agent(2, name="innocent")])
    assert SECRET.encode() in db.read_bytes()
    command("delete", "--trace", trace_id(1).upper(), "--yes", "--db", db)
    command("project", "export", tmp_path / "export", "--format", "csv", "--db", db)
    command("backup", tmp_path / "backup", "--db", db)
    command("restore", tmp_path / "backup", "--db", new := tmp_path / "new.duckdb")
    for files in ([new], list((tmp_path / "export").iterdir())):
        everything = b"".join(file.read_bytes() for file in files)
        assert b"innocent" in everything
        assert SECRET.encode() not in everything


def test_nothing_is_deleted_by_mistake(db):
    with closing(LocalStore(db)) as store:
        score_live(store, HEALTH, [turn(1)])
    assert "Say what" in command("delete", "--yes", "--db", db, expect=2).stderr
    assert "empty" in command("delete", "--user", "", "--yes", "--db", db, expect=2).stderr
    assert "'%'" in command("delete", "--session", "%", "--yes", "--db", db).stderr
    said = command("delete", "--trace", trace_id(1), "--dry-run", "--db", db).stdout
    assert said == "Would delete 1 trace, 1 span.\n"
    assert command("sql", "FROM spans", "--format", "json", "--db", db).json
