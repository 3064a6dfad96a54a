"""The JSON that is posted to a target. Only its values are templates, so no text can break it."""

import json
import re
from collections.abc import Callable
from typing import Any

from spanscore.errors import PackError
from spanscore.evals.item import Item
from spanscore.evals.template import Template

_Fill = Callable[[Item, dict[str, Any]], Any]

_ONE_EXPRESSION = re.compile(r"\{\{-?((?:(?!\}\}).)*?)-?\}\}", re.DOTALL)


class Body:
    """Raises PackError. A value that is one `{{ expression }}` keeps its type."""

    def __init__(self, written: Any) -> None:
        try:
            self._fill = _compiled(_parsed(written) if isinstance(written, str) else written)
        except ValueError as error:
            raise PackError(str(error)) from None

    def for_item(self, item: Item, /, **more: Any) -> Any:
        return self._fill(item, more)


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        raise ValueError(
            'it is not JSON; write a mapping with each template in quotes: {text: "{{ input }}"}'
        ) from None


def _compiled(value: Any) -> _Fill:
    if isinstance(value, dict):
        by_key = {key: _compiled(member) for key, member in value.items()}
        return lambda item, more: {key: fill(item, more) for key, fill in by_key.items()}
    if isinstance(value, list):
        fills = list(map(_compiled, value))
        return lambda item, more: [fill(item, more) for fill in fills]
    if not isinstance(value, str):
        return lambda item, more: value
    template = Template(value)
    if whole := _ONE_EXPRESSION.fullmatch(value):
        as_json = Template(f"{{{{ ({whole[1]}) | default(none) | tojson }}}}")
        return lambda item, more: json.loads(as_json.render(item, **more))
    return lambda item, more: template.render(item, **more)
