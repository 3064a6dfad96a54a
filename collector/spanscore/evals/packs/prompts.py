"""A target's prompt, and the registry that prompts may come from."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from spanscore.errors import PackError
from spanscore.evals.item import Item
from spanscore.evals.packs.document import Document
from spanscore.evals.packs.schema import PromptSpec
from spanscore.evals.packs.source import Surroundings
from spanscore.evals.template import Template
from spanscore.evals.wording import suggestion

_ITEM_INPUT = re.compile(r"\bitem\W+input\b")


@dataclass(frozen=True)
class Prompt:
    template: Template
    source: str  # in words
    settings: Mapping[str, Any]

    @property
    def shows_input(self) -> bool:
        used = self.template.variables
        return "input" in used or ("item" in used and bool(_ITEM_INPUT.search(self.template.text)))

    def for_item(self, item: Item) -> str:
        return self.template.render(item, settings=self.settings)


@dataclass(frozen=True)
class Registry:
    version: str
    entries: Mapping[str, tuple[str, str]]  # each id's path and text

    def check_pin(self, pin: str | None) -> None:
        if pin not in (None, self.version):
            raise PackError(
                f"the registry has the version {self.version}, but {pin} is pinned; "
                "review its prompts, then change the pin"
            )

    def resolve(self, id_: str, pin: str | None) -> tuple[str, str]:
        """A prompt's text, and its source in words. Raises PackError."""
        self.check_pin(pin)
        if id_ not in self.entries:
            raise PackError(f"the registry has no prompt {id_!r}{suggestion(id_, self.entries)}")
        path, text = self.entries[id_]
        return text, f"registry {self.version}: {id_} ({path})"


def read_prompt(
    spec: PromptSpec, settings: Mapping[str, Any], registry: Registry | None, around: Surroundings
) -> Prompt:
    """Raises PackError."""
    if spec.ref:
        if not registry:
            raise PackError("ref needs a registry; add prompts: {registry: FILE} to the pack")
        text, source = registry.resolve(spec.ref, spec.version)
    elif spec.file:
        text, source = around.files.read_prompt(around.locate(spec.file)), f"file {spec.file}"
    else:
        text, source = spec.text or "", "inline"
    try:
        return Prompt(Template(text), source, settings)
    except ValueError as error:
        mend = "text that is no template goes between {% raw %} and {% endraw %}"
        raise PackError(f"{error}; {mend}") from None


def read_registry(name: str, around: Surroundings) -> Registry:
    """Raises PackError, with the lines of the registry's own file."""
    file = around.locate(name)
    if not (text := around.files.read_prompt(file)).strip():
        raise PackError(f"{name} is empty; it needs a version and a list of prompts")
    document = Document(text, name)
    listed = document.data.get("prompts") if isinstance(document.data, dict) else None
    version = document.spelling.get(("version",))
    if not (version and isinstance(listed, list)):
        raise PackError(f"{name}:1: a registry has a version, and a list of prompts")

    paths: dict[str, tuple[int, str]] = {}
    for position in range(len(listed)):
        id_, path = (document.spelling.get(("prompts", position, key)) for key in ("id", "path"))
        if not (id_ and path):
            document.problem(("prompts", position), "each prompt needs an id and a path")
        elif paths.setdefault(id_, (position, path))[0] != position:
            document.problem(("prompts", position), f"an earlier prompt also has the id {id_!r}")

    root = around.files.recall("root", file, partial(_root, paths=[p for _, p in paths.values()]))
    entries = {}
    for id_, (position, path) in paths.items():
        try:
            if "\0" in path or not Path(os.path.realpath(root / path)).is_relative_to(root):
                raise PackError(f"{path} lies outside the project, {root}; move it in")
            entries[id_] = path, around.files.read_prompt(root / path)
        except PackError as error:
            document.problem(("prompts", position, "path"), str(error))
    document.finish()
    return Registry(version, entries)


def _root(registry: Path, paths: list[str]) -> Path:
    """Where paths start: at the registry, a folder up, or higher if they lead back down to it."""
    folder = registry.parent.resolve()
    firsts = {part for path in paths for part in Path(path).parts[:1]}
    higher = [below.parent for below in folder.parents if below.name in firsts]
    for root in (folder, folder.parent, *higher):
        if any(os.path.isfile(root / path) for path in paths):  # noqa: PTH113 (Path's can raise)
            return root
    return folder.parent if folder.name in firsts else folder
