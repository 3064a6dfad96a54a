"""The files that a run's results go to."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from spanscore.store.location import Location

if TYPE_CHECKING:
    from spanscore.evals.packs.schema import Reporting
    from spanscore.store.api import Store


class Destinations(NamedTuple):
    exports: Sequence[Path] = ()
    reports: Sequence[Path] = ()
    junit: Path | None = None
    summary: Path | None = None
    baseline: Path | None = None
    reporting: "Reporting | None" = None

    def check(self, inputs: Sequence[Location]) -> None:
        """Raise now what writing would raise after a long run."""
        from spanscore.analysis.reports.outputs import check_run_reports
        from spanscore.analysis.results import check_exports
        from spanscore.evals.gates.baseline import check_saveable

        check_exports(self.exports, inputs)
        check_run_reports(
            files=self.reports,
            junit=self.junit,
            summary=self.summary,
            reporting=self.reporting,
            inputs=inputs,
            also_written=[*self.exports, *filter(None, [self.baseline])],
        )
        if self.baseline:
            check_saveable(self.baseline)

    def write(self, store: "Store", run_id: str) -> list[str]:
        """Returns what to tell the user."""
        from spanscore.analysis.reports.outputs import write_run_reports
        from spanscore.analysis.results import export_run
        from spanscore.evals.gates.baseline import save_baseline

        for path in self.exports:
            export_run(store, run_id, path)
        notes = [save_baseline(store, run_id, self.baseline)] if self.baseline else []
        return notes + write_run_reports(
            store,
            run_id,
            files=self.reports,
            junit=self.junit,
            summary=self.summary,
            reporting=self.reporting,
        )
