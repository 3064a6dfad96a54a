"""The one-call functions of the Python API."""

import logging
import os
from collections.abc import Iterable
from pathlib import Path

from spanscore.errors import DataError, PackError, refuse
from spanscore.evals.item import Item
from spanscore.evals.ledger import DEFAULT_CAPS
from spanscore.evals.packs import Overrides
from spanscore.evals.run import Run
from spanscore.evals.runs.job import Job
from spanscore.evals.runs.runner import Runner
from spanscore.evals.sources import traces_in
from spanscore.llm.budget import Caps
from spanscore.otlp.files import read_trace_files
from spanscore.otlp.finding import expand
from spanscore.store.location import location_of
from spanscore.store.sharing import open_store, scratch_store
from spanscore.trace.trace import Trace

File = str | os.PathLike[str]


def load_traces(path: File) -> list[Trace]:
    """The traces of a file, folder or glob, in order of appearance. Raises if any is unreadable."""
    found = expand([path], on_problem=refuse)
    if note := found.note():
        logging.getLogger(__name__).warning(note)
    return list(map(Trace, traces_in(read_trace_files(found.files, on_problem=refuse))))


def load_items(path: File) -> list[Item]:
    """The rows of a data file. Raises if any is unreadable."""
    from spanscore.evals.datasets import read_items

    return list(read_items(Path(path), on_problem=refuse))


def evaluate(
    pack: File,
    data: File | Iterable[File | Trace | Item],
    *,
    min_pass_rate: float | None = None,
    baseline: File | None = None,
    repeats: int | None = None,
    references: File | None = None,
    outputs: File | None = None,
    judge: str | None = None,
    model: str | None = None,
    context: File | None = None,
    max_cost: float = DEFAULT_CAPS.usd,
    max_calls: int = DEFAULT_CAPS.unpriced_calls,
    cache: File | None = None,
    offline: bool = False,
    db: File | None = None,
) -> Run:
    """Score data files, traces or items with a pack: a path, or a built-in's name.

    The options are those of `spanscore run`. Nothing is stored unless `db` names a store. Items
    without an id are numbered from 1.
    """
    if not isinstance(pack, str | os.PathLike):
        raise PackError(
            f"evaluate takes a pack's path or a built-in's name, not {type(pack).__name__}."
            " A pack names a scorer of your own as FILE.py:FUNCTION."
        )
    given = [data] if isinstance(data, str | os.PathLike | Trace | Item) else list(data)
    if odd := [one for one in given if not isinstance(one, str | os.PathLike | Trace | Item)]:
        raise DataError(f"evaluate takes files, traces and items, not {type(odd[0]).__name__}.")
    objects = [one for one in given if isinstance(one, Trace | Item)]
    job = Job(
        pack=os.fspath(pack),
        data=tuple(Path(one) for one in given if not isinstance(one, Trace | Item)),
        outputs=(Path(outputs),) if outputs else (),
        overrides=Overrides(_path(references), judge, model, _path(context)),
        gate={} if min_pass_rate is None else {"min_pass_rate": min_pass_rate},
        baseline=None if baseline is None else os.fspath(baseline),
        repeats=repeats,
        caps=Caps(max_cost, max_calls),
        cache_file=_path(cache),
        offline=offline,
    )
    loaded = job.load_pack()
    with (
        scratch_store() if db is None else open_store(location_of(db)) as store,
        Runner(
            job,
            loaded,
            store,
            on_problem=refuse,
            objects=objects if objects or not given else None,
        ) as runner,
    ):
        return runner.run(keep=True)


def _path(file: File | None) -> Path | None:
    return None if file is None else Path(file)
