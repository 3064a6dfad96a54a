"""YAML as plain data that remembers its lines, and the problems found in it."""

from typing import Any, NoReturn

import yaml

from spanscore.errors import PackError

MAX_BYTES = 1_000_000
MAX_DEPTH = 32
MAX_VALUES = 100_000
TOO_LARGE = "a pack may be at most 1 MB; is this a data file?"
OPTION = "--scorer"  # in the place of a file's name, for a pack whose lines the user never sees

_TOO_DEEP = f"values are nested more than {MAX_DEPTH} deep, or an alias holds itself"
_TOO_MANY = f"with its aliases written out, the pack passes {MAX_VALUES:,} values or 1 MB"
_TAG = "tag:yaml.org,2002:"

Place = tuple[str | int, ...]


class _PastLimit(Exception):
    pass


class _Loader(yaml.SafeLoader):
    """Stops at a limit, without parsing the rest."""

    _depth = _values = 0

    def compose_node(self, parent: yaml.Node | None, index: yaml.Node | int | None) -> yaml.Node:
        self._depth, self._values = self._depth + 1, self._values + 1
        if self._values > MAX_VALUES or self._depth > MAX_DEPTH + 1:
            problem = _TOO_MANY if self._values > MAX_VALUES else _TOO_DEEP
            raise _PastLimit(self.peek_event().start_mark.line + 1, problem)  # type: ignore[no-untyped-call]
        node = super().compose_node(parent, index)
        self._depth -= 1
        return node


class Document:
    """Keys and dates stay text. Other scalars get YAML's types, with their spelling kept too."""

    def __init__(self, text: str, file: str) -> None:
        self.file = file
        self.spelling: dict[Place, str] = {}
        self._lines: dict[Place, int] = {}
        self._problems: set[tuple[int, str]] = set()
        self._warnings: set[tuple[int, str]] = set()
        self._values = self._characters = 0
        self._constructor = yaml.constructor.SafeConstructor()
        self.data = self._plain(self._compose(text), ())

    def problem(self, place: Place, message: str) -> None:
        self._problems.add((self.line(place), message))

    def warn(self, place: Place, message: str) -> None:
        self._warnings.add((self.line(place), message))

    def move(self, source: Place, to: Place) -> None:
        """A value that is put elsewhere keeps its line and its spelling."""
        self._lines[to] = self.line(source)
        if source in self.spelling:
            self.spelling[to] = self.spelling.pop(source)

    def finish(self) -> list[str]:
        """Raise all the problems at once, or else return the warnings."""
        if self._problems:
            raise PackError("\n".join(self._listed(self._problems)))
        return self._listed(self._warnings)

    def line(self, place: Place) -> int:
        while place and place not in self._lines:
            place = place[:-1]
        return self._lines.get(place, 1)

    def _listed(self, notes: set[tuple[int, str]]) -> list[str]:
        if self.file == OPTION:
            return [f"{OPTION}: {message}" for _, message in sorted(notes)]
        return [f"{self.file}:{line}: {message}" for line, message in sorted(notes)]

    def _give_up(self, line: int, message: str) -> NoReturn:
        raise PackError("\n".join(self._listed(self._problems | {(line, message)}))) from None

    def _compose(self, text: str) -> yaml.Node:
        if len(text) > MAX_BYTES:
            self._give_up(1, TOO_LARGE)
        try:
            # Not the C loader, which overflows the stack on deep nesting.
            root: yaml.Node | None = yaml.compose(text, _Loader)
        except _PastLimit as limit:
            self._give_up(*limit.args)
        except yaml.reader.ReaderError as error:
            line = text.count("\n", 0, error.position) + 1
            self._give_up(line, f"remove the unprintable character {text[error.position]!r}")
        except yaml.MarkedYAMLError as error:
            self._give_up(*_syntax_problem(error, text))
        except (ValueError, OverflowError):
            self._give_up(1, "not valid YAML: a \\U escape is no character; use single quotes")
        if root is None:
            self._give_up(1, "the pack is empty; it needs a name and a pipeline")
        return root

    def _plain(self, node: yaml.Node, place: Place) -> Any:
        line = self._lines.setdefault(place, node.start_mark.line + 1)
        self._count(node, line, len(place))
        if not node.tag.startswith(_TAG) or node.tag.startswith(f"{_TAG}python"):
            self._give_up(line, f"YAML reads {node.tag!r} as a tag; put the value in quotes")
        if isinstance(node, yaml.SequenceNode):
            return [self._plain(member, (*place, i)) for i, member in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            mapping = {}
            for key, (key_line, value) in self._members(node, len(place)).items():
                self._lines[*place, key] = key_line
                mapping[key] = self._plain(value, (*place, key))
            return mapping
        if node.tag == f"{_TAG}null":
            return None
        self.spelling[place] = text = self._text(node)
        if node.tag.removeprefix(_TAG) in ("bool", "int", "float") and len(text) < 100:
            try:
                return self._constructor.construct_object(node)
            except (ValueError, LookupError):
                return text  # such as 0x_, which only looks like a number
        return text

    def _members(self, node: yaml.Node, depth: int) -> dict[str, tuple[int, yaml.Node]]:
        """A mapping's lines and values by key, with those that `<<` merges in."""
        own: dict[str, tuple[int, yaml.Node]] = {}
        merged: dict[str, tuple[int, yaml.Node]] = {}
        for key, value in node.value:
            line = key.start_mark.line + 1
            self._count(key, line, depth)
            if not isinstance(key, yaml.ScalarNode):
                self._give_up(line, "a key must be text; quote a value that starts with {")
            if key.tag == f"{_TAG}merge":
                for source in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    self._count(source, line, depth)
                    if not isinstance(source, yaml.MappingNode):
                        self._give_up(line, "<< takes a mapping, such as *defaults")
                    merged = self._members(source, depth + 1) | merged
                continue
            if (name := self._text(key)) in own:
                self._problems.add((line, f"{name!r} is already set on line {own[name][0]}"))
            own.setdefault(name, (line, value))
        return merged | own

    def _count(self, node: yaml.Node, line: int, depth: int) -> None:
        """Aliases are counted at each use, so that a small file cannot grow into a huge one."""
        self._values += 1
        self._characters += len(node.value) if isinstance(node, yaml.ScalarNode) else 0
        if depth > MAX_DEPTH:
            self._give_up(line, _TOO_DEEP)
        if self._values > MAX_VALUES or self._characters > MAX_BYTES:
            self._give_up(line, _TOO_MANY)

    @staticmethod
    def _text(node: yaml.Node) -> str:
        """Joins the surrogate pairs that JSON writes for emoji, which PyYAML leaves apart."""
        text: str = node.value
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _syntax_problem(error: yaml.MarkedYAMLError, text: str) -> tuple[int, str]:
    mark = error.problem_mark or error.context_mark
    line = mark.line + 1 if mark else 1
    if mark and text[mark.index : mark.index + 1] == "\t":
        return line, "YAML does not allow a tab here; use spaces"
    message = f"not valid YAML: {error.problem}"
    if error.context and error.context_mark:
        message += f" ({error.context} from line {error.context_mark.line + 1})"
    if "\N{NO-BREAK SPACE}" in text:
        message += "; the file has no-break spaces, which YAML does not take for spaces"
    elif "escape" in message:
        message += "; text with backslashes goes in single quotes"
    elif "mapping values are not allowed" in message:
        message += "; check the indentation, and quote a value that holds ': '"
    return line, message
