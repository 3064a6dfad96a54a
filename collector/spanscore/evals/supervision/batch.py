"""A command's scoring with the user's own scorers, done where they can be stopped."""

import threading
from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial
from multiprocessing.connection import Connection
from pickle import PicklingError

from spanscore.errors import SpanscoreError
from spanscore.evals.concurrency import Interrupted, Waiter
from spanscore.evals.item import Item
from spanscore.evals.judge import Ask
from spanscore.evals.packs import Pack
from spanscore.evals.pipeline import Options, score_items
from spanscore.evals.result import Result, errored
from spanscore.evals.supervision.batch_worker import Parcel, Work, prepare
from spanscore.evals.supervision.calling import THREADS
from spanscore.evals.supervision.inside import Call, Task
from spanscore.evals.supervision.process import Fault, Stopped, Supervised, insist
from spanscore.llm.calls import Purpose, Request

_GRACE_SECONDS = 2.0


class Supervision(ExitStack):
    """A pack gets a process when it first needs one. Its models are still called from here."""

    def __init__(self, timeout: float) -> None:
        super().__init__()
        self._timeout = timeout
        self._idle: defaultdict[Pack, deque[Supervised]] = defaultdict(deque)
        self._one_at_a_time = threading.Lock()

    def score_items(
        self, pack: Pack, items: Sequence[Item], options: Options
    ) -> list[list[Result]]:
        stages = [s for s in pack.stages if options.only is None or s.name in options.only]
        if not (self._timeout and items) or all(stage.scorer.is_built_in for stage in stages):
            return score_items(pack, items, options)
        waiter, overlapping = options.waiter or Waiter(), any(s.scorer.is_async for s in stages)
        work = Work((), options.only, options.run_id, options.concurrency if overlapping else 1)
        with ExitStack() as held:
            if not overlapping:  # or else a second process keeps the model busy
                held.enter_context(self._one_at_a_time)
            process = self._process(pack, options.ask)
            held.callback(self._idle[pack].append, process)
            process.stopping = waiter.is_interrupted
            try:
                return _see_through(process, work, items, [stage.name for stage in stages])
            except BaseException as error:
                process.close()
                raise Interrupted if isinstance(error, Stopped) else error from None

    def _process(self, pack: Pack, ask: Ask | None) -> Supervised:
        with suppress(IndexError):
            return self._idle[pack].pop()
        asking = Waiter()
        serve = partial(_serve_models, ask, asking) if ask else None
        process = Supervised(prepare, pack.source, self._timeout, serve, lambda: False)
        self.callback(process.close, _GRACE_SECONDS)
        self.callback(asking.interrupt)
        return process


def _see_through(
    process: Supervised, work: Work, items: Sequence[Item], stages: list[str]
) -> list[list[Result]]:
    results: dict[int, list[Result]] = {}

    def attempt(numbers: Sequence[int], broken: Mapping[Call, str], one_by_one: bool) -> None:
        left = work._replace(parcels=[Parcel.of(n, items[n]) for n in numbers if n not in results])
        try:
            results.update(process.attempt(Task(left, broken, one_by_one), results.update))
        except (PicklingError, TypeError, AttributeError) as error:
            raise SpanscoreError(
                f"An item cannot be sent to the scorers' process: {error}. Keep its metadata to "
                "plain values, or give --scorer-timeout 0."
            ) from None

    def score(numbers: Sequence[int]) -> None:
        try:
            insist(partial(attempt, numbers), overlapping=work.concurrency > 1)
        except Fault as fault:
            if len(numbers) == 1:
                reason = f"Reading the item {fault.what}."
                results[numbers[0]] = [errored(stage, None, reason) for stage in stages]
            for number in (number for number in numbers if number not in results):
                score([number])

    score(range(len(items)))
    return [results[number] for number in range(len(items))]


def _serve_models(ask: Ask, waiter: Waiter, line: Connection) -> None:
    """A call goes on if its process ends, so that the next process finds it in the cache."""
    sending = threading.Lock()

    def answer(number: int, request: Request, purpose: Purpose) -> None:
        try:
            result: object = waiter.wait(ask(request, purpose))
        except Exception as error:
            result = error
        with sending, suppress(OSError):
            line.send((number, result))

    with line, ThreadPoolExecutor(THREADS, "models") as pool, suppress(EOFError, OSError):
        while True:
            pool.submit(answer, *line.recv())
