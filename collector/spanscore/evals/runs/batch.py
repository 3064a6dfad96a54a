"""A run under way: its scores are counted, and saved, as they are made."""

import time
from collections import Counter
from typing import Any

from spanscore.evals import lake_merritt, reextraction, rows
from spanscore.evals.gates.gate import Measured
from spanscore.evals.gates.verdict import Check, decide
from spanscore.evals.generation import stage_names
from spanscore.evals.packs import Pack
from spanscore.evals.packs.pack import Configured
from spanscore.evals.provenance import Provenance
from spanscore.evals.references import ID_KEY
from spanscore.evals.repeats import summarise
from spanscore.evals.result import Scored, as_json
from spanscore.evals.run import Run
from spanscore.evals.runs.data import Piece
from spanscore.evals.totals import Tally
from spanscore.evals.usage import Usage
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
        self._tally, self._usage = Tally(stage_names(pack), repeated=repeats > 1), Usage()
        self._mask = lake_merritt.masker()
        self._kept: list[Scored] = []  # for the aggregators
        self._joined: Counter[str | None] = Counter()  # items, by the id of their reference
        self._gaps: Counter[str] = Counter()
        # A run that is resumed starts afresh, but for its cache.
        store.save(Changes(runs=[row], cleared_runs=[row.run_id]))

    def record(self, piece: Piece, scored: list[Scored]) -> list[Scored]:
        """Returns them as they may be shown."""
        self._provenance.given(item for item, _ in piece.selected)
        self._provenance.answered(item for item, _ in scored)
        for one in scored:
            item = one.item
            self._tally.add(item.id, one.results)
            self._usage.add(one)
            if self._pack.references and not item.repeat:
                self._joined[item.metadata.get(ID_KEY)] += 1
            if item.trace and (gap := item.trace.content_gap):
                self._gaps[gap] += 1
        if self._pack.aggregators:
            self._kept += scored
        if self._mask:
            scored = list(map(self._mask, scored))
        changes = piece.changes
        for item, results in scored:
            changes.items.append(rows.item_row(self._row.run_id, item))
            changes.scores += rows.score_rows(self._row.run_id, self._pack, item, results)
        self._store.save(changes)
        reextraction.receive_scores(self._store, changes.adopt)
        return scored

    def measured(self) -> Measured:
        manifest = self._provenance.manifest()
        return Measured(self._store, self._row.run_id, self._tally, self._usage, manifest)

    def result(self, measured: Measured, checks: list[Check]) -> Run:
        aggregates = {one.plugin.name: self._aggregate(one) for one in self._pack.aggregators}
        faults = [f"{k}: {v['error']}" for k, v in aggregates.items() if v.keys() == {"error"}]
        return Run(
            run_id=self._row.run_id,
            pack=self._pack.name,
            pack_version=self._pack.version,
            totals=self._tally.items(),
            stages=self._tally.stages(),
            corrected=measured.corrected,
            aggregates=aggregates,
            gate=decide(self._tally, checks, faults),
            usage=self._usage.to_dict(),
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
        warnings = commonest(self._gaps, "item")
        if references := self._pack.references:
            if unjoined := self._joined[None]:
                warnings.append(f"{references.file} has no row for {counted(unjoined, 'item')}.")
            if unused := [name for id_, name in references.names.items() if not self._joined[id_]]:
                rows = counted(len(unused), "row")
                example = "" if in_force(self._store) else f", such as {unused[0]!r}"
                warnings.append(f"{references.file}: no item for {rows}{example}.")
        return warnings
