"""Having a code target answer rows: each becomes an item with its output and its trace."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import replace
from typing import Any

from spanscore.errors import SpanscoreError
from spanscore.evals.concurrency import Waiter
from spanscore.evals.generation import asked, is_row
from spanscore.evals.item import Item
from spanscore.evals.loops import start_on
from spanscore.evals.packs import Pack
from spanscore.evals.packs.target import Target
from spanscore.evals.pipeline import Options, stopped_by
from spanscore.evals.result import Scored
from spanscore.evals.targets.account import Account, Answered
from spanscore.evals.targets.answers import answer_in
from spanscore.evals.targets.arrival import Arrival
from spanscore.evals.targets.calls import Call, Caller, Failed, Line
from spanscore.evals.untraced import Untraced
from spanscore.llm.environment import load_env
from spanscore.llm.redaction import Redactor
from spanscore.store.api import Store
from spanscore.store.privacy import in_force
from spanscore.trace.trace import Trace

_LOOP = "target"
_LONGEST_REASON = 2_000
_USAGE = ("cost_usd", "input_tokens", "output_tokens")


class Answerer:
    """Making one loads the target and takes its port. Raises SpanscoreError if that fails."""

    def __init__(self, pack: Pack, options: Options, store: Store | None) -> None:
        assert pack.target
        load_env()
        self._target, self._options = pack.target, options
        self._stages = [stage.name for stage in pack.stages]
        address = (pack.target.spec.url or "").partition("?")[0]
        self._redactor = Redactor(pack.target.secrets, address, in_force(store))
        self._account = Account(pack.target, options, store)
        self._slots = asyncio.Semaphore(options.concurrency)
        self._tasks: set[asyncio.Task[Scored]] = set()
        self._caller = _caller(pack.target)
        self._arrival = Arrival(self._caller)
        start_on(_LOOP, self._caller.open()).result()

    def fill(self, selected: Sequence[Scored], waiter: Waiter) -> list[Scored]:
        """An item that got no answer comes back with its results."""

        async def wait() -> list[Scored]:
            return await asyncio.wrap_future(start_on(_LOOP, self._fill_all(selected)))

        return waiter.wait(wait())

    def close(self) -> None:
        """Once it returns, no process that was started is left."""
        start_on(_LOOP, self._close()).result()

    async def _close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await self._caller.close()

    async def _fill_all(self, selected: Sequence[Scored]) -> list[Scored]:
        tasks = [asyncio.create_task(self._fill(one)) for one in selected]
        self._tasks.update(tasks)
        for task in tasks:
            task.add_done_callback(self._tasks.discard)
        return await asyncio.gather(*tasks)

    async def _fill(self, selected: Scored) -> Scored:
        item, results = selected
        if results or not is_row(item):
            return selected
        item = replace(item, output=None, output_gap=None)
        try:
            prompt = self._target.prompt.for_item(item) if self._target.prompt else None
            answered = self._account.earlier(item, prompt) or await self._call(item, prompt)
        except SpanscoreError as error:
            return self._stopped(item, error)
        item = self._with_answer(item, prompt, answered)
        return self._stopped(item, Failed(answered.error)) if answered.error else Scored(item, [])

    async def _call(self, item: Item, prompt: str | None) -> Answered:
        async with self._account.admitted(), AsyncExitStack() as until_settled:
            # The slot is free again while the spans are on their way.
            async with self._slots, self._caller.line() as line:
                self._account.insist_on_room()
                call = Call(item, prompt)
                until_settled.enter_context(line.inbox.expecting(call))
                answer, error = await self._send(line, call)
                call.ended_ns = time.time_ns()
            trace, lack = await self._arrival.of(call, line.inbox, failed=bool(error))
            answered = Answered(answer, (call.ended_ns - call.started_ns) / 1e6, trace, error, lack)
            self._account.settle(call, answered)
            return answered

    async def _send(self, line: Line, call: Call) -> tuple[str | None, str | None]:
        """The answer, or else why there is none."""
        spec = self._target.spec
        try:
            async with asyncio.timeout(spec.timeout):
                answer = answer_in(await line.send(call), spec.answer)
            return answer and self._redactor.content(answer), None
        except TimeoutError:
            late = f"The target gave no answer in {spec.timeout:g} s."
            reason = f"{late} Mend it, or raise target.timeout.{call.last_words}"
        except SpanscoreError as error:
            reason = str(error).strip()
        reason, half = self._redactor.error(reason), _LONGEST_REASON // 2
        too_long = len(reason) > _LONGEST_REASON
        return None, f"{reason[:half]} … {reason[-half:]}" if too_long else reason

    def _with_answer(self, item: Item, prompt: str | None, answered: Answered) -> Item:
        answer, duration_ms, trace, error, lack = answered
        source = self._target.prompt.source if self._target.prompt else None
        call = asked(item, prompt, source)._replace(duration_ms=duration_ms, **_usage(trace))
        item = replace(item, output=answer, target_call=call)
        if lack and not error:
            return Untraced.like(item, lack)
        if trace and answer is None and not error:
            item = replace(item, output=trace.output, output_gap=trace.output_gap)
        return replace(item, trace=trace)

    def _stopped(self, item: Item, error: SpanscoreError) -> Scored:
        return Scored(item, [stopped_by(error, name, None, self._options) for name in self._stages])


def _usage(trace: Trace | None) -> dict[str, Any]:
    return {name: trace and getattr(trace, name) for name in _USAGE}


def _caller(target: Target) -> Caller:
    """Each kind loads libraries that the others do without."""
    if target.kind == "function":
        from spanscore.evals.targets.function import FunctionCaller

        return FunctionCaller(target)
    if target.kind == "command":
        from spanscore.evals.targets.command import CommandCaller

        return CommandCaller(target)
    from spanscore.evals.targets.endpoint import EndpointCaller

    return EndpointCaller(target)
