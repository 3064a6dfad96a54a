"""Decides which column holds which part of an item."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from spanscore.errors import DataError
from spanscore.evals.datasets.limits import MAX_COLUMNS
from spanscore.evals.datasets.table import Table
from spanscore.evals.item import loosely
from spanscore.evals.packs.schema import Fields
from spanscore.evals.wording import suggestion

PARTS = ("id", "input", "output", "expected_output")
METADATA_PREFIX = "metadata_"
LIST_KEYS = ("expected_tools", "accepted_outputs", "messages")

_ALIASES = {
    "input": "question prompt query user_input",
    "output": "response actual actual_output llm_response model_response model_output",
    "expected_output": (
        "expected reference ideal ground_truth expected_answer expected_response reference_answer"
    ),
}
_OUR_RESULTS = ("_outcome", "_score", "_label", "_reason")
_LAKE_MERRITT_RESULTS = ("_passed", "_score", "_reasoning", "_error")
_MOST_LISTED = 30


_PLAIN = {loosely(part): part for part in PARTS}
_ALIASED = {loosely(name): part for part, names in _ALIASES.items() for name in names.split()}


@dataclass(frozen=True, slots=True)
class Layout:
    parts: dict[str, str]  # a part of an item, and its column or dotted path
    mapped_metadata: dict[str, str]  # a metadata key, and its column or dotted path
    other_columns: dict[str, str]  # a column, and its metadata key
    holds_results: bool


class Wanted:
    """The columns that a caller is after. No column is guessed for a part that is `absent`."""

    def __init__(
        self, fields: Fields, require_input: bool, sheet: str = "", absent: Sequence[str] = ()
    ) -> None:
        self.require_input, self.sheet, self._absent = require_input, sheet, absent
        self._parts: dict[str, str] = {p: name for p in PARTS if (name := getattr(fields, p))}
        self._metadata = fields.metadata
        self.mapped = [*self._parts.values(), *self._metadata.values()]
        self._known = {
            **_PLAIN,
            **_ALIASED,
            "answer": "answer",
            **{loosely(name): name for name in (*LIST_KEYS, *self._metadata.values())},
            **{loosely(name): part for part, name in self._parts.items()},
        }

    def recognised(self, names: Iterable[str]) -> set[str]:
        """What these would hold, if they were the names of columns."""
        return {self._known[key] for name in names if (key := loosely(name[:200])) in self._known}

    def names_input(self, names: Iterable[str]) -> bool:
        """Whether the input is among them by its own name, which is surer than by an alias."""
        return loosely(self._parts.get("input", "input")) in (loosely(name[:200]) for name in names)

    def is_met_by(self, table: Table) -> bool:
        """Whether it has the columns, even if it is unclear which is which."""
        keys = set(map(loosely, table.columns))
        has_input = "input" in self.recognised(table.columns) or not self.require_input
        return has_input and all(loosely(name) in keys for name in self.mapped)

    def is_our_export(self, columns: list[str], *, marked: bool) -> bool:
        """Whether spanscore wrote the file. `marked` says that it has a byte order mark."""
        is_dataset = all(name in PARTS or has_prefix(name) for name in columns)
        is_dataset &= marked and columns[:2] == ["id", "input"]
        return is_dataset or "outcome" in result_columns(columns)

    def layout(self, file: str, table: Table) -> Layout:
        if len(table.columns) > MAX_COLUMNS:
            raise DataError(f"{file}: has over {MAX_COLUMNS:,} columns; keep those that you need")
        for name, count in Counter(table.columns).items():
            if count > 1:
                raise DataError(f"{file}: {count} columns are named {name!r}; rename all but one")
        parts = {part: _mapped(file, table, name) for part, name in self._parts.items()}
        parts |= dict.fromkeys(self._absent, "")
        metadata = {key: _mapped(file, table, name) for key, name in self._metadata.items()}
        results = result_columns(table.columns)
        free = [
            name for name in table.columns if name not in results and name not in parts.values()
        ]
        _assign(file, parts, free, _PLAIN)
        free = [name for name in free if name not in metadata.values()]
        _assign(file, parts, free, _ALIASED)
        if self.require_input and "input" not in parts:
            raise _missing(file, table, "input", 'name one so, or map one: --field input="COLUMN"')
        _assign_answer(file, parts, free)
        parts = {part: name for part, name in parts.items() if part not in self._absent}
        others = [name for name in free if name not in parts.values()]
        return Layout(parts, metadata, _metadata_keys(others), bool(results))


def part_named(name: str) -> str | None:
    """The part of an item that a column of this name would be read as."""
    return _PLAIN.get(loosely(name)) or _ALIASED.get(loosely(name))


def has_prefix(column: str) -> bool:
    return column.lower().startswith((METADATA_PREFIX, "metadata ", "metadata-"))


def result_columns(columns: Sequence[str]) -> set[str]:
    """The columns in which an earlier run, ours or Lake Merritt's, wrote its verdicts."""

    def groups(names: Sequence[str], endings: tuple[str, ...]) -> set[str]:
        present = set(names)
        stages = (name.removesuffix(endings[0]) for name in names if name.endswith(endings[0]))
        candidates = ({stage + ending for ending in endings} for stage in stages)
        return {name for group in candidates if group <= present for name in group}

    if "outcome" in columns and (ours := groups(columns[columns.index("outcome") :], _OUR_RESULTS)):
        return {"outcome", *ours}
    return groups([c for c in columns if not has_prefix(c)], _LAKE_MERRITT_RESULTS)


