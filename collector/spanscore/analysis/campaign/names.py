"""What a report calls its cells."""

from collections.abc import Iterable, Mapping, Sequence

from spanscore.analysis.reports.text import one_line

_LONGEST_LABEL = 60

Variant = Mapping[str, str]


def name_of(variant: Variant, axes: Iterable[str]) -> str:
    return " · ".join(one_line(variant[axis], _LONGEST_LABEL) for axis in axes)


def varying(variants: Sequence[Variant]) -> list[str]:
    """The axes that tell these cells apart, or all of them for a cell by itself."""
    axes = list(variants[0])
    return [axis for axis in axes if len({one[axis] for one in variants}) > 1] or axes
