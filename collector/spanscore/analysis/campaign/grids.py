"""Heat tables of variants by one axis, and by item."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

from spanscore.analysis.campaign.findings import Found
from spanscore.analysis.campaign.names import name_of, varying
from spanscore.analysis.reports.blocks import Block, Cell, Details, Heading, Link, Table, Text
from spanscore.analysis.reports.figures import UNKNOWN, written
from spanscore.analysis.reports.text import one_line
from spanscore.evals.outcomes import pass_rate
from spanscore.evals.wording import counted

_MOST_COLUMNS = 8
_ROOM_FOR_NAMES = 100  # characters; past that, cells go by their numbers
_MOST_ITEMS = 30
_MOST_SUITES_OPEN = 4
_WORDS = {"p": "pass", "f": "fail", "e": "error", "s": "skipped"}


def by_axis(found: Found, across: str) -> Iterator[Block]:
    labels = found["axes"].get(across, ())
    others = [axis for axis in found["axes"] if axis != across and len(found["axes"][axis]) > 1]
    if len(labels) < 2:
        return
    rows: dict[tuple[str, ...], list[Cell]] = {}
    for cell in found["cells"]:
        rate = cell["pass_rate"]
        shown = Cell(written(rate, "rate"), heat=_heat(rate), link=link_to(cell))
        rows.setdefault(tuple(cell["variant"][axis] for axis in others), []).append(shown)
    names = [name_of(dict(zip(others, row, strict=True)), others) or "pass rate" for row in rows]
    yield Heading(f"Pass rate by {across}")
    if len(labels) > max(_MOST_COLUMNS, len(rows)):
        yield _table(across, labels, names, list(zip(*rows.values(), strict=True)))
    else:
        yield _table(" · ".join(others), names, labels, list(rows.values()))


def by_item(found: Found) -> Iterator[Block]:
    grids = found["grids"]
    for grid in grids[:_MOST_SUITES_OPEN]:
        yield Heading(_title(grid))
        yield from _items(grid, found["cells"])
    if rest := grids[_MOST_SUITES_OPEN:]:
        yield Heading("By item, in the other suites")
        yield from (Details(_title(grid), list(_items(grid, found["cells"]))) for grid in rest)


def link_to(cell: Found, item: str | None = None) -> Link | None:
    return Link("run", cell["run_id"], item) if cell["run_id"] else None


def _title(grid: Found) -> str:
    return f"By item: {grid['suite']}" if grid["suite"] else "By item"


def _items(grid: Found, every_cell: list[Found]) -> Iterator[Block]:
    cells = [every_cell[one["cell"] - 1] for one in grid["cells"]]
    tries = list(zip(*(one["tries"] for one in grid["cells"]), strict=True))
    troubled = [place for place, one in enumerate(tries) if not {"f", "e"}.isdisjoint("".join(one))]
    if not troubled:
        yield Text("No item failed or erred in any cell.")
        return
    troubled.sort(key=lambda place: _agreement("".join(tries[place])))
    narrow = len(cells) <= _MOST_COLUMNS
    shown = troubled[: _MOST_ITEMS if narrow else _MOST_COLUMNS]
    axes = varying([cell["variant"] for cell in cells])
    names = [name_of(cell["variant"], axes) for cell in cells]
    ids = [grid["items"][place] for place in shown]
    rows = [
        [
            _outcome(letters)._replace(link=link_to(cell, id_))
            for cell, letters in zip(cells, tries[place], strict=True)
        ]
        for place, id_ in zip(shown, ids, strict=True)
    ]
    said = f"{len(troubled):,} of {counted(len(tries), 'item')} failed or erred in some cell."
    if len(shown) < len(troubled):
        said += f" Here are the {len(shown)} that divide the cells most; the JSON has all."
    yield Text(said)
    if narrow:
        if sum(map(len, names)) > _ROOM_FOR_NAMES:
            names = [f"#{cell['cell']}" for cell in cells]
        yield _table("item", [_item(grid, place) for place in shown], names, rows)
    else:
        header = [one_line(id_, 16) for id_ in ids]
        yield _table(" · ".join(axes), names, header, list(zip(*rows, strict=True)))


def _agreement(tries: str) -> tuple[int, int]:
    """Least for an item that splits the cells evenly, and then for a hard one."""
    passed = tries.count("p")
    return -min(passed, tries.count("f")), passed


def _item(grid: Found, place: int) -> str:
    """A row's number says less than its input."""
    id_, text = grid["items"][place], grid["inputs"][place]
    return one_line(f"{id_}: {text}" if text else id_, 60)


@lru_cache(1024)
def _outcome(tries: str) -> Cell:
    rate = pass_rate(tries)
    if len(set(tries)) == 1 and (len(tries) == 1 or rate is None):
        text = _WORDS[tries[0]]
    else:
        text = f"{tries.count('p')} of {len(tries)}" if tries else UNKNOWN
    return Cell(text, "error" if rate is None and "e" in tries else None, _heat(rate))


def _heat(rate: float | None) -> float | None:
    return None if rate is None else 2 * rate - 1


def _table(
    corner: str, names: Sequence[str], header: Sequence[str], rows: Sequence[Sequence[Cell]]
) -> Table:
    named: list[list[str | Cell]] = [[name, *row] for name, row in zip(names, rows, strict=True)]
    return Table([corner, *header], named, numeric=range(1, len(header) + 1))
