"""A target that is a Python function, which is called in this process."""

import asyncio
import inspect
import threading
from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, asynccontextmanager
from contextvars import copy_context
from copy import deepcopy
from typing import Any

from spanscore.errors import PackError
from spanscore.evals.loops import start_on
from spanscore.evals.packs.target import Target
from spanscore.evals.targets import capture
from spanscore.evals.targets.calls import MAX_ANSWER_BYTES, TOO_LONG, Call, Failed, Line
from spanscore.evals.targets.importing import imported
from spanscore.evals.targets.inbox import Inbox
from spanscore.evals.wording import describe


class FunctionCaller:
    no_spans = capture.NO_SPANS
    patience = 0.0

    def __init__(self, target: Target) -> None:
        self._target, self._name = target, target.spec.function or ""
        self._function = imported(self._name, target.folder)
        self._wanted = self._parameters()
        self._inbox, self._opened = Inbox(), ExitStack()

    async def open(self) -> None:
        self._opened.enter_context(capture.capturing(self._inbox))

    async def close(self) -> None:
        self._opened.close()

    @asynccontextmanager
    async def line(self) -> AsyncIterator[Line]:
        yield Line(self._inbox, self._send)

    async def _send(self, call: Call) -> Any:
        with capture.inside(call, self._inbox):  # which the thread and the task inherit
            answer = await asyncio.wrap_future(_in_a_thread(lambda: self._call(call)))
            if inspect.isawaitable(answer) or isinstance(answer, AsyncIterable):
                answer = await asyncio.wrap_future(start_on("agent", self._finish(answer)))
        return answer

    def _call(self, call: Call) -> Any:
        values = self._offered(call)
        try:
            answer = self._function(call.item.input, **{k: values[k] for k in self._wanted})
            return _joined(answer)
        except BaseException as error:
            raise self._failure(error) from None

    async def _finish(self, answer: Any) -> Any:
        try:
            answer = await answer if inspect.isawaitable(answer) else answer
            if not isinstance(answer, AsyncIterable):
                return answer
            stream = _Stream()
            async for chunk in answer:
                stream.add(chunk)
            return stream.text()
        except BaseException as error:
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            raise self._failure(error) from None

    def _failure(self, error: BaseException) -> Failed:
        if isinstance(error, Failed):
            return error
        code = getattr(inspect.unwrap(self._function), "__code__", None)
        return Failed(f"{self._name} raised {describe(error, code and code.co_filename)}")

    def _offered(self, call: Call) -> dict[str, Any]:
        settings = deepcopy(self._target.spec.settings)
        own = {"prompt": call.prompt, "model": self._target.model}
        given = {name: value for name, value in own.items() if value is not None}
        return {**settings, **given, "item": call.item, "settings": settings}

    def _parameters(self) -> list[str]:
        """The names of what it asks for after the input."""
        target, parameters = self._target, inspect.signature(self._function).parameters.values()
        first, others = next(iter(parameters), None), list(parameters)[1:]
        if not first or first.kind in (first.KEYWORD_ONLY, first.VAR_KEYWORD):
            raise PackError(f"{self._name} has to take the input as its first argument.")
        given = [name for name in ("prompt", "model") if getattr(target, name)]
        offered = [*target.spec.settings, *given, "item", "settings"]
        wanted = []
        for one in others:
            if one.kind is one.VAR_KEYWORD:
                wanted += [name for name in target.spec.settings if name != first.name]
            elif one.name in offered:
                wanted.append(one.name)
            elif one.default is one.empty and one.kind is not one.VAR_POSITIONAL:
                key = one.name if one.name in ("prompt", "model") else f"settings.{one.name}"
                raise PackError(f"{self._name} takes {one.name!r}. Set target.{key} in the pack.")
        return wanted


class _Stream:
    """An answer that comes in parts."""

    def __init__(self) -> None:
        self._parts: list[str] = []
        self._length = 0

    def add(self, part: object) -> None:
        if not isinstance(part, str | None):
            raise Failed(f"The target yielded a {type(part).__name__}. Have it yield text.")
        self._parts.append(part or "")
        self._length += len(part or "") or 1
        if self._length > MAX_ANSWER_BYTES:
            raise Failed(TOO_LONG)

    def text(self) -> str:
        return "".join(self._parts)


def _joined(answer: Any) -> Any:
    if not isinstance(answer, Iterator):
        return answer
    stream = _Stream()
    for part in answer:
        stream.add(part)
    return stream.text()


def _in_a_thread(work: Callable[[], Any]) -> Future[Any]:
    """Not a pool's: a thread cannot be stopped, so one that hangs must not be waited for."""
    future: Future[Any] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except Failed as failure:
            future.set_exception(failure)

    threading.Thread(target=copy_context().run, args=[run], name="agent", daemon=True).start()
    return future
