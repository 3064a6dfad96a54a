"""A target's own code by content, found without running any of it."""

import ast
import hashlib
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from spanscore.evals.digests import code_digest

_MOST_FILES = 500
_LARGEST_FILE = 10_000_000  # a larger one is a program or data


def module_roots(folder: Path) -> list[Path]:
    """Where a module that is not installed is looked for."""
    return [folder, folder / "src", Path.cwd(), Path.cwd() / "src"]


def entry_files(folder: Path, function: str | None, command: Sequence[str]) -> list[Path]:
    """The files that a target names."""
    place = (function or "").rpartition(":")[0]
    if place.endswith(".py"):
        return _existing([folder / place])
    modules = [place] if place else [name for flag, name in pairwise(command) if flag == "-m"]
    roots = module_roots(folder)
    files = [file for name in modules for file in _of_module(roots, f"{name}.__main__")]
    # An absolute path to the program is most likely an interpreter's.
    named = [word for n, word in enumerate(command) if n or not Path(word).is_absolute()]
    return files + _existing(folder / word for word in named)


def digests(folder: Path, function: str | None, command: Sequence[str]) -> dict[str, str]:
    """Of those files, and of the Python files around them that they import."""
    files = entry_files(folder, function, command)
    roots = list(dict.fromkeys(map(import_root, files)))
    found = {}
    for file in files:  # which grows as it is read
        with suppress(OSError):
            source = file.read_bytes()
            name = _name(file, [*roots, folder])
            found[name] = hashlib.sha256(source).hexdigest()[:16]
            with suppress(SyntaxError, ValueError, RecursionError):
                if file.suffix == ".py":
                    found[name] = code_digest(source)
                    new = [one for one in imported_by(file, source, roots) if one not in files]
                    files += list(dict.fromkeys(new))[: _MOST_FILES - len(files)]
    return dict(sorted(found.items()))


def without_folders(word: str) -> str:
    """An argument, with only the last part of an absolute path."""
    option, equals, value = word.rpartition("=")
    return f"{option}{equals}{Path(value).name}" if Path(value).is_absolute() else word


def _name(file: Path, roots: list[Path]) -> str:
    root = next((root for root in roots if file.is_relative_to(root)), file.parent)
    return file.relative_to(root).as_posix()


def import_root(file: Path) -> Path:
    return next((up for up in file.parents if not _existing([up / "__init__.py"])), file.parent)


def imported_by(file: Path, source: bytes, roots: list[Path]) -> Iterator[Path]:
    """The files beside it, or under `roots`, that it imports anywhere in its code."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield from _of_module([file.parent, *roots], alias.name)
        elif isinstance(node, ast.ImportFrom):
            start = file.parents[node.level - 1 : node.level] or [file.parent, *roots]
            for alias in node.names:
                yield from _of_module(start, f"{node.module or ''}.{alias.name}")


def _of_module(roots: Sequence[Path], name: str) -> list[Path]:
    """Its file, and those of the packages on the way to it."""
    parts = list(filter(None, name.split(".")))
    for root in roots:
        steps = [root.joinpath(*parts[: n + 1]) for n in range(len(parts))]
        choices = (file for step in steps for file in (Path(f"{step}.py"), step / "__init__.py"))
        if files := _existing(choices):
            return files
    return []


def _existing(files: Iterable[Path]) -> list[Path]:
    return [
        Path(os.path.normpath(file))
        for file in files
        if os.path.isfile(file) and file.stat().st_size <= _LARGEST_FILE  # noqa: PTH113 (Path's can raise)
    ]
