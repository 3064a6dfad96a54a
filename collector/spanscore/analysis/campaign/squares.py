"""The signed pairwise tables of a campaign's report."""

from collections.abc import Iterator

from spanscore.analysis.campaign.findings import Found
from spanscore.analysis.campaign.names import name_of, varying
from spanscore.analysis.reports.blocks import Block, Cell, Details, Heading, Table, Text, Unit
from spanscore.analysis.reports.figures import UNKNOWN, between, written
from spanscore.evals.packs.matrix_axes import SCORING, SUITE

_MOST_OPEN = 6
_MOST_WITH_INTERVALS = 4  # in a larger square there is no room for them
_FULL_HEAT = 0.3  # the difference that gets the deepest shade
_UNITS: dict[str, Unit] = {
    "pass_rate": "points",
    "mean": "number",
    "cost_usd": "usd",
    "duration_ms": "ms",
}
_HEADS = {"pass_rate": "points", "mean": "mean", "cost_usd": "cost", "duration_ms": "time"}
_LEGEND = (
    "Row minus column, in points of pass rate on the same items, with 95% intervals. A * marks "
    "a lead that also passes an exact test, allowing for the number of pairs and for errors; any "
    "other may be chance. Only cells with the same suite and scoring are compared."
)


def pairwise(found: Found) -> Iterator[Block]:
    if not (groups := found["comparisons"]):
        return
    yield Heading("Differences")
    yield Text(_LEGEND)
    for number, group in enumerate(groups):
        names, title = names_in(group, found), title_of(group)
        if group["leader"]:
            said = f"With {len(names)} cells, each is set against the leader alone."
            blocks: list[Block] = [Text(said), _list(group, names, title)]
        else:
            figures = f"{title or 'Each pair'}: intervals, scores, and cost and time for an item"
            blocks = [_square(group, names, title), Details(figures, [_list(group, names, "")])]
        yield from blocks if number < _MOST_OPEN else [Details(title, blocks)]
    if (folded := len(groups) - _MOST_OPEN) > 0:
        yield Text(f"The last {folded} of these tables are only in a report's file.")


def names_in(group: Found, found: Found) -> dict[int, str]:
    variants = {number: found["cells"][number - 1]["variant"] for number in group["cells"]}
    axes = varying(list(variants.values()))
    return {number: name_of(variant, axes) for number, variant in variants.items()}


def title_of(group: Found) -> str:
    return name_of(group, [axis for axis in (SUITE, SCORING) if group[axis]])


def _square(group: Found, names: dict[int, str], title: str) -> Table:
    roomy = len(names) <= _MOST_WITH_INTERVALS
    cells = {}
    for pair in group["pairs"]:
        row, column, rate = pair["row"], pair["column"], pair["pass_rate"]
        cells[row, column] = _shown(rate, "points", interval=roomy)
        cells[column, row] = _shown(rate and _turned(rate), "points", interval=roomy)
    rows: list[list[str | Cell]] = [
        [name if roomy else f"{row}: {name}", *(cells.get((row, column), "") for column in names)]
        for row, name in names.items()
    ]
    header = names.values() if roomy else map(str, names)
    return Table([title, *header], rows, numeric=range(1, len(names) + 1))


def _list(group: Found, names: dict[int, str], title: str) -> Table:
    pairs = group["pairs"]
    if group["leader"]:
        pairs = sorted(
            pairs, key=lambda one: -(one["pass_rate"] or {"difference": -2})["difference"]
        )
    measures = [measure for measure in _UNITS if any(pair[measure] for pair in pairs)]
    if "mean" in measures and all(map(_repeats_the_rate, pairs)):
        measures.remove("mean")
    rows: list[list[str | Cell]] = [
        [
            names[pair["row"]],
            names[pair["column"]],
            f"{(pair['pass_rate'] or {'items': 0})['items']:,}",
            *(_shown(pair[measure], _UNITS[measure], interval=True) for measure in measures),
        ]
        for pair in pairs
    ]
    header = [title or "cell", "minus", "items", *map(_HEADS.__getitem__, measures)]
    return Table(header, rows, numeric=range(2, len(header)))


def _repeats_the_rate(pair: Found) -> bool:
    """As the mean of one check that only passes or fails does."""
    rate, mean = (pair[key] and written(pair[key]["difference"]) for key in ("pass_rate", "mean"))
    return bool(rate == mean)


def _shown(figures: Found | None, unit: Unit, *, interval: bool) -> Cell:
    if not figures:
        return Cell(UNKNOWN)
    difference, supported = figures["difference"], figures.get("supported")
    text = written(difference, unit, signed=True) + ("*" if supported else "")
    if interval and figures["ci95"]:
        text += f" ({between(figures['ci95'], unit, signed=True)})"
    if not supported:
        return Cell(text)
    depth = min(1, 0.25 + abs(difference) / _FULL_HEAT)
    return Cell(text, "passed" if difference > 0 else "failed", depth if difference > 0 else -depth)


def _turned(figures: Found) -> Found:
    interval = figures["ci95"] and (-figures["ci95"][1], -figures["ci95"][0])
    return figures | {"difference": -figures["difference"], "ci95": interval}
