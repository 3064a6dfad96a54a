"""Trying things out: a draft pack on the latest traces, and a model with one call.

Their calls are recorded like any others, so replies are reused. No score is saved.
"""

import asyncio
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import NamedTuple

from spanscore.errors import PackError
from spanscore.evals.ledger import StoreLedger
from spanscore.evals.packs import Overrides, Pack, typed_pack
from spanscore.evals.pipeline import Options
from spanscore.evals.result import Result, Scored, overall
from spanscore.evals.runs.data import Data
from spanscore.evals.runs.estimate import estimate
from spanscore.evals.runs.scoring import scored_pieces
from spanscore.evals.sources import Filter
from spanscore.llm.budget import Budget, Caps
from spanscore.llm.calls import MOCK, Model, Purpose, Reply, Request
from spanscore.llm.client import Client
from spanscore.store.api import Store

TRACES = 20
CAPS = Caps(usd=1.0, unpriced_calls=200)
RUN_ID = "trial"

_MOST_ITEMS_SHOWN = 100
_LONGEST_TEXT = 300
_LONGEST_CALL_SECONDS = 20.0  # somebody is waiting for the page


class Tried(NamedTuple):
    trace_id: str | None
    input: str
    outcome: str
    results: list[Result]


class Price(NamedTuple):
    calls: int
    unpriced_calls: int
    likely_usd: float
    models: list[Model]


@dataclass
class Trial:
    traces: int
    price: Price | None = None  # set if nothing was scored, because nobody has agreed to pay
    items: int = 0
    shown: list[Tried] = field(default_factory=list)
    stages: dict[str, Counter[str]] = field(default_factory=dict)
    cost_usd: float = 0.0


def try_pack(
    store: Store, text: str, overrides: Overrides, may_pay: bool, scorer_timeout: float = 0
) -> Trial:
    pack = typed_pack(text, overrides)
    if pack.ingester or (pack.generation and not pack.has_target):
        raise PackError("This pack is for data files, not traces. Try it under Evaluate.")
    if lack := next(filter(None, (stage.lacks_model for stage in pack.stages)), None):
        raise PackError(lack)
    timeout = min(scorer_timeout, _LONGEST_CALL_SECONDS)
    data = Data(pack, store, stored_ids=_latest(store, pack), scorer_timeout=timeout)
    trial = Trial(len(data.stored_ids), stages={stage.name: Counter() for stage in pack.stages})
    with ExitStack() as opened:
        ledger, client = _client(store, opened)
        if any(stage.judge for stage in pack.stages):
            found = estimate(data, ledger)
            paid = [model for model in found.models if model.name != MOCK]
            if paid and not may_pay:
                trial.price = Price(found.calls, found.unpriced_calls, found.likely_usd, paid)
                return trial
            client.prepare(paid)
        for _, scored in scored_pieces(data, Options(run_id=RUN_ID, ask=client.ask, ledger=ledger)):
            for one in scored:
                _add(trial, one)
        trial.cost_usd = ledger.spending.cost_usd
    return trial


def try_model(store: Store, name: str, embedding: bool) -> Reply:
    """Never from the cache, since it is the key that is being tried. Raises ModelError."""
    model, messages = Model(name, timeout=30, retries=0), [{"role": "user", "content": "Say OK."}]
    request = Request(model, messages, max_tokens=None if embedding else 64, embedding=embedding)
    with ExitStack() as opened:
        _, client = _client(store, opened, only_run="no run")
        client.prepare([model])
        return asyncio.run(client.ask(request, Purpose(RUN_ID, "test call", "")))


def _client(
    store: Store, opened: ExitStack, only_run: str | None = None
) -> tuple[StoreLedger, Client]:
    budget = Budget(CAPS, name="A trial's cap", mend="Save the pack, and score history with it.")
    ledger = StoreLedger(store, lambda: budget, only_run=only_run)
    opened.callback(ledger.close)
    client = Client(ledger)
    opened.callback(client.close)
    return ledger, client


def _latest(store: Store, pack: Pack) -> list[str]:
    """Of those that the pack is meant for, so that other traffic does not crowd them out."""
    picks = Filter(pack.select.where if pack.select.level == "trace" else None).condition()
    takes_plain = pack.select.where or pack.fields.model_fields_set
    query = (
        f"SELECT trace_id FROM traces WHERE {picks} AND ($plain OR agent_span_count > 0)"
        f" ORDER BY start_time DESC, 1 LIMIT {TRACES}"
    )
    return list(store.query(query, {"plain": bool(takes_plain)})[0].to_pylist())


def _add(trial: Trial, scored: Scored) -> None:
    item, results = scored
    trial.items += 1
    for result in results:
        trial.stages[result.stage][result.outcome] += 1
    if len(trial.shown) < _MOST_ITEMS_SHOWN:
        trace = item.session.traces[-1] if item.session else item.trace
        brief = [one._replace(reason=_brief(one.reason), details=None) for one in results]
        text = _brief(str(item.input or item.id))
        trial.shown.append(Tried(trace.trace_id if trace else None, text, overall(results), brief))


def _brief(text: str) -> str:
    return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}…"
