"""Takes a Markdown page apart: front matter, title, claims and checklist lines."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import yaml
from markdown_it import MarkdownIt
from markdown_it.token import Token

from spanscore.errors import DataError
from spanscore.evals.datasets.limits import MAX_FRONT_MATTER_CHARACTERS
from spanscore.evals.datasets.values import typed
from spanscore.evals.wording import storable

_PARSER = MarkdownIt("commonmark", {"maxNesting": 100}).enable(["table", "strikethrough"])
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n((?:.*\n)*?)(?:---|\.\.\.)[ \t]*(?:\n|\Z)")
_YAML_KEY = re.compile(r"^[\w\"'][^:\n]{0,100}:(?:\s|$)", re.MULTILINE)
_LONGEST_REPEATED = 200
_BOX = re.compile(r"\[([ xX]?)]\s+")
_CHECKLIST = re.compile(r"check[ -]?list", re.IGNORECASE)
_SENTENCE_END = re.compile(r"[.!?][\"'”’)]*\s+(?=[\"'“‘(]?(\w))|[。！？]\s*")
_ABBREVIATION = re.compile(
    r"\b(?:[A-Za-z]|Mrs?|Ms|Dr|Prof|St|Fig|No|Inc|Ltd|vs|cf|approx|al)\.\s+\Z"
)


@dataclass(frozen=True, slots=True)
class Part:
    text: str
    line: int
    heading: str | None
    in_checklist: bool = False
    checked: bool | None = None
    is_table_row: bool = False


class Page:
    def __init__(self, path: Path, text: str) -> None:
        text = re.sub(r"\r\n?", "\n", text)
        self.front_matter: dict[str, Any] = {}
        start = 0
        if (top := _FRONT_MATTER.match(text)) and (_YAML_KEY.search(top[1]) or not top[1].strip()):
            line = text.count("\n", 0, top.start(1)) + 1
            self.front_matter, start = _front_matter(path, top[1], line), top.end()
        self.body = re.sub(r"\A(?:[ \t]*\n)+", "", text[start:].rstrip())
        self.first_line = text.count("\n", 0, len(text.rstrip()) - len(self.body)) + 1
        self._tokens = _PARSER.parse(self.body)
        headings = (n for n, token in enumerate(self._tokens) if token.type == "heading_open")
        self.first_heading = next((_one_line(_words(self._tokens[n + 1])) for n in headings), None)
        self.title = str(self.front_matter.get("title") or self.first_heading or path.stem)

    def checklist(self) -> Iterator[Part]:
        """List items that have a box, or stand under a heading that says "checklist"."""
        return (replace(p, text=_one_line(p.text)) for p in self._parts() if p.in_checklist)

    def claims(self) -> Iterator[Part]:
        """Sentences and table rows, less questions, lead-ins to lists and checklist lines."""
        for part in self._parts():
            if part.in_checklist:
                continue
            line = part.line
            for sentence in [part.text] if part.is_table_row else _sentences(part.text):
                text = _one_line(sentence)
                if re.search(r"\w", text) and not text.endswith(("?", ":", "？", "：")):
                    yield Part(text, line, part.heading)
                line += sentence.count("\n")

    def _parts(self) -> Iterator[Part]:
        """Paragraphs, in lists and quotations too, and table rows."""
        headings: dict[str, str] = {}  # those that the text stands under, by tag
        heading, row_line = None, 0
        names: list[str] = []
        cells: list[str] = []
        for index, token in enumerate(self._tokens):
            line = self.first_line + (token.map[0] if token.map else 0)
            words = _words(self._tokens[index + 1]) if token.nesting == 1 else ""
            match token.type:
                case "heading_open":
                    heading = _one_line(words)
                    headings = {tag: text for tag, text in headings.items() if tag < token.tag}
                    headings[token.tag] = heading
                case "paragraph_open" if self._tokens[index - 1].type == "list_item_open":
                    if box := _BOX.match(words):
                        yield Part(words[box.end() :], line, heading, True, box[1] in ("x", "X"))
                    else:
                        listed = any(map(_CHECKLIST.search, headings.values()))
                        yield Part(words, line, heading, listed)
                case "paragraph_open":
                    yield Part(words, line, heading)
                case "table_open":
                    names = []
                case "th_open":
                    names.append(words)
                case "tr_open":
                    cells, row_line = [], line
                case "td_open":
                    cells.append(words)
                case "tr_close" if any(cells):
                    pairs = zip(names, cells, strict=False)
                    text = "; ".join(f"{n}: {cell}" if n else cell for n, cell in pairs if cell)
                    yield Part(text, row_line, heading, is_table_row=True)


def _words(inline: Token) -> str:
    """The text without its markup. Code keeps its backticks."""
    spellings = {"text": "{}", "code_inline": "`{}`", "softbreak": "\n", "hardbreak": "\n"}
    children = inline.children or ()
    return "".join(spellings.get(child.type, "").format(child.content) for child in children)


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _sentences(text: str) -> Iterator[str]:
    start = scanned = backticks = 0
    for end in _SENTENCE_END.finditer(text):
        backticks += text.count("`", scanned, end.start())
        scanned = end.start()
        abbreviated = _ABBREVIATION.search(text, max(end.start() - 8, 0), end.end())
        if not (backticks % 2 or abbreviated or (end[1] or "").islower()):
            yield text[start : end.end()]
            start = end.end()
    yield text[start:]


def _front_matter(path: Path, text: str, line: int) -> dict[str, Any]:
    try:
        if len(text) > MAX_FRONT_MATTER_CHARACTERS:
            raise ValueError(f"it is over {MAX_FRONT_MATTER_CHARACTERS:,} characters long")
        value = _value(yaml.compose(text, yaml.SafeLoader), set())
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        line += mark.line if (mark := getattr(error, "problem_mark", None)) else 0
        problem = getattr(error, "problem", None) or " ".join(str(error).split())
        raise DataError(
            f"{path}:{line}: the front matter is not valid ({problem}); mend it"
        ) from None
    return value if isinstance(value, dict) else {}


def _value(node: yaml.Node | None, seen: set[int]) -> Any:
    """Typed as a table's cells are, so that `version: 1.10` and `country: NO` stay as written."""
    if node is None or node.tag.endswith(":null"):
        return None
    is_scalar = isinstance(node, yaml.ScalarNode)
    if id(node) in seen and not (is_scalar and len(node.value) <= _LONGEST_REPEATED):
        raise ValueError("it repeats a list, a mapping or a long text by an alias")
    seen.add(id(node))
    if is_scalar:
        return storable(node.value) if node.style else typed(node.value)  # type: ignore[attr-defined]
    if isinstance(node, yaml.MappingNode):
        return {str(_value(key, seen)): _value(value, seen) for key, value in node.value}
    return [_value(member, seen) for member in node.value]
