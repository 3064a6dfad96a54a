"""A run under way: its scores are counted, and saved, as they are made."""

import time
from typing import Any

from spanscore.evals import lake_merritt, reextraction, rows
from spanscore.evals.gates.gate import Measured
from spanscore.evals.gates.verdict import Check, decide
from spanscore.evals.packs import Pack
from spanscore.evals.packs.pack import Configured
from spanscore.evals.provenance import Provenance
from spanscore.evals.repeats import summarise
from spanscore.evals.result import Scored, as_json
from spanscore.evals.run import Run
from spanscore.evals.runs.data import Piece
from spanscore.evals.runs.findings import Findings, add_rows
from spanscore.evals.wording import commonest, counted, describe
from spanscore.store.api import Changes, Store
from spanscore.store.privacy import in_force
from spanscore.store.rows import RunRow


class BatchRun:
    def __init__(
        self, pack: Pack, store: Store, row: RunRow, provenance: Provenance, repeats: int
    ) -> None:
        self._pack, self._store, self._row = pack, store, row
        self._provenance, self._repeats = provenance, repeats
        self._findings = Findings(pack, repeated=repeats > 1)
        self._mask = lake_merritt.masker()
        self._kept: list[Scored] = []  # for the aggregators
        # A run that is resumed starts afresh, but for its cache.
        store.save(Changes(runs=[row], cleared_runs=[row.run_id]))

    def record(self, piece: Piece, scored: list[Scored]) -> list[Scored]:
        """Returns them as they may be shown."""
        self._findings.add(self._pack, piece.selected, scored)
        if self._pack.aggregators:
            self._kept += scored
        shown = list(map(self._mask, scored)) if self._mask else scored
        add_rows(piece.changes, self._row.run_id, self._pack, shown)
        self._store.save(piece.changes)
        reextraction.receive_scores(self._store, piece.changes.adopt)
        return shown

    def take_in(self, changes: Changes, findings: Findings, kept: list[Scored]) -> None:
        """What other processes have made of their pieces."""
        self._findings.merge(findings)
        self._kept += kept
        if changes.items:
            self._store.save(changes)

    def measured(self) -> Measured:
        found = self._findings
        manifest = self._provenance.manifest(found.seen)
        return Measured(self._store, self._row.run_id, found.tally, found.usage, manifest)

    def result(self, measured: Measured, checks: list[Check]) -> Run:
        aggregates = {one.plugin.name: self._aggregate(one) for one in self._pack.aggregators}
        faults = [f"{k}: {v['error']}" for k, v in aggregates.items() if v.keys() == {"error"}]
        tally = self._findings.tally
        return Run(
            run_id=self._row.run_id,
            pack=self._pack.name,
            pack_version=self._pack.version,
            totals=tally.items(),
            stages=tally.stages(),
            corrected=measured.corrected,
            aggregates=aggregates,
            gate=decide(tally, checks, faults),
            usage=self._findings.usage.to_dict(),
            repeats=summarise(measured.outcomes, self._repeats) if self._repeats > 1 else None,
            warnings=self._warnings(),
            manifest=measured.manifest.model_dump(),
        )

    def finish(self, run: Run) -> None:
        summary, manifest = rows.json_text(run.to_dict()), rows.json_text(run.manifest)
        row = self._row._replace(finished_ns=time.time_ns(), summary=summary, manifest=manifest)
        self._store.save(Changes(runs=[row]))

    def _aggregate(self, aggregator: Configured) -> dict[str, Any]:
        try:
            return as_json(aggregator.plugin.function(self._kept, **aggregator.arguments))
        except Exception as error:
            # Its words may quote an item, and the gate's reasons repeat them.
            return {"error": type(error).__name__ if in_force(self._store) else describe(error)}

    def _warnings(self) -> list[str]:
        warnings, joined = commonest(self._findings.gaps, "item"), self._findings.joined
        if references := self._pack.references:
            if unjoined := joined[None]:
                warnings.append(f"{references.file} has no row for {counted(unjoined, 'item')}.")
            if unused := [name for id_, name in references.names.items() if not joined[id_]]:
                rows = counted(len(unused), "row")
                example = "" if in_force(self._store) else f", such as {unused[0]!r}"
                warnings.append(f"{references.file}: no item for {rows}{example}.")
        return warnings
