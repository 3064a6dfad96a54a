"""A pack's `matrix`: its axes, and the pack that each of its cells stands for."""

import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, cast

from spanscore.errors import SpanscoreError
from spanscore.evals.packs.document import Document
from spanscore.evals.packs.matrix_axes import MODEL, PROMPT, SCORING, SUITE, Choice, read_axes
from spanscore.evals.packs.matrix_cell import change_scoring, set_model, set_value
from spanscore.evals.packs.source import Surroundings
from spanscore.evals.wording import suggestion

MAX_CELLS = 500

Variant = tuple[tuple[str, str], ...]


class Matrix(dict[str, tuple[str, ...]]):
    """The labels on each axis. In a cell there are none, and `variant` says which cell it is."""

    def __init__(self) -> None:
        self.places: dict[str, str] = {}  # each axis's file and line
        self.variant: Variant = ()
        self.suite: Path | None = None


def details(labels: Mapping[str, tuple[str, ...]]) -> Matrix:
    """Of a compiled pack's `matrix`."""
    return cast(Matrix, labels)


def apply(
    document: Document, variant: Variant, around: Surroundings, order: list[int] | None = None
) -> Matrix:
    """Check the axes and narrow them to the variant. If it fixes all, make the document its cell's.

    `order` is that of the stages of a pack that extends another, and is kept in step with them.
    """
    axes, matrix = read_axes(document), Matrix()
    suites = {label: _locate(document, around, one) for label, one in axes.get(SUITE, {}).items()}
    if (cells := math.prod(map(len, axes.values()))) > MAX_CELLS:
        problem = f"the matrix has {cells:,} cells, and {MAX_CELLS} is the most; split it"
        document.problem(("matrix",), problem)
    if variant:
        document.finish()
    chosen = _chosen(axes, variant)
    if not axes or any(len(chosen.get(axis, ())) != 1 for axis in axes):
        for axis, choices in axes.items():
            matrix[axis] = chosen.get(axis) or tuple(choices)
            matrix.places[axis] = f"{document.file}:{document.line(('matrix', axis))}"
        return matrix

    matrix.variant = tuple((axis, chosen[axis][0]) for axis in axes)
    # The other cells are no part of this one's fingerprint.
    document.data["matrix"] = {}
    for axis, label in matrix.variant:
        choice = axes[axis][label]
        if axis == SUITE:
            matrix.suite, document.data["matrix"] = suites[label], {SUITE: [choice.value]}
        elif choice.value is not None:
            _set(document, axis, choice, order)
    return matrix


def _set(document: Document, axis: str, choice: Choice, order: list[int] | None) -> None:
    if axis == SCORING:
        change_scoring(document, choice, order)
    elif axis == MODEL and document.data.get("generation"):
        set_model(document, choice, ("generation", "data_generator_llm"))
    elif axis == MODEL:
        set_model(document, choice, ("target", MODEL))
    else:
        place = ("target", PROMPT) if axis == PROMPT else ("target", "settings", axis)
        set_value(document, choice, place)


def _chosen(axes: Mapping[str, Mapping[str, Any]], variant: Variant) -> dict[str, tuple[str, ...]]:
    """The labels that the variant names, in the pack's order."""
    if variant and not axes:
        raise SpanscoreError("--variant picks from a pack's matrix, and this pack has none.")
    for axis, label in variant:
        if axis not in axes:
            hint = suggestion(axis, axes)
            raise SpanscoreError(f"--variant: the matrix has no axis {axis!r}{hint}")
        if label not in axes[axis]:
            hint = suggestion(label, axes[axis])
            raise SpanscoreError(f"--variant: the axis {axis} has no label {label!r}{hint}")
    return {axis: tuple(one for one in axes[axis] if (axis, one) in variant) for axis, _ in variant}


def _locate(document: Document, around: Surroundings, suite: Choice) -> Path | None:
    if not (isinstance(suite.value, str) and suite.value.strip()):
        document.problem(suite.place, "a suite is the name of one data file or folder")
        return None
    paths = [Path(os.path.normpath(folder / suite.value)) for folder in around.folders]
    existing = (path for path in paths if around.files.recall("exists", path, os.path.exists))
    if not (found := next(existing, None)):
        beside = [file.name for path in paths[:1] for file in path.parent.glob("*.*")]
        hint = suggestion(Path(suite.value).name, beside)
        mend = hint if hint.endswith("?") else "; the path starts at the pack"
        document.problem(suite.place, f"suite: there is no file {suite.value!r}{mend}")
    return found