def _mapped(file: str, table: Table, name: str) -> str:
    if name in table.columns or name in table.paths:
        return name
    alike = [column for column in table.columns if loosely(column) == loosely(name)]
    if len(alike) != 1:
        raise _missing(file, table, name, "mend the name in --field or `fields`")
    return alike[0]


def _assign(file: str, parts: dict[str, str], free: list[str], names: dict[str, str]) -> None:
    for part in PARTS:
        found = [] if part in parts else [name for name in free if names.get(loosely(name)) == part]
        if part in found:
            found = [part]
        if len(found) > 1:
            raise DataError(
                f"{file}: {' or '.join(map(repr, found))} could be the {part}; rename one to "
                f"{part!r}, or choose with --field {part}={found[0]!r}"
            )
        if found:
            parts[part] = found[0]


def _assign_answer(file: str, parts: dict[str, str], free: list[str]) -> None:
    """An "answer" is the model's in some datasets and the right one in others."""
    answer = next((name for name in free if loosely(name) == "answer"), None)
    lacking = [part for part in ("output", "expected_output") if part not in parts]
    if answer and len(lacking) == 2:
        raise DataError(
            f"{file}: {answer!r} could hold the answers to score or the right answers; rename it "
            f"to 'output' or 'expected_output', or choose with --field output={answer} or "
            f"--field expected_output={answer}"
        )
    if answer and lacking:
        parts[lacking[0]] = answer


def _metadata_keys(columns: list[str]) -> dict[str, str]:
    keys = {name: name[len(METADATA_PREFIX) :] if has_prefix(name) else name for name in columns}
    uses = Counter(key for name, key in keys.items() if name != "metadata")
    return {name: name if uses[key] > 1 else key for name, key in keys.items()}


def _missing(file: str, table: Table, name: str, mend: str) -> DataError:
    hint = suggestion(name, table.columns)
    hint = hint if hint.endswith("?") else "."
    listed = ", ".join(repr(column[:60]) for column in table.columns[:_MOST_LISTED]) or "none"
    more = ", ..." if len(table.columns) > _MOST_LISTED else ""
    return DataError(f"{file}: has no column {name!r}{hint} Its columns are {listed}{more}; {mend}")
