"""Finding scorers and their kin: built in, in plug-ins, and in Python files beside a pack."""

import hashlib
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType

from spanscore.errors import PackError
from spanscore.evals.scorer import Scorer, scorer_of
from spanscore.evals.wording import describe, suggestion

_BUILT_IN = "spanscore_scorers"
_OWN = "; name a built-in one, or your own as FILE.py:FUNCTION"
_IN_THE_CORE = ("spanscore.evals.ingesters", "spanscore.evals.labels.judging")


def installed(name: str, kind: str) -> Scorer:
    """A built-in scorer, ingester or aggregator, or else a plug-in's, which is imported last."""
    known: list[str] = []
    broken = ""
    for source, load in _sources():
        try:
            found = {one.name: one for one in _marked_in(load()) if one.kind == kind}
        except (Exception, SystemExit) as error:
            broken += f" (the plug-in {source} failed to load: {describe(error)})"
            continue
        if name in found:
            return found[name]
        known += found
    raise PackError(f"unknown {kind} {name!r}{suggestion(name, known) or _OWN}{broken}")


def installed_scorers() -> list[Scorer]:
    """Those of the built-in package and of the plug-ins that load."""
    found: dict[str, Scorer] = {}
    for source, load in _sources():
        with suppress(Exception, SystemExit):
            own = () if source.startswith("spanscore.") else _marked_in(load())
            found = {one.name: one for one in own if one.kind == "scorer"} | found
    return list(found.values())


def in_file(file: Path, source: bytes, name: str) -> Scorer:
    """A function of a Python file, with or without `@scorer`."""
    module = _run(file, source)
    scorers = {found.name: found for found in _marked_in(module)}
    value = getattr(module, name, None)
    if found := scorer_of(value) or scorers.get(name):
        return found
    if callable(value):
        return Scorer(name, value)
    own = [k for k, v in vars(module).items() if getattr(v, "__module__", "") == module.__name__]
    raise PackError(f"{file.name} has no function {name!r}{suggestion(name, [*scorers, *own])}")


@cache
def _sources() -> list[tuple[str, Callable[[], object]]]:
    from spanscore.evals import lake_merritt

    modules = (_BUILT_IN, *_IN_THE_CORE, *lake_merritt.PLUGINS)
    plugins = sorted(entry_points(group="spanscore.scorers"), key=lambda plugin: plugin.name)
    return [
        *((module, partial(import_module, module)) for module in modules),
        *((plugin.value, plugin.load) for plugin in plugins if plugin.value != _BUILT_IN),
    ]


def _marked_in(source: object) -> list[Scorer]:
    values = vars(source).values() if isinstance(source, ModuleType) else [source]
    return [found for value in values if (found := scorer_of(value))]


@cache
def _run(file: Path, source: bytes) -> ModuleType:
    """Run a file once for each content, under a name that no other `checks.py` has."""
    module = ModuleType(f"{file.stem}_{hashlib.sha256(bytes(file) + source).hexdigest()[:8]}")
    module.__file__ = str(file)
    sys.modules[module.__name__] = module
    if str(file.parent) not in sys.path:
        sys.path.append(str(file.parent))  # for its neighbours; last, so that it shadows nothing
    try:
        exec(compile(source, file, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        raise PackError(f"{file.name} failed to load: {describe(error, str(file))}") from None
    return module
