"""A run's data files: which hold traces and which hold items, and what those items are."""

import glob
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from spanscore.errors import DataError, PackError, SpanscoreError
from spanscore.evals.item import Item, TargetCall
from spanscore.evals.packs import Pack
from spanscore.evals.packs.pack import Configured
from spanscore.evals.packs.prompts import Registry
from spanscore.evals.wording import describe
from spanscore.otlp.files import looks_like_traces
from spanscore.trace.values import text

OnProblem = Callable[[str], None]

_PAGES = (".md", ".markdown")
_TEXTS = ("id", "input", "output", "expected_output")
_PROMPT_COLUMNS = ("prompt_ref", "registry_version")
_NO_ANSWER = "The file of outputs has no row for this item."


def sort_out(pack: Pack, paths: Sequence[Path]) -> tuple[list[Path], list[Path]]:
    """The paths of traces, and the files or folders of items."""
    traces: list[Path] = []
    items: list[Path] = []
    for path in paths:
        is_pattern = not path.exists() and glob.escape(str(path)) != str(path)
        matches = sorted(map(Path, glob.glob(str(path), recursive=True))) if is_pattern else []  # noqa: PTH207
        matches = matches or [path]
        if pack.ingester or not any(map(_holds_traces, matches)):
            items += matches
        else:
            traces.append(path)
    return traces, list(dict.fromkeys(items))


def read_items(pack: Pack, paths: Sequence[Path], on_problem: OnProblem) -> list[Item]:
    """All of them, so that a fault in the last row shows before a model is paid for the first."""
    by_path = {path: list(_read(pack, path, on_problem)) for path in paths}
    ids = Counter(item.id for items in by_path.values() for item in items)
    if len(by_path) > 1 and max(ids.values(), default=0) > 1:
        return [replace(one, id=f"{path}:{one.id}") for path in by_path for one in by_path[path]]
    return [item for items in by_path.values() for item in items]


def identified(items: Sequence[Item], source: str = "") -> list[Item]:
    """Items without an id are numbered from 1."""
    items = [item if item.id else replace(item, id=str(n)) for n, item in enumerate(items, 1)]
    if repeated := [id_ for id_, count in Counter(item.id for item in items).items() if count > 1]:
        raise DataError(f"{source}Several items have the id {repeated[0]!r}. Give each its own.")
    return items


def with_outputs(
    items: Sequence[Item], key: Sequence[str], paths: Sequence[Path], on_problem: OnProblem
) -> tuple[list[Item], int]:
    """The items with answers that already exist, and how many answers are for no item."""
    from spanscore.evals import datasets

    def key_of(item: Item) -> tuple[str, ...]:
        parts = (item.id if name == "id" else item.metadata.get(name) for name in key)
        return tuple((text(part) or "").strip().casefold() for part in parts)

    answers: dict[tuple[str, ...], str | None] = {}
    for path in paths:
        for row in datasets.read_items(path, on_problem=on_problem, require_input=False):
            if not all(found := key_of(row)) or row.output_gap:
                lacking = "output" if row.output_gap else key[found.index("")]
                raise DataError(f"{path}: row {row.id} has no {lacking!r}. Add that column.")
            if answers.setdefault(found, row.output) != row.output:
                raise DataError(f"{path}: there are two outputs for {', '.join(found)}. Keep one.")
    keys = list(map(key_of, items))
    if not answers.keys() & keys:
        raise DataError(f"{paths[0]}: no row has the {' and '.join(key)} of any item.")
    joined = [
        replace(item, output=answers.get(k), output_gap=None if k in answers else _NO_ANSWER)
        for item, k in zip(items, keys, strict=True)
    ]
    return joined, len(answers.keys() - keys)


def _holds_traces(path: Path) -> bool:
    """What cannot be read at all goes to the reader of traces, which says what is wrong."""
    if path.is_dir():
        files = [file for file in path.rglob("*") if file.is_file()]
        has_pages = any(file.suffix.lower() in _PAGES for file in files)
        return not has_pages or any(map(_holds_traces, files))
    try:
        return not path.is_file() or looks_like_traces(path)
    except DataError:
        return True


def _read(pack: Pack, path: Path, on_problem: OnProblem) -> Iterator[Item]:
    from spanscore.evals import datasets

    if pack.ingester:
        return iter(_ingest(pack.ingester, path, on_problem))
    if path.is_dir() or path.suffix.lower() in _PAGES:
        return datasets.read_pages(path, "page")
    if not pack.registry:
        return datasets.read_items(path, pack.fields, on_problem=on_problem)
    rows = datasets.read_items(path, pack.fields, on_problem=on_problem, require_input=False)
    return _with_prompts(rows, pack.registry, path, on_problem)


def _with_prompts(
    rows: Iterator[Item], registry: Registry, path: Path, on_problem: OnProblem
) -> Iterator[Item]:
    """A row may name a prompt of the registry, which is then its input, word for word."""
    for row in rows:
        ref, pin = ((text(row.metadata.get(key)) or "").strip() for key in _PROMPT_COLUMNS)
        given = (row.input or "").strip()
        if ref:
            try:
                prompt, source = registry.resolve(ref, pin or None)
            except PackError as error:
                raise DataError(f"{path}: row {row.id}: {error}") from None
            if given not in ("", prompt.strip()):
                raise DataError(f"{path}: row {row.id} has an input and a prompt_ref. Keep one.")
            yield replace(row, input=prompt, target_call=TargetCall(prompt, source))
        elif given:
            yield row
        else:
            on_problem(f"{path}: row {row.id} has no input or prompt_ref. Give it one of them.")


def _ingest(ingester: Configured, path: Path, on_problem: OnProblem) -> list[Item]:
    (plugin, arguments), items = ingester, []
    if not path.exists():
        raise DataError(f"{path}: there is no such file.")
    try:
        for made in plugin.function(path, **arguments):
            if isinstance(made, SpanscoreError):
                on_problem(str(made))
            else:
                items.append(made if isinstance(made, Item) else _item(made))
    except SpanscoreError:
        raise
    except (Exception, SystemExit) as error:
        cause = describe(error, plugin.function.__code__.co_filename)
        raise DataError(f"{path}: the ingester {plugin.name} failed: {cause}") from None
    if not items:
        raise DataError(f"{path}: the ingester {plugin.name} found no items in it.")
    return identified(items, f"{path}: ")


def _item(made: Any) -> Item:
    if not isinstance(made, Mapping):
        raise TypeError(f"it yielded a {type(made).__name__}, where an Item or a dict is wanted")
    from spanscore.evals.datasets.columns import part_named

    keys = {part_named(str(key)): key for key in made} | {key: key for key in made}
    id_, input_, output, expected = (text(made.get(keys.get(part))) for part in _TEXTS)
    taken = {"metadata", *map(keys.get, _TEXTS)}
    others = {str(key): value for key, value in made.items() if key not in taken}
    metadata = {**others, **(made.get("metadata") or {})}
    return Item(
        id=id_ or "", input=input_, output=output, expected_output=expected, metadata=metadata
    )
