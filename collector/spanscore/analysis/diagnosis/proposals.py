"""Asking a model what to test next. What it proposes is checked, and never applied."""

import re
from collections.abc import Sequence
from contextlib import closing
from typing import Annotated, Literal, NamedTuple

from pydantic import BaseModel, BeforeValidator, ValidationError

from spanscore.analysis.diagnosis import prompts
from spanscore.analysis.diagnosis.examining import Diagnosis
from spanscore.analysis.diagnosis.vetting import vetted
from spanscore.evals import lake_merritt
from spanscore.evals.concurrency import Waiter
from spanscore.evals.judge import Judge
from spanscore.evals.ledger import StoreLedger
from spanscore.evals.packs.schema import ModelSpec
from spanscore.evals.runs.estimate import Estimate
from spanscore.evals.runs.naming import new_run_id
from spanscore.llm import budget
from spanscore.llm.calls import Purpose, Request
from spanscore.llm.client import Client
from spanscore.llm.environment import load_env
from spanscore.llm.routes import route_of
from spanscore.store.api import Store, among, as_list
from spanscore.trace.values import text

_MOST_CALLS = 10  # with no known price: two asks, each with its retries
_MAX_TOKENS = 4000
_Lower = BeforeValidator(lambda word: str(word).strip().lower())


class _Proposed(BaseModel):
    kind: Annotated[Literal["stage", "case"], _Lower]
    title: str
    rationale: str = ""
    confidence: Annotated[Literal["high", "medium", "low"], _Lower] = "low"
    causes: list[int] = []
    definition: Annotated[str, BeforeValidator(text)]


class _Reply(BaseModel):
    proposals: list[_Proposed]


class Proposal(NamedTuple):
    kind: str
    title: str
    rationale: str
    confidence: str
    run_ids: list[str]  # those that have the causes which it answers
    definition: str  # a stage in YAML, or a case as a line of JSON
    problem: str | None  # why it cannot be used as it stands


class Proposer:
    def __init__(self, store: Store, diagnosis: Diagnosis, model: str, *, max_cost: float) -> None:
        load_env()
        self._store, self._diagnosis = store, diagnosis
        self._spec = ModelSpec(model=[model], temperature=0, max_tokens=_MAX_TOKENS)
        self._caps = budget.Caps(max_cost, _MOST_CALLS)
        # Under an id of their own, so that the calls count in no run's cost.
        self._purpose = Purpose(f"diagnose-{new_run_id()}", "proposals", diagnosis.run_ids[-1])
        self._stages = store.query(
            f"SELECT DISTINCT stage FROM scores WHERE run_id IN {among('runs')} ORDER BY stage",
            {"runs": as_list(diagnosis.run_ids)},
        )[0].to_pylist()
        self._system, self._prompt = prompts.prompts_for(diagnosis, self._stages)

    def estimate(self) -> Estimate:
        spec = self._spec
        messages = [
            {"role": "system", "content": self._system},
            {"role": "user", "content": self._prompt},
        ]
        model = spec.named(spec.model[0])
        request = Request(model, messages, spec.temperature, spec.max_tokens, schema=prompts.SCHEMA)
        found = Estimate(first=(self._purpose, request))
        with closing(self._ledger()) as ledger:
            if ledger.has(request.key, route_of(model).endpoint):
                found.cached_calls = 1
            else:
                found.add(request)
        return found

    def propose(self) -> list[Proposal]:
        """Those that can be used come first, and of them those seen in most runs."""
        with closing(self._ledger()) as ledger, closing(Client(ledger)) as client:
            asked = Judge(client.ask, self._spec, self._purpose).ask(
                self._prompt, system=self._system, schema=prompts.SCHEMA, read=_read
            )
            proposed = Waiter().wait(asked)
        found = [self._checked(one) for one in proposed]
        found.sort(key=lambda one: (one.problem is not None, -len(one.run_ids)))
        return found[: prompts.MOST_PROPOSALS]

    def _checked(self, one: _Proposed) -> Proposal:
        causes = enumerate(prompts.shown_causes(self._diagnosis), 1)
        run_ids = sorted({id_ for n, cause in causes if n in one.causes for id_ in cause.run_ids})
        recurs = len(run_ids) >= min(2, len(self._diagnosis.run_ids))
        confidence = one.confidence if recurs else "low"
        checked = vetted(one.kind, one.definition, self._stages)
        return Proposal(one.kind, one.title, one.rationale, confidence, run_ids, *checked)

    def _ledger(self) -> StoreLedger:
        cap = budget.Budget(self._caps, name="The cap", mend="Raise --max-cost.")
        return StoreLedger(self._store, lambda: cap, private=lake_merritt.masker() is not None)


def _read(reply: str) -> Sequence[_Proposed]:
    found = re.search(r"\{.*\}", reply, re.DOTALL)  # it may stand in a fence, or after some prose
    try:
        return _Reply.model_validate_json(found[0] if found else reply).proposals
    except ValidationError as invalid:
        first = invalid.errors()[0]
        raise ValueError(" ".join([*map(str, first["loc"]), first["msg"]])) from None
