"""Packs change while traffic goes on: real worker processes, on a store in this process."""

import os
import threading
from contextlib import contextmanager

import pytest

from spanscore.errors import PackError
from spanscore.evals.live.catalogue import Catalogue
from spanscore.evals.live.driver import Limits
from spanscore.evals.live.scoring import LiveScoring
from spanscore.evals.live.settings import Settings
from spanscore.evals.packs import Overrides, load_pack
from spanscore.trace.records import Batch
from tests.agents import agent, rows, write_pack
from tests.server import eventually

ANSWERS = "name: own\npipeline: [{name: answers, scorer: has_answer}]\n"
SLOW = "name: slow\npipeline: [{name: tells, scorer: 'checks.py:tells'}]\n"
TELLS = """
    import os, time
    from spanscore import Score

    def tells(item):
        while os.path.exists(f"{__file__}.hold"):
            time.sleep(0.01)
        return Score(True, label=str(os.getpid()), reason=os.environ.get("GROQ_API_KEY", "none"))
"""


@pytest.fixture(autouse=True)
def environment(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for variable in ("JUDGE_MODEL", "MODEL", "EMBEDDING_MODEL", "GROQ_API_KEY"):
        monkeypatch.setenv(variable, "")  # so that it is put back
        monkeypatch.delenv(variable)


@contextmanager
def serving(store, *given, confined=True):
    scoring = LiveScoring(store, Limits(settle=0))
    packs = Catalogue(store, scoring, list(map(load_pack, given)), Overrides(confined=confined))
    try:
        yield packs, scoring
    finally:
        packs.close()
        scoring.stop(0)


def send(store, *numbers):
    store.ingest(Batch([agent(number) for number in numbers]))


def scores(store, columns, where="true"):
    eventually(store.backlog, 0)
    query = f"select {columns} from internal.scores where {where} order by trace_id, pack, stage"
    return [tuple(row) for row in rows(store, query)]


def live(scoring):
    return sorted(pack.name for pack in scoring.packs)


def test_each_trace_is_scored_once_while_packs_change(store, tmp_path):
    with serving(store, write_pack(tmp_path, SLOW, TELLS)) as (packs, scoring):
        stop, sent = threading.Event(), []
        packs.switch(packs.save(ANSWERS, replacing=None), on=True)

        def traffic():
            while len(sent) < 500 and not stop.wait(0.01):
                sent.append(len(sent) + 1)
                send(store, sent[-1])

        (sender := threading.Thread(target=traffic)).start()
        for number in range(1, 4):
            eventually(lambda n=number: len(rows(store, COUNT_VERSIONS)), number)
            packs.save(f"{ANSWERS}description: {number}", replacing="own")
        stop.set()
        sender.join()

        each = [(f"{number:032x}", pack) for number in sent for pack in ("own", "slow")]
        assert scores(store, "trace_id, pack") == each
        assert len(set(scores(store, "label", "pack = 'slow'"))) == 1  # one process all along
        assert scoring.packs[-1].version == "1.3"


COUNT_VERSIONS = "select distinct pack_version from scores where pack = 'own'"


def test_files_reload_and_a_broken_edit_changes_nothing(store, tmp_path, caplog):
    file, hold = write_pack(tmp_path, SLOW, TELLS), tmp_path / "checks.py.hold"
    with serving(store, file) as (packs, scoring):
        [first] = scoring.packs
        write_pack(tmp_path, SLOW.replace("scorer", "scorrer"))
        eventually(lambda: len(scoring.health.warnings()), 1)
        assert "pack.yaml:2: unknown key 'scorrer'" in scoring.health.warnings()[0]
        assert "scorrer" in caplog.text
        assert "scorrer" in packs.entries()["slow"].problem
        assert scoring.packs == (first,)

        hold.touch()  # so the first version still has a backlog when the second comes
        send(store, 1, 2)
        eventually(store.unsettled, 0)
        write_pack(tmp_path, SLOW)
        eventually(scoring.health.warnings, [])
        write_pack(tmp_path, SLOW, TELLS.replace("True", "False"), name="unused.yaml")
        eventually(lambda: scoring.packs[0].fingerprint != first.fingerprint, True)
        send(store, 3)
        hold.unlink()
        assert scores(store, "outcome") == [("passed",), ("passed",), ("failed",)]
        [(retired,)] = scores(store, "label", "trace_id like '%1'")
        eventually(lambda: is_running(int(retired)), False)


def test_an_old_version_that_finishes_late_leaves_a_session_its_newer_score(store, tmp_path):
    pack, hold = f"{SLOW}select: {{level: session}}\n", tmp_path / "checks.py.hold"
    checks = f"{TELLS}\n    def at_once(item):\n        return False\n"
    hold.touch()
    with serving(store, write_pack(tmp_path, pack, checks)) as (_, scoring):
        [first] = scoring.packs
        store.ingest(Batch([agent(n, more={"session.id": s}) for n, s in enumerate("ab", 1)]))
        eventually(store.unsettled, 0)
        write_pack(tmp_path, pack.replace("py:tells", "py:at_once"), checks)
        eventually(lambda: scoring.packs[0].fingerprint != first.fingerprint, True)
        store.ingest(Batch([agent(3, more={"session.id": "a"})]))
        eventually(lambda: len(rows(store, "from scored_sessions")), 1)
        hold.unlink()
        newest = scores(store, "session_id, outcome", "newest")
        assert sorted(newest) == [("a", "failed"), ("b", "passed")]


def is_running(process):
    try:
        os.kill(process, 0)
    except ProcessLookupError:
        return False
    return True


def test_what_wins_after_a_restart(store, tmp_path):
    write_pack(tmp_path, SLOW, TELLS)
    with serving(store, "agent-health", confined=False) as (packs, scoring):
        for text in (ANSWERS, SLOW):
            packs.switch(packs.save(text, replacing=None), on=True)
        packs.switch("agent-health", on=False)
        for text in (ANSWERS, ANSWERS.replace("own", "rag")):
            with pytest.raises(PackError, match="already a pack named"):
                packs.save(text, replacing=None)
        with pytest.raises(PackError, match="No judge model"):
            packs.switch("safety", on=True)
        assert live(scoring) == ["own", "slow"]

    file = write_pack(tmp_path, f"{ANSWERS}version: from a file", name="own.yaml")
    with serving(store, "agent-health", file) as (packs, scoring):
        assert [pack.version for pack in scoring.packs] == ["from a file"]
        [warning] = scoring.health.warnings()
        assert "slow scores nothing" in warning
        assert "not in a file" in warning
        packs.delete("slow")
        packs.switch("agent-health", on=True)
        assert (live(scoring), scoring.health.warnings()) == (["agent-health", "own"], [])

    with serving(store) as (packs, scoring):
        assert [(pack.name, pack.version) for pack in scoring.packs] == [("own", "1.0")]


def test_a_typed_key_reaches_the_workers_until_it_is_forgotten(store, tmp_path):
    settings = Settings(store, confined=True)
    with serving(store, write_pack(tmp_path, SLOW, TELLS)) as (packs, _):
        for number, key in enumerate(("typed", None), 1):
            with packs.changing_environment():
                settings.set_key("groq", key)
            send(store, number)
            assert scores(store, "reason")[-1] == (key or "none",)


def test_default_models_are_kept_and_followed(store, monkeypatch):
    settings = Settings(store, confined=False)
    judged = "name: judged\npipeline: [{name: judge, scorer: llm_judge}]"
    with serving(store) as (packs, scoring):
        with packs.changing_environment():
            settings.set_defaults({"JUDGE_MODEL": "mock"})
        packs.switch(packs.save(judged, replacing=None), on=True)
        send(store, 1)
        eventually(store.unsettled, 0)
        with packs.changing_environment():
            settings.set_defaults({})
        assert "judged scores nothing: judged: No judge" in scoring.health.warnings()[0]
        assert (live(scoring), store.stranded()) == ([], 1)

        with packs.changing_environment():
            settings.set_defaults({"JUDGE_MODEL": "mock", "MODEL": "vllm/own"})
        store.hurry([f"{1:032x}"])
        assert scores(store, "pack") == [("judged",)]  # what had waited while it was off

    monkeypatch.setenv("JUDGE_MODEL", "of-the-environment")
    del os.environ["MODEL"]
    Settings(store, confined=True)
    assert (os.environ["JUDGE_MODEL"], os.environ.get("MODEL")) == ("mock", None)
