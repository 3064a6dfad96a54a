"""The cache of a ledger that stays open for long."""

from contextlib import closing

from spanscore.evals.ledger import DEFAULT_CAPS, DailyBudget, StoreLedger
from spanscore.llm.calls import Call, Purpose, Reply


def answered(key, seconds):
    purpose, reply = Purpose("live-1", "stage", "item"), Reply(key)
    return Call(purpose, key, "m", "here", [], {}, reply, None, False, 0.0, seconds * 10**9, 1)


def test_only_the_latest_replies_are_remembered_before_a_restart_and_after(store):
    def opened():
        return closing(StoreLedger(store, DailyBudget(store, DEFAULT_CAPS), most_cached=2))

    def cached(ledger):
        return [reply.text for key in "abcd" if (reply := ledger.lookup(key, "here"))]

    with opened() as ledger:
        for seconds, key in enumerate("abc"):
            ledger.note(answered(key, seconds))
        assert cached(ledger) == ["b", "c"]
    with opened() as ledger:
        assert cached(ledger) == ["b", "c"]
        ledger.note(answered("d", 3))
        assert cached(ledger) == ["c", "d"]
