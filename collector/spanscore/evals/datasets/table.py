"""What the reader of each format gives."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

# Where a row is, as it follows the file's name (":12"), and its values or what is wrong with it.
Row = tuple[str, dict[str, Any] | str]


class Grid(NamedTuple):
    """Where a table lies in a workbook or a CSV file."""

    header: int  # its row or first line, from 1
    sheet: str = ""
    separator: str = ""
    spaced: bool = False  # a space is typed after each separator


@dataclass(frozen=True, slots=True)
class Table:
    columns: list[str]
    rows: Iterable[Row]
    all_text: bool = False  # so the type of a value has to be told from its spelling
    paths: frozenset[str] = frozenset()  # those of the mapped dotted paths that some row has
    grid: Grid | None = None
    sheets: tuple[str, ...] = ()  # all that the workbook has
    # By place, once that row is given: its columns whose cell is merged with the one above.
    merged: dict[str, set[str]] = field(default_factory=dict)


class BadRow(Exception):
    """One row cannot be used. The message gives the cause and the mend."""
