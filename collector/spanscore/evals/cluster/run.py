"""A run's stored traces, cut into partitions for a cluster. The command adds up what they found."""

import secrets
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial
from typing import TYPE_CHECKING

from spanscore.errors import SpanscoreError
from spanscore.evals import lake_merritt
from spanscore.evals.cluster import partition
from spanscore.evals.cluster.partition import Yield
from spanscore.evals.cluster.remote import Remote
from spanscore.evals.concurrency import result_of
from spanscore.evals.pace import Pace
from spanscore.evals.pipeline import Options
from spanscore.evals.runs.batch import BatchRun
from spanscore.evals.runs.data import Data, Read, read_stored
from spanscore.evals.supervision.inside import Call, Parcel, Task
from spanscore.evals.supervision.process import Fault, insist
from spanscore.store.privacy import in_force

if TYPE_CHECKING:
    from spanscore.evals.cluster.connection import Cluster

_LARGEST_PARTITION = 3_000
_PARTITION_SECONDS = 4.0
_MOST_UNDER_WAY = 512
_IDLE_SECONDS = 10.0
_UNTIMED_SECONDS = 600.0  # a process that shows no sign of life for this long is stopped anyway


def score(
    cluster: "Cluster",
    data: Data,
    options: Options,
    batch: BatchRun,
    advance: Callable[[int], None],
) -> None:
    with closing(_yields(cluster, data, options)) as yields:
        for one in yields:
            batch.take_in(one.changes, one.findings, one.scored())
            advance(one.size)


def _yields(cluster: "Cluster", data: Data, options: Options) -> Generator[Yield, None, None]:
    """In the partitions' order, so that aggregators see the items as they would here."""
    stopped, under_way = threading.Event(), deque[Future[Yield]]()
    overlapping = any(stage.scorer.is_async for stage in data.pack.stages)
    pace = Pace(2 * options.concurrency, _LARGEST_PARTITION, _PARTITION_SECONDS)

    def see_through(work: Sequence[str] | Read) -> Yield:
        parcel, attempts = Parcel(work), 0

        def attempt(broken: Mapping[Call, str], one_by_one: bool) -> Yield:
            nonlocal attempts
            attempts += 1
            done: Yield = remote.attempt(Task(parcel, broken, one_by_one))
            return done

        try:
            done = insist(attempt, overlapping)
        except Fault as fault:
            raise SpanscoreError(
                f"A partition {fault.what}, through no scorer's fault. See the workers' logs."
            ) from None
        # Not by the clock: smaller partitions are no cure for a slow lake or a busy cluster.
        pace.observe(len(work), done.seconds * attempts)
        return done

    with ExitStack() as opened:
        remote = _remote(cluster, data, options, stopped.is_set, opened)
        pool = opened.enter_context(ThreadPoolExecutor(_MOST_UNDER_WAY, "spanscore-partition"))
        opened.callback(stopped.set)
        for work in _partitions(data, pace):
            under_way.append(pool.submit(see_through, work))
            # Each thread has one in hand and one waiting, and so works on while the command saves.
            while len(under_way) > min(2 * cluster.threads + 1, _MOST_UNDER_WAY):
                yield result_of(under_way.popleft())
        while under_way:
            yield result_of(under_way.popleft())


def _partitions(data: Data, pace: Pace) -> Iterator[Sequence[str] | Read]:
    """In order of arrival, so that a partition's traces lie in the same few files."""
    assert data.store
    if data.store.lake():
        return pace.slices(data.stored_keys())
    reads = read_stored(data.pack, data.store, data.stored_keys())
    return (part for read in reads for part in pace.slices(read))


def _remote(
    cluster: "Cluster",
    data: Data,
    options: Options,
    stopping: Callable[[], bool],
    opened: ExitStack,
) -> Remote:
    assert data.store
    pack, asks = data.pack, None
    if options.ask:
        from spanscore.evals.cluster import asking

        asks = f"spanscore-{secrets.token_hex(8)}"
        opened.callback(cluster.start(asking.serve(cluster, asks, pack, options.ask)).cancel)
    is_timed = bool(data.scorer_timeout) and not all(s.scorer.is_built_in for s in pack.stages)
    setup = partition.Setup(
        options.run_id,
        options.concurrency,
        data.store.lake(),
        in_force(data.store),
        lake_merritt.masker(),
        is_timed,
    )
    return Remote(
        cluster,
        [pack],
        partial(partition.ready, setup),
        stopping,
        timeout=data.scorer_timeout if is_timed else _UNTIMED_SECONDS,
        idle_seconds=_IDLE_SECONDS,
        asks=asks,
    )
