"""Finding the function that a target names, in a file or a module."""

import sys
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from spanscore.errors import PackError
from spanscore.evals.packs.target_code import import_root, module_roots
from spanscore.evals.registry import in_file
from spanscore.evals.wording import describe, suggestion


def imported(reference: str, folder: Path) -> Callable[..., Any]:
    """Raises PackError."""
    place, _, name = reference.rpartition(":")
    _look_in(*module_roots(folder))
    file = (folder / place).resolve() if place.endswith(".py") else None
    try:
        module_name = _name_in_package(file) if file else place
        if not module_name:
            return in_file(folder / place, (folder / place).read_bytes(), name).function
        module = import_module(module_name)
    except PackError:
        raise
    except (Exception, SystemExit) as error:
        raise PackError(f"{place} failed to load: {describe(error, str(file))}") from None
    if not callable(function := getattr(module, name, None)):
        raise PackError(f"{place} has no function {name!r}{suggestion(name, dir(module))}")
    found: Callable[..., Any] = function
    return found


def _name_in_package(file: Path) -> str | None:
    """Only under that name can it import its package's other modules."""
    root = import_root(file)
    parts = file.relative_to(root).with_suffix("").parts
    if root == file.parent or not all(map(str.isidentifier, parts)):
        return None
    _look_in(root, file.parent)
    package = find_spec(parts[0])  # which may be another of the same name
    if package and Path(package.origin or "").resolve().parent == root / parts[0]:
        return ".".join(parts).removesuffix(".__init__")
    return None


def _look_in(*folders: Path) -> None:
    sys.path += [path for path in dict.fromkeys(map(str, folders)) if path not in sys.path]
