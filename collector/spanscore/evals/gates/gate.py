"""A run's gate: put together before anything is spent, and applied when the scores are in."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from pydantic import ValidationError

from spanscore.errors import SpanscoreError
from spanscore.evals.gates import regression
from spanscore.evals.gates.baseline import load_baseline
from spanscore.evals.gates.breakage import first_failures
from spanscore.evals.gates.conditions import condition, try_out
from spanscore.evals.gates.corrected import corrected_minimums
from spanscore.evals.gates.limits import limits
from spanscore.evals.gates.minimums import each_item, evidence, minimums
from spanscore.evals.gates.verdict import Check
from spanscore.evals.labels import correction
from spanscore.evals.manifest import Change, Manifest, changes, insist_on_same_scoring
from spanscore.evals.outcomes import Outcomes, read_outcomes
from spanscore.evals.packs import Pack
from spanscore.evals.packs.schema import Gate
from spanscore.evals.pairing import Pairing
from spanscore.evals.repeats import MOST_LISTED
from spanscore.evals.runs.job import Job
from spanscore.evals.totals import Tally
from spanscore.evals.usage import Usage
from spanscore.store.api import Store

# Tries these items so many more times, if they can be tried again.
Rerun = Callable[[Collection[str], int], Outcomes | None]


@dataclass
class Measured:
    """A run whose scores are all in the store."""

    store: Store
    run_id: str
    tally: Tally
    usage: Usage
    manifest: Manifest

    @cached_property
    def outcomes(self) -> Outcomes:
        return read_outcomes(self.store, self.run_id)

    @cached_property
    def corrected(self) -> dict[str, dict[str, Any]]:
        return correction.of_run(self.store, self.run_id)


class RunGate:
    def __init__(self, job: Job, pack: Pack, store: Store, manifest: Manifest) -> None:
        self._baseline = None if job.baseline is None else load_baseline(store, job.baseline)
        self._lenient = job.allow_changed_scoring
        keys = pack.gate.model_dump()
        if self._baseline and self._baseline.min_pass_rate is not None:
            keys["min_pass_rate"] = self._baseline.min_pass_rate
        try:
            self._spec = Gate.model_validate(keys | dict(job.gate))
        except ValidationError as invalid:
            first = invalid.errors()[0]
            wrong = f"{first['loc'][0]} cannot be {first['input']!r}"
            raise SpanscoreError(f"The gate's {wrong}: {first['msg'].lower()}.") from None
        self._has_items = bool(self._baseline and self._baseline.outcomes)
        if not self._has_items and (lone := job.gate.keys() & {"margin", "rerun"}):
            raise SpanscoreError(
                f"--{lone.pop()} needs a --baseline with items. Write one with --save-baseline."
            )
        idle = self._spec.margin and not self._has_items
        self.warnings = ["The pack's margin gates nothing without a --baseline."] if idle else []
        for text in self._spec.sql:
            try_out(store, text)
        self.insist_on_same_scoring(manifest)

    @property
    def baseline_manifest(self) -> Manifest | None:
        return self._baseline.manifest if self._baseline else None

    def insist_on_same_scoring(self, manifest: Manifest) -> None:
        if self._baseline and not self._lenient:
            source = f"The baseline ({self._baseline.source})"
            insist_on_same_scoring(self._changes(manifest), source, "this run")

    def apply(self, run: Measured, rerun: Rerun) -> tuple[list[Check], dict[str, Any] | None]:
        """The checks, and what became of the baseline's items."""
        checks = list(self._own_checks(run))
        if not (self._baseline and self._baseline.outcomes):
            return checks, None
        pairing = Pairing(self._baseline.outcomes, run.outcomes)
        pairing = regression.with_lost_evidence(pairing, run.store, run.run_id)
        tries = self._spec.rerun
        again = rerun(pairing.broken, tries) if pairing.broken and tries else None
        flaky = dict.fromkeys(regression.flaky(pairing, again) if again else ())
        against = list(regression.against_baseline(pairing, self._spec.margin, flaky))
        found = self._changes(run.manifest)
        if not self._lenient and any(change.axis == "scoring" for change in found):
            unlike = "The baseline was scored differently, so it cannot be compared."
            against = [replace(against[0], passed=None, reason=unlike)]
        broken = {id_: stages for id_, stages in pairing.broken.items() if id_ not in flaky}
        lists = {
            "broken": list(broken),
            "fixed": list(pairing.fixed),
            "flaky": list(flaky),
            "added": pairing.added,
            "removed": pairing.removed,
        }
        return [*checks, *against], {
            "source": self._baseline.source,
            "matched": len(pairing.pairs),
            "counts": {name: len(ids) for name, ids in lists.items()},
            **{name: ids[:MOST_LISTED] for name, ids in lists.items()},
            "broken": first_failures(run.store, run.run_id, broken),
            "changes": list(map(str, found)),
        }

    def _own_checks(self, run: Measured) -> Iterator[Check]:
        spec = self._spec
        yield from minimums(spec, run.tally)
        if spec.min_item_pass_rate is not None:
            yield each_item(spec.min_item_pass_rate, run.outcomes)
        yield from corrected_minimums(spec, run.corrected)
        yield from limits(spec, run.usage)
        yield from (condition(run.store, run.run_id, text) for text in spec.sql)
        of_the_run = {spec.min_pass_rate, spec.min_mean, spec.min_item_pass_rate} != {None}
        covered = run.tally.stages() if of_the_run or self._has_items else spec.stages
        yield from evidence(run.tally, covered)

    def _changes(self, manifest: Manifest) -> list[Change]:
        return changes(self.baseline_manifest, manifest)
