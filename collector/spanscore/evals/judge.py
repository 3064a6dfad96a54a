"""The models that a scorer is handed. Caching, retries, caps and the record of calls are theirs."""

import json
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, TypeVar, overload

from spanscore.llm.calls import Misconfigured, ModelError, Purpose, Reply, Request

if TYPE_CHECKING:
    from spanscore.evals.packs.schema import ModelSpec

T = TypeVar("T")
Ask = Callable[[Request, Purpose], Awaitable[Reply]]

NO_JUDGE = "No judge model is named. Give --judge MODEL, set JUDGE_MODEL, or add judge to the pack."
NO_EMBEDDER = "No embedding model is named. Set EMBEDDING_MODEL, or judge.embedding_model."

_ASKS_A_REPEAT = 1000


@dataclass(frozen=True)
class Judge:
    """An async scorer's parameter with this annotation is handed the stage's model."""

    _ask: Ask
    _spec: "ModelSpec"
    _purpose: Purpose
    _history: Sequence[dict[str, str]] = ()  # the messages that come before each prompt
    _needs_whole_replies: bool = False  # as where the reply itself is what is wanted

    @property
    def model(self) -> str:
        if not self._spec.model:
            raise Misconfigured(NO_JUDGE)
        return self._spec.model[0]

    @property
    def panel(self) -> list["Judge"]:
        """A judge for each of the stage's models."""
        return [replace(self, _spec=self._spec.for_model(m)) for m in self._spec.model] or [self]

    @overload
    async def ask(
        self,
        prompt: str,
        *,
        system: str | None = None,
        schema: Mapping[str, Any] | None = None,
        repeat: int = 0,
    ) -> str: ...
    @overload
    async def ask(
        self,
        prompt: str,
        *,
        system: str | None = None,
        schema: Mapping[str, Any] | None = None,
        read: Callable[[str], T],
        repeat: int = 0,
    ) -> T: ...
    async def ask(
        self,
        prompt: str,
        *,
        system: str | None = None,
        schema: Mapping[str, Any] | None = None,
        read: Callable[[str], Any] = str,
        repeat: int = 0,
    ) -> Any:
        """What `read` makes of the reply. If it raises ValueError, the model is asked once more.

        `schema` is the JSON Schema for models with structured output. Each value of `repeat` gets
        a reply of its own, where the same prompt would otherwise come from the cache.
        """
        messages = [{"role": "system", "content": system}] if system else []
        messages += [*self._history, {"role": "user", "content": prompt}]
        reply = await self._send(messages, schema, repeat)
        try:
            return read(reply.text)
        except ValueError as complaint:
            mend = f"That reply cannot be used: {complaint}\nReply again, in the form asked for."
            messages.append({"role": "assistant", "content": reply.text or "(nothing)"})
            messages.append({"role": "user", "content": mend})
        reply = await self._send(messages, schema, repeat)
        try:
            return read(reply.text)
        except ValueError as complaint:
            cut = " It ran out of tokens: raise max_tokens." * (reply.finish_reason == "length")
            problem = f"{self.model} gave no usable reply in two tries: {complaint}"
            raise ModelError(f"{problem.rstrip('.')}.{cut}") from None

    async def _send(
        self, messages: list[dict[str, str]], schema: Mapping[str, Any] | None, repeat: int
    ) -> Reply:
        spec = self._spec
        repeat += self._purpose.repeat * _ASKS_A_REPEAT  # a cached reply would be no repeat
        seed = None if spec.seed is None else spec.seed + repeat
        model = spec.named(self.model)
        request = Request(
            model, [*messages], spec.temperature, spec.max_tokens, seed, schema, repeat
        )
        reply = await self._ask(request, self._purpose)
        if self._needs_whole_replies and reply.finish_reason == "length":
            raise ModelError(f"{self.model} ran out of tokens. Raise max_tokens.")
        return reply


@dataclass(frozen=True)
class Embedder:
    """An async scorer's parameter with this annotation is handed the stage's embedding model."""

    _ask: Ask
    _spec: "ModelSpec"
    _purpose: Purpose

    @property
    def model(self) -> str:
        if not self._spec.embedding_model:
            raise Misconfigured(NO_EMBEDDER)
        return self._spec.embedding_model

    async def embed(self, text: str) -> list[float]:
        messages = [{"role": "user", "content": text}]
        request = Request(self._spec.named(self.model), messages, embedding=True)
        return list(json.loads((await self._ask(request, self._purpose)).text))
