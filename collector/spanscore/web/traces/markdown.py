"""A model's Markdown as HTML that holds its layout alone: no link, image or markup of its own."""

import re
from collections.abc import Sequence
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup

_SIGNS = re.compile(r"^ {0,3}(#{1,6} |[-*] |\d+\. |```|\|.*\|)|\*\*\S.*\S\*\*", re.MULTILINE)

# Starting from no rules, rather than from all, leaves whatever else it holds as it was written.
_parser = MarkdownIt("zero", {"breaks": True, "maxNesting": 20}).enable(
    ["backticks", "blockquote", "emphasis", "fence", "heading", "list", "newline", "table"]
)


def _tag(_: Any, tokens: Sequence[Token], at: int, *__: Any) -> str:
    token = tokens[at]
    # Far more often these are sums and names in code, such as 2*3*4 and __init__.
    if token.tag in ("em", "strong") and token.markup != "**":
        return token.markup
    if token.type.startswith("heading"):  # which must not join the outline of the page
        return '<p class="title">' if token.nesting > 0 else "</p>"
    return f"<{'/' * (token.nesting < 0)}{token.tag}>"  # with no `style`, which the policy bars


for _name in ("em", "strong", "heading", "th", "td"):
    _parser.add_render_rule(f"{_name}_open", _tag)
    _parser.add_render_rule(f"{_name}_close", _tag)


def rendered(text: str) -> Markup | None:
    """None if it does not look like Markdown."""
    return Markup(_parser.render(text)) if _SIGNS.search(text) else None
