"""What a run would ask of models, found by going through it with made-up replies."""

import asyncio
from dataclasses import dataclass, field, replace

from spanscore.evals.generation import STAGE as GENERATION
from spanscore.evals.ledger import StoreLedger
from spanscore.evals.pipeline import Options
from spanscore.evals.runs.data import Data
from spanscore.evals.runs.scoring import LIKELY_OUTPUT_BYTES, scored_pieces
from spanscore.llm import budget
from spanscore.llm.calls import MOCK, Model, Purpose, Reply, Request
from spanscore.llm.mock import scripted
from spanscore.llm.routes import route_of


@dataclass
class Estimate:
    """It takes every judge to pass, and so leaves out stages that run only after a failure."""

    items: int = 0
    calls: int = 0  # that are not in the cache
    cached_calls: int = 0
    unpriced_calls: int = 0
    target_calls: int = 0  # to a code target, whose cost is not known beforehand
    input_tokens: int = 0
    likely_usd: float = 0.0
    at_most_usd: float = 0.0
    models: dict[Model, None] = field(default_factory=dict)  # that are to be called
    first: tuple[Purpose, Request] | None = None

    def add(self, request: Request) -> None:
        """A call that the cache does not have."""
        one = budget.estimate(request)
        self.calls += 1
        self.models[request.model] = None
        self.input_tokens += one.input_tokens
        self.unpriced_calls += one.likely_usd is None and request.model.name != MOCK
        self.likely_usd += one.likely_usd or 0
        self.at_most_usd += one.at_most_usd or 0


def estimate(data: Data, ledger: StoreLedger) -> Estimate:
    found = Estimate(target_calls=data.target_calls if data.pack.target else 0)
    seen: set[str] = set()
    firsts: dict[str, tuple[Purpose, Request]] = {}

    async def ask(request: Request, purpose: Purpose) -> Reply:
        if len(request.messages) > 2 and _is_second_try(request, seen):
            return scripted(request)
        if found.first is None:
            firsts.setdefault(purpose.item_id, (purpose, request))
        cached = request.key in seen or ledger.has(request.key, route_of(request.model).endpoint)
        seen.add(request.key)
        if cached:
            found.cached_calls += 1
        else:
            found.add(request)
        reply = scripted(request)
        if purpose.stage != GENERATION:
            return reply
        # The judges will see what was generated before, or else something of a likely length.
        if cached and (stored := await asyncio.to_thread(ledger.lookup, request.key, None)):
            return stored
        real = request.model.name != MOCK and not request.schema
        return reply._replace(text=reply.text.ljust(LIKELY_OUTPUT_BYTES, ".")) if real else reply

    only = data.pack.with_needs(stage.name for stage in data.pack.stages if stage.judge)
    for _, scored in scored_pieces(data, Options(only=only, ask=ask, rehearsal=True)):
        found.items += len(scored)
        asked = (firsts[one.item.id] for one in scored if one.item.id in firsts)
        found.first = found.first or next(asked, None)
    found.first = found.first or next(iter(firsts.values()), None)
    return found


def _is_second_try(request: Request, seen: set[str]) -> bool:
    """A made-up reply may not be of the form that a scorer wants, where a real one would."""
    return replace(request, messages=request.messages[:-2]).key in seen
