"""The cells of a job whose pack has a matrix, and all that can be wrong with them beforehand."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import NamedTuple

from spanscore.errors import PackError, SpanscoreError, refuse
from spanscore.evals.digests import digest
from spanscore.evals.packs import Pack, matrix
from spanscore.evals.packs.matrix_axes import KNOWN, MODEL, SCORING, SUITE
from spanscore.evals.runs import reading
from spanscore.evals.runs.job import Job

ONE_CELL = "To run one cell, fix every axis with --variant AXIS=LABEL."


class Planned(NamedTuple):
    job: Job
    pack: Pack

    @property
    def variant(self) -> dict[str, str]:
        return dict(self.job.overrides.variant)

    @property
    def fingerprint(self) -> str:
        """With the target's code, since cells that ran different code cannot be compared."""
        return digest([self.pack.fingerprint, self.pack.target and self.pack.target.facts])


def plan(job: Job, pack: Pack) -> list[Planned]:
    """The last axis changes fastest. The error lists the problems of all the cells."""
    _check_options(job, list(pack.matrix))
    if Path("-") in job.data:
        raise SpanscoreError("Each cell of a campaign reads the data. Save it to a file first.")
    if job.baseline:
        raise SpanscoreError(f"A baseline is for one run, and this is a campaign. {ONE_CELL}")
    cells, problems = [], []
    for labels in product(*pack.matrix.values()):
        variant = tuple(zip(pack.matrix, labels, strict=True))
        own = replace(job, overrides=replace(job.overrides, variant=variant))
        try:
            loaded = own.load_pack()
        except PackError as error:
            problems += str(error).splitlines()
        else:
            cells.append(Planned(with_suite(own, loaded), loaded))
    if problems := problems or _unread_settings(pack, cells):
        raise PackError("\n".join(dict.fromkeys(problems)))
    return cells


def with_suite(job: Job, pack: Pack) -> Job:
    """The job of one cell, with the data that its suite names. Any other job stays as it is."""
    cell = matrix.details(pack.matrix)
    _check_options(job, [axis for axis, _ in cell.variant])
    if cell.suite and job.data not in ((), (cell.suite,)):
        raise SpanscoreError("The pack's matrix names the data, as its suites. Leave DATA out.")
    overrides = replace(job.overrides, variant=cell.variant)
    return replace(job, data=(cell.suite,) if cell.suite else job.data, overrides=overrides)


def check_cells(job: Job, pack: Pack) -> list[Planned]:
    """The plan, with each suite read once."""
    cells = plan(job, pack)
    for cell in {cell.job.data: cell for cell in cells}.values():
        _, datasets = reading.sort_out(cell.pack, cell.job.data)
        reading.read_items(cell.pack, datasets, refuse)
    return cells


def new_warnings(pack: Pack, cells: Sequence[Planned]) -> list[str]:
    """Those that the pack itself does not have."""
    found = dict.fromkeys(warning for cell in cells for warning in cell.pack.warnings)
    if pack.source.overrides.judge and SCORING in pack.matrix:
        found["--judge also takes the place of any judge that the scoring axis names."] = None
    return [warning for warning in found if warning not in pack.warnings]


def target_axes(axes: Iterable[str]) -> list[str]:
    """Those that count only if the target is called."""
    return [axis for axis in axes if axis not in (SUITE, SCORING)]


def _check_options(job: Job, axes: list[str]) -> None:
    """An option that overrode an axis would leave its labels on results that are not theirs."""
    if job.overrides.model and MODEL in axes:
        raise SpanscoreError("The pack's matrix names the models. Use --variant model=LABEL.")
    if job.outputs and (unused := target_axes(axes)):
        raise SpanscoreError(f"With --outputs no target is called, so {unused[0]} has no effect.")


def _unread_settings(pack: Pack, cells: Sequence[Planned]) -> list[str]:
    """A model gets a setting only through its prompt."""
    if any(cell.pack.target for cell in cells):
        return []
    prompts = {text for cell in cells for text in cell.pack.prompts.values()}
    return [
        f"{place}: no prompt uses the free setting {axis!r}; add {{{{ settings.{axis} }}}} to one"
        for axis, place in matrix.details(pack.matrix).places.items()
        if axis not in KNOWN
        and len(pack.matrix[axis]) > 1
        and not any(_uses(text, axis) for text in prompts)
    ]


def _uses(prompt: str, setting: str) -> bool:
    """By its name, or along with all the others."""
    return bool(re.search(rf"\bsettings\b(?!\.(?!{re.escape(setting)}\b|items\(|get\())", prompt))
