"""The scorer protocol: one function, whose keyword arguments are its config."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from types import SimpleNamespace
from typing import Annotated, Any, TypeVar, get_type_hints, overload

from pydantic import BaseModel, ConfigDict, Field, create_model

from spanscore.evals.item_sql import Sql
from spanscore.evals.judge import Embedder, Judge

Function = TypeVar("Function", bound=Callable[..., Any])
Check = Callable[[Mapping[str, Any]], object]

# What a scorer is handed in place of config, by its parameter's annotation.
_HANDED_IN = (Sql, Judge, Embedder)
_MARK = "__spanscore_scorer__"


@dataclass(frozen=True)
class Scorer:
    name: str
    function: Callable[..., Any]
    fast: bool = False
    check: Check | None = None
    kind: str = "scorer"  # or `ingester` or `aggregator`, which are configured in the same way
    version: str = ""

    @property
    def is_async(self) -> bool:
        return inspect.iscoroutinefunction(inspect.unwrap(self.function))

    @property
    def is_built_in(self) -> bool:
        """Those are known to end, and so need no process that can be stopped."""
        package = str(getattr(self.function, "__module__", "")).partition(".")[0]
        return package in ("spanscore", "spanscore_scorers")

    @cached_property
    def config_model(self) -> type[BaseModel]:
        """Validates a stage's config; its `model_json_schema()` describes one."""
        # Fields go by alias, so that an option may be called `schema`, `json` or `copy`.
        fields: dict[str, Any] = {
            f"option_{name}": (Annotated[annotation, Field(alias=name)], default)
            for name, (annotation, default) in self._parameters.items()
            if name not in self.handed_in
        }
        rules = ConfigDict(extra="forbid", allow_inf_nan=False)
        return create_model(
            self.name, __config__=rules, __doc__=inspect.getdoc(self.function), **fields
        )

    def arguments(self, config: BaseModel) -> dict[str, Any]:
        """The keyword arguments of a call. Raises whatever `check` does."""
        arguments = {field.removeprefix("option_"): value for field, value in config}
        if {Judge, Embedder} & set(self.handed_in.values()) and not self.is_async:
            raise ValueError("it is handed a model, so it has to be an async function")
        if self.check:
            self.check(arguments)
        return arguments

    @cached_property
    def handed_in(self) -> dict[str, type]:
        hints = {name: hint for name, (hint, _) in self._parameters.items()}
        return {name: hint for name, hint in hints.items() if hint in _HANDED_IN}

    @cached_property
    def _parameters(self) -> dict[str, tuple[Any, Any]]:
        """The annotation and default of each parameter after the item."""
        parameters = list(inspect.signature(self.function).parameters.values())
        if not parameters or parameters[0].kind is inspect.Parameter.KEYWORD_ONLY:
            raise TypeError("a scorer takes the item as its first argument")
        options = [p for p in parameters[1:] if p.kind in (p.KEYWORD_ONLY, p.POSITIONAL_OR_KEYWORD)]
        # Only these annotations are resolved: the item's may be imported for type checkers alone.
        written = {p.name: p.annotation for p in options if p.annotation is not p.empty}
        namespace = getattr(inspect.unwrap(self.function), "__globals__", {})
        hints = get_type_hints(
            SimpleNamespace(__annotations__=written), namespace, include_extras=True
        )
        return {
            p.name: (hints.get(p.name, Any), ... if p.default is p.empty else p.default)
            for p in options
        }


@overload
def scorer(function: Function, /) -> Function: ...
@overload
def scorer(
    *, name: str | None = None, fast: bool = False, check: Check | None = None, version: str = ""
) -> Callable[[Function], Function]: ...
def scorer(
    function: Function | None = None,
    /,
    *,
    name: str | None = None,
    fast: bool = False,
    check: Check | None = None,
    version: str = "",
) -> Function | Callable[[Function], Function]:
    """Mark a function, sync or async, as a scorer. It can still be called as it was written.

    It takes an `Item` and returns a `Score` or a bool. Its other arguments are its config, which
    is validated from their annotations when a pack loads.

    `name` is what packs call it; the default is the function's. `fast` promises that it is pure,
    deterministic and quick, so that a pack's fast scorers share a process in live scoring. `check`
    is given the whole config, defaults included, and raises ValueError to refuse the pack. A new
    `version` says that its scores cannot be compared with earlier ones.
    """

    def mark(function: Function) -> Function:
        if not callable(function):
            raise TypeError(f"@scorer takes its options by keyword: @scorer(name={function!r})")
        marked = Scorer(name or function.__name__, function, fast, check, version=version)
        setattr(function, _MARK, marked)
        return function

    return mark if function is None else mark(function)


def ingester(function: Function, /) -> Function:
    """Mark a function that takes a data file's `Path`, and config, and yields its items.

    It may yield an `Item`, a mapping with an item's keys, or a `SpanscoreError` for a bad record.
    """
    setattr(function, _MARK, Scorer(function.__name__, function, kind="ingester"))
    return function


def aggregator(function: Function, /) -> Function:
    """Mark a function that takes all of a run's `Scored` items, and config, and returns a dict."""
    setattr(function, _MARK, Scorer(function.__name__, function, kind="aggregator"))
    return function


def scorer_of(value: object) -> Scorer | None:
    """What `@scorer` recorded about a function, with any decorators above it kept in the call."""
    mark = getattr(value, _MARK, None) if callable(value) else None
    if callable(value) and isinstance(mark, Scorer):
        return mark if mark.function is value else replace(mark, function=value)
    return None
