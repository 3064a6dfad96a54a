"""What a run's calls to its target have cost, and the answers that a resumed run already has."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import NamedTuple

from spanscore.evals.digests import digest
from spanscore.evals.item import Item
from spanscore.evals.ledger import TARGET
from spanscore.evals.packs.target import Target
from spanscore.evals.pipeline import Options
from spanscore.evals.targets.calls import Call
from spanscore.llm import calls as llm
from spanscore.store import results
from spanscore.store.api import Store
from spanscore.trace.trace import Trace

_SILENT = "no answer"  # as the reason that a call finished


class Answered(NamedTuple):
    answer: str | None
    duration_ms: float
    trace: Trace | None
    error: str | None = None
    lack: str | None = None  # why there is no trace to score, with the mend


class Account:
    """A call's cost is known only from its spans, so the dearest so far stands for the next."""

    def __init__(self, target: Target, options: Options, store: Store | None) -> None:
        self._target, self._store = target, store
        self._ledger, self._run_id = options.ledger, options.run_id
        self._wave = options.concurrency  # how many calls may be made before any cost is known
        self._dearest: float | None = None
        self._unsettled = 0
        self._queue, self._settled = asyncio.Lock(), asyncio.Event()
        self._earlier = self._read_earlier()

    @asynccontextmanager
    async def admitted(self) -> AsyncIterator[None]:
        """Waits while calls that are under way may use up the rest. Raises Capped."""
        async with self._queue:
            while not self._has_room():
                self._settled.clear()
                await self._settled.wait()
            self._unsettled += 1
        try:
            yield
        finally:
            self._unsettled -= 1
            self._settled.set()

    def insist_on_room(self) -> None:
        if self._ledger:
            self._ledger.budget.insist_on_room()

    def settle(self, call: Call, answered: Answered) -> None:
        answer, duration_ms, trace, error, lack = answered
        cost = trace.cost_usd if trace else None
        if not error:
            self._dearest = max(self._dearest or 0.0, cost or 0.0)
        if not self._ledger:
            return
        tokens = (trace.input_tokens, trace.output_tokens) if trace else (None, None)
        item, trace_id = call.item, trace.trace_id if trace else None
        ending = _SILENT if answer is None else None
        record = llm.Call(
            purpose=llm.Purpose(self._run_id, TARGET, item.id, trace_id, None, item.repeat),
            key=self._key(item, call.prompt),
            model=TARGET,
            endpoint="",
            messages=[{"role": "user", "content": item.input or ""}],
            settings={},
            reply=None if error else llm.Reply(answer or "", None, ending, *tokens),
            error=error or lack,
            cached=False,
            cost_usd=cost,
            started_ns=call.started_ns,
            latency_ms=duration_ms,
        )
        self._ledger.charge(record)

    def earlier(self, item: Item, prompt: str | None) -> Answered | None:
        """What this very run was answered before it was cut short."""
        if not (self._store and self._earlier):
            return None
        if not (found := self._earlier.get(self._key(item, prompt))):
            return None
        answer, duration_ms, trace_id, lack = found
        if lack or not trace_id:
            return Answered(answer, duration_ms, None, lack=lack)
        records = self._store.read_some([trace_id])[0].records
        return Answered(answer, duration_ms, Trace(records)) if records.spans else None

    def _has_room(self) -> bool:
        if not self._ledger:
            return True
        self.insist_on_room()
        budget = self._ledger.budget
        if self._dearest is None:
            return self._unsettled < self._wave
        return budget.spent_usd + self._unsettled * self._dearest < budget.caps.usd

    def _key(self, item: Item, prompt: str | None) -> str:
        asked = [item.id, item.repeat, item.input, str(item.metadata), prompt]
        return digest([self._run_id, self._target.facts, asked])

    def _read_earlier(self) -> dict[str, tuple[str | None, float, str | None, str | None]]:
        if not self._store:
            return {}
        table = self._store.query(
            "SELECT cache_key, if(finish_reason IS NULL, reply, NULL), latency_ms, trace_id, error"
            " FROM eval_calls WHERE run_id = $run AND model = $model AND reply IS NOT NULL"
            " ORDER BY time",
            {"run": self._run_id, "model": TARGET},
        )
        return {key: tuple(rest) for key, *rest in results.rows(table)}
