import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from spanscore.web.dashboards.snapshots import MAX_AGE_SECONDS, Snapshots
from tests.server import eventually


class Work:
    """Counts its calls, each of which takes `seconds` on its own clock."""

    def __init__(self, seconds):
        self.seconds, self.now, self.calls = seconds, 0, 0
        self.may_finish = threading.Event()
        self.may_finish.set()
        self.snapshots = Snapshots(lambda: self.now)

    def __call__(self):
        self.calls += 1
        self.may_finish.wait(30)
        self.now += self.seconds
        return self.calls

    def get(self):
        return self.snapshots.get("key", self)


def test_quick_work_is_done_afresh(monkeypatch):
    monkeypatch.setattr("spanscore.web.dashboards.snapshots.PATIENCE_SECONDS", 30)
    work = Work(0.01)
    assert [work.get(), work.get()] == [1, 2]


def test_slow_work_rests_and_nobody_waits_for_it_unless_the_last_result_is_old():
    work = Work(2)
    assert [work.get(), work.get(), work.calls] == [1, 1, 1]

    work.now += 8
    work.may_finish.clear()
    with ThreadPoolExecutor(4) as readers:
        assert list(readers.map(Work.get, [work] * 4)) == [1] * 4
    work.may_finish.set()
    eventually(work.get, 2)

    work.now += MAX_AGE_SECONDS + 1
    assert work.get() == 3


def test_a_failure_is_raised_and_not_kept():
    snapshots = Snapshots()
    with pytest.raises(ZeroDivisionError):
        snapshots.get("key", lambda: 1 / 0)
    assert snapshots.get("key", lambda: 1) == 1
