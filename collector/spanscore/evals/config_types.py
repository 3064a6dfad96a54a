"""Options of a scorer that reach outside its config: a file beside the pack, or another scorer."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Protocol

from spanscore.errors import PackError
from spanscore.evals.item import Item
from spanscore.evals.item_sql import Sql
from spanscore.evals.score import Score
from spanscore.evals.scorer import Scorer


class Surroundings(Protocol):
    """The pack that is being loaded. Its methods raise PackError."""

    def read_text(self, file: str) -> str: ...
    def find(self, reference: str, kind: str) -> Scorer: ...


_LOADING: ContextVar[Surroundings] = ContextVar("the pack that is being loaded")


@contextmanager
def loading(pack: Surroundings) -> Iterator[None]:
    token = _LOADING.set(pack)
    try:
        yield
    finally:
        _LOADING.reset(token)


@dataclass(frozen=True)
class PackFile:
    """An option that is written as a path, starting at the pack, and read when the pack loads."""

    name: str
    text: str

    def parsed(self) -> Any:
        """Its YAML or JSON, within a pack's limits on size and nesting. Raises ValueError."""
        from spanscore.evals.packs.document import Document

        try:
            document = Document(self.text, self.name)
            document.finish()
        except PackError as error:
            raise ValueError(str(error).replace("the pack passes", "it passes")) from None
        return document.data

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> Any:
        from pydantic_core import core_schema

        def read(name: str) -> PackFile:
            try:
                return cls(name, _LOADING.get().read_text(name))
            except PackError as error:
                raise ValueError(str(error)) from None

        return core_schema.no_info_after_validator_function(read, core_schema.str_schema())


def bind_scorer(reference: str, config: Mapping[str, Any] | None = None) -> Callable[[Item], Score]:
    """A scorer that calls no model, with its config. For an option's validator to call."""
    from pydantic import ValidationError

    try:
        scorer = _LOADING.get().find(reference, "scorer")
        if scorer.is_async:
            raise PackError(f"{reference} is async or calls a model, and cannot be used here")
        arguments = scorer.arguments(scorer.config_model.model_validate(dict(config or {})))
    except PackError as error:
        raise ValueError(str(error)) from None
    except ValidationError as invalid:
        told = (f"{'.'.join(map(str, one['loc']))}: {one['msg']}" for one in invalid.errors())
        raise ValueError(f"{reference}: {'; '.join(told)}") from None

    def score(item: Item) -> Score:
        given = scorer.function(item, **arguments, **{name: Sql(item) for name in scorer.handed_in})
        if not isinstance(given, Score | bool):
            raise TypeError(f"{reference} returned neither a Score nor a bool")
        return given if isinstance(given, Score) else Score(given)

    return score
