"""Runs that a server carries out, each in a process of its own, so that ingest goes on."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any, Literal, TypeVar

from spanscore.errors import SpanscoreError
from spanscore.evals.processes import Interrupted, Tell, in_process
from spanscore.evals.runs.allowance import browser_budget
from spanscore.evals.runs.job import Job
from spanscore.evals.runs.naming import new_run_id
from spanscore.evals.runs.recipients import is_free
from spanscore.evals.runs.runner import Runner
from spanscore.llm.budget import Caps
from spanscore.store.location import Location
from spanscore.store.sharing import open_store

T = TypeVar("T")

RUNS_AT_ONCE = CALLS_AT_ONCE = 2
MOST_WAITING = 20

_MOST_PROBLEMS = 100
_MOST_REMEMBERED = (
    200  # runs that have ended; older ones are known from the store, as after a restart
)
_POLL_SECONDS = 0.05
_CHANGED = (
    "The pack or a default model has changed since this run was started. "
    "Change it back and resume, or start a new run."
)


@dataclass
class Progress:
    state: Literal["waiting", "running", "finished", "cancelled", "failed"] = "waiting"
    done: int = 0
    total: int | None = None  # unknown for trace files
    problems: list[str] = field(default_factory=list)  # the first records that could not be read
    unreadable: int = 0
    error: str | None = None
    stop: threading.Event = field(default_factory=threading.Event)

    @property
    def active(self) -> bool:
        return self.state in ("waiting", "running")

    def hear(self, news: tuple[str, Any]) -> None:
        topic, value = news
        if topic == "total":
            self.total = value
        elif topic == "done":
            self.done += value
        else:
            self.unreadable += 1
            self.problems += [value][: _MOST_PROBLEMS - len(self.problems)]


class Background:
    """A process starts with the server's environment as it is then, so with any key typed in."""

    def __init__(self, db: Location, daily: Caps, scorer_timeout: float = 60) -> None:
        self._db, self._daily, self.scorer_timeout = db, daily, scorer_timeout
        self._free = ThreadPoolExecutor(RUNS_AT_ONCE, "free run")
        self._paying = ThreadPoolExecutor(1, "paying run")  # so each knows what is left to spend
        self._calls = threading.BoundedSemaphore(CALLS_AT_ONCE)
        self._progress: dict[str, Progress] = {}
        self._jobs: dict[str, Job] = {}
        self._fingerprints: dict[str, str] = {}  # of the packs as they were agreed to
        self._lock, self._closed = threading.Lock(), threading.Event()

    def start(self, job: Job, run_id: str | None = None) -> str:
        """Returns at once. With the id of a run that stopped, it goes on with that one."""
        run_id, pack = run_id or new_run_id(), job.load_pack()
        with self._lock:
            if run_id in (active := self.active()):
                return run_id
            if len(active) >= MOST_WAITING:
                raise SpanscoreError(f"{MOST_WAITING} runs are waiting. Let some finish first.")
            self._progress[run_id] = progress = Progress()
            ended = [id_ for id_, one in self._progress.copy().items() if not one.active]
            for old in ended[:-_MOST_REMEMBERED]:
                self._drop(old)
            job = replace(job, from_browser=True, scorer_timeout=self.scorer_timeout)
            self._jobs[run_id] = job
            agreed = self._fingerprints.setdefault(run_id, pack.fingerprint)
        work = partial(_run, self._db, job, run_id, agreed, self._daily)
        (self._free if is_free(pack) else self._paying).submit(self._carry_out, work, progress)
        return run_id

    def progress(self, run_id: str) -> Progress | None:
        """None unless the run is among the latest that this server started."""
        return self._progress.get(run_id)

    def job(self, run_id: str) -> Job | None:
        """Known even for a run that stopped before it reached the store."""
        return self._jobs.get(run_id)

    def active(self) -> dict[str, Progress]:
        return {id_: one for id_, one in self._progress.copy().items() if one.active}

    def cancel(self, run_id: str) -> None:
        """Returns once the run writes no more."""
        if progress := self._progress.get(run_id):
            with self._lock:
                progress.stop.set()
                if progress.state == "waiting":
                    progress.state = "cancelled"
            while progress.active:
                time.sleep(_POLL_SECONDS)

    def forget(self, run_id: str) -> None:
        """For a run that is to be deleted. It is cancelled first."""
        self.cancel(run_id)
        self._drop(run_id)

    def _drop(self, run_id: str) -> None:
        self._progress.pop(run_id, None)
        self._jobs.pop(run_id, None)
        self._fingerprints.pop(run_id, None)

    def call(self, function: Callable[..., T], *arguments: Any, timeout: float = 120) -> T:
        """`function(store, *arguments)`, for what is slow or runs a pack. All has to pickle."""
        deadline = time.monotonic() + timeout
        if not self._calls.acquire(timeout=timeout):
            raise SpanscoreError("The server is busy with other trials. Try again in a minute.")
        try:
            return in_process(
                partial(_call, self._db, function, arguments),
                lambda: self._closed.is_set() or time.monotonic() > deadline,
                lambda news: None,
            )
        except Interrupted:
            raise SpanscoreError(f"This was stopped after {timeout:g} s. Try less data.") from None
        finally:
            self._calls.release()

    def close(self) -> None:
        self._closed.set()
        for progress in self.active().values():
            progress.stop.set()
        for lane in (self._free, self._paying):
            lane.shutdown(cancel_futures=True)

    def _carry_out(self, work: Callable[[Tell], None], progress: Progress) -> None:
        with self._lock:
            if progress.stop.is_set():
                return
            progress.state = "running"
        try:
            in_process(work, progress.stop.is_set, progress.hear)
            progress.state = "finished"
        except Interrupted:
            progress.state = "cancelled"
        except Exception as error:
            progress.error, progress.state = str(error), "failed"


def _call(db: Location, function: Callable[..., T], arguments: tuple[Any, ...], tell: Tell) -> T:
    with open_store(db, create=False) as store:
        return function(store, *arguments)


def _run(db: Location, job: Job, run_id: str, agreed: str, daily: Caps, tell: Tell) -> None:
    @cache  # since files can be read twice
    def report(problem: str) -> None:
        tell(("problem", problem))

    with open_store(db, create=False) as store:
        pack, budget = job.load_pack(), browser_budget(store, run_id, job.caps, daily)
        begun = store.query("SELECT pack_fingerprint FROM runs WHERE run_id = $id", {"id": run_id})
        if pack.fingerprint != next(filter(None, begun[0].to_pylist()), agreed):
            raise SpanscoreError(_CHANGED)
        with Runner(job, pack, store, on_problem=report, run_id=run_id, budget=budget) as runner:
            tell(("total", runner.data.size))
            runner.run(lambda size: tell(("done", size)))
