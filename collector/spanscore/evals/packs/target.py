"""A pack's `target`: a model with a prompt, or code that is neither imported nor run just yet."""

import json
import os
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field

from spanscore.errors import PackError
from spanscore.evals.packs import target_code
from spanscore.evals.packs.body import Body
from spanscore.evals.packs.document import Document
from spanscore.evals.packs.keys import VARIABLE, public, without_keys
from spanscore.evals.packs.prompts import Prompt, Registry, read_prompt, read_registry
from spanscore.evals.packs.schema import Generation, ModelSpec, PackSpec, TargetSpec
from spanscore.evals.packs.source import Overrides, Surroundings

Kind = Literal["function", "command", "url"]

_KINDS: tuple[Kind, ...] = ("function", "command", "url")
_ONLY_FOR = {"body": ("url",), "headers": ("url",), "port": ("command", "url"), "answer": _KINDS}
_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*\"""", re.DOTALL)
_SHELL_ONLY = re.compile(r"(?<!\S)(?:\d?[<>]+|[|&]+)|;(?!\S)|^\w+=")


class PromptTarget(Generation):
    """Unlike other generation, it leaves alone an item that is a trace."""

    model_config = ConfigDict(arbitrary_types_allowed=True)

    prompt: Annotated[Prompt | None, Field(exclude=True)] = None


@dataclass(frozen=True)
class Target:
    kind: Kind
    spec: TargetSpec = field(repr=False)
    folder: Path  # where its paths start
    prompt: Prompt | None
    model: str | None
    body: Body | None
    keys: list[str] = field(repr=False)  # the secrets that are written in the pack

    @property
    def arguments(self) -> list[str]:
        return _split(self.spec.command)

    @property
    def secrets(self) -> list[str]:
        """Those in the pack, and whatever its address and headers take from the environment."""
        written = " ".join([self.spec.url or "", *self.spec.headers.values()])
        keys = [*self.keys, *(os.environ.get(name, "") for name in VARIABLE.findall(written))]
        return [*keys, *(key.split()[-1] for key in keys if key.strip())]  # without a `Bearer`

    @cached_property
    def facts(self) -> dict[str, Any]:
        """Its settings, and its code by content. They hold no secret and no absolute path."""
        spec = self.spec
        shown = map(target_code.without_folders, self.arguments)
        facts = {
            "function": spec.function,
            "command": " ".join(shown) or None,
            "url": spec.url,
            "body": spec.body,
            **{f"header {name}": value for name, value in public(spec.headers).items()},
            "answer": spec.answer,
            "model": self.model,
            **{f"setting {name}": value for name, value in public(spec.settings).items()},
            **target_code.digests(self.folder, spec.function, self.arguments),
        }
        return {name: self._flat(value) for name, value in facts.items() if value is not None}

    def _flat(self, value: Any) -> Any:
        if isinstance(value, int | float):
            return value
        text = value if isinstance(value, str) else json.dumps(value, sort_keys=True)
        return without_keys(target_code.without_folders(text), self.keys)


@dataclass
class Targeting:
    """What `prompts` and `target` come to. Problems go to the document."""

    document: Document
    around: Surroundings
    overrides: Overrides
    registry: Registry | None = None
    generation: PromptTarget | None = None
    code: Target | None = None
    prompts: Mapping[str, str] = field(default_factory=dict)

    def read(self, pack: PackSpec, keys: list[str]) -> None:
        if pack.prompts:
            try:
                self.registry = read_registry(pack.prompts.registry, self.around)
                self.registry.check_pin(pack.prompts.version)
            except PackError as error:
                self._problem(error, "prompts", "version" if self.registry else "registry")
                return
        if (spec := pack.target) is None:
            return
        if pack.generation:
            self.document.problem(("target",), "generation also writes outputs; drop one of them")
        kind, prompt = self._kind(spec), self._prompt(spec)
        if self.overrides.outputs_given:
            return
        self.prompts = {"prompt": prompt.template.text} if prompt else {}
        if kind:
            self.code = self._code(kind, spec, prompt, keys)
            return
        model = spec.model or ModelSpec()
        if "timeout" in spec.model_fields_set - model.model_fields_set:
            model = model.model_copy(update={"timeout": spec.timeout})
        self.generation = PromptTarget(
            mode="generate_outputs", data_generator_llm=model, prompt=prompt
        )

    def _kind(self, spec: TargetSpec) -> Kind | None:
        kinds = [kind for kind in _KINDS if kind in spec.model_fields_set]
        if len(kinds) > 1:
            self.document.problem(("target", kinds[1]), f"choose one of {' and '.join(kinds)}")
        for key, allowed in _ONLY_FOR.items():
            if key in spec.model_fields_set and not set(kinds) & set(allowed):
                problem = f"{key} is for a target with a {' or a '.join(allowed)}"
                self.document.problem(("target", key), problem)
        return kinds[0] if kinds else None

    def _prompt(self, spec: TargetSpec) -> Prompt | None:
        if spec.prompt is None:
            return None
        try:
            return read_prompt(spec.prompt, spec.settings, self.registry, self.around)
        except PackError as error:
            self._problem(error, "target", "prompt")
            return None

    def _code(
        self, kind: Kind, spec: TargetSpec, prompt: Prompt | None, keys: list[str]
    ) -> Target | None:
        if spec.model and spec.model.model_fields_set - {"model"}:
            note = f"a {kind} is handed only the model's name; put the rest under settings"
            self.document.warn(("target", "model"), note)
        model = self.overrides.model or next(iter(spec.model.model if spec.model else ()), None)
        at: str = kind
        try:
            folder = self._folder(kind, spec)
            at = "body"
            body = None if spec.body is None else Body(spec.body)
        except PackError as error:
            self._problem(error, "target", at)
            return None
        return Target(kind, spec, folder, prompt, model, body, keys)

    def _folder(self, kind: Kind, spec: TargetSpec) -> Path:
        """The pack's own, or that of the pack which it extends, if the code lies there."""
        if spec.function:
            place, _, name = spec.function.rpartition(":")
            is_module = all(map(str.isidentifier, place.split(".")))
            if not (name.isidentifier() and (place.endswith(".py") or is_module)):
                raise PackError(f"write FILE.py:FUNCTION or MODULE:FUNCTION, not {spec.function!r}")
            if place.endswith(".py"):
                self.around.locate(place)
        elif kind == "command":
            if not (arguments := _split(spec.command)):
                raise PackError("the command is empty")
            if any("{{" in argument for argument in arguments):
                raise PackError("a command is no template; it gets the input on standard input")
            if isinstance(spec.command, str) and (word := _for_a_shell(spec.command)):
                raise PackError(f"no shell is there to read {word!r}; write [sh, -c, COMMAND]")
        elif not (spec.url or "").lower().startswith(("http://", "https://", "${")):
            raise PackError("the url has to start with http:// or https://")
        folders = self.around.folders or [Path.cwd()]
        command = _split(spec.command)
        with_code = (one for one in folders if target_code.entry_files(one, spec.function, command))
        return next(with_code, folders[0])

    def _problem(self, error: PackError, *place: str) -> None:
        for problem in str(error).splitlines():
            self.document.problem(place, f"{place[-1]}: {problem}")


def _for_a_shell(command: str) -> str | None:
    """A pipe, a redirection or the like, which the program would take for an argument."""
    return found[0] if (found := _SHELL_ONLY.search(_QUOTED.sub("_", command))) else None


def _split(command: list[str] | str | None) -> list[str]:
    try:
        return shlex.split(command) if isinstance(command, str) else command or []
    except ValueError as error:
        raise PackError(f"{str(error).lower()}; mend the quotes, or write it as a list") from None
