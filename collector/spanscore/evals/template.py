"""A prompt template: Jinja, in a sandbox, over an item."""

from typing import Any

from spanscore.errors import SpanscoreError
from spanscore.evals.item import Item

MAX_CHARACTERS = 10_000_000
MAX_SECONDS = 2

_ITEM_PARTS = ("id", "input", "output", "expected_output", "metadata", "scores")


class Template:
    """As a scorer's option, it is checked when the pack loads. What is absent renders as nothing.

    An item's text is only ever a value: it is never read as a template itself.
    """

    def __init__(self, text: str) -> None:
        from jinja2 import TemplateSyntaxError, meta  # slow to import, and most packs do without

        from spanscore.evals.sandbox import Sandbox

        self.text = text
        try:
            tree, self._compiled = Sandbox().compiled(text)
        except TemplateSyntaxError as error:
            raise ValueError(f"line {error.lineno} of the template: {error.message}") from None
        self.variables = frozenset(meta.find_undeclared_variables(tree))

    def render(self, item: Item, /, **more: Any) -> str:
        from spanscore.evals.sandbox import filled_in

        values = {part: getattr(item, part) for part in _ITEM_PARTS}
        columns = {name: item.metadata[name] for name in self.variables if name in item.metadata}
        values = {**columns, **values, "item": values, **more}
        try:
            return filled_in(self._compiled, values, MAX_CHARACTERS, MAX_SECONDS)
        except Exception as error:
            raise SpanscoreError(f"The template cannot be filled in: {error}") from None

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> Any:
        from pydantic_core import core_schema

        return core_schema.no_info_after_validator_function(cls, core_schema.str_schema())
