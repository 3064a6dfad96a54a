"""A run's summary for a pull request."""

from itertools import chain

from spanscore.analysis.reports.blocks import Text
from spanscore.analysis.reports.brief import in_brief
from spanscore.analysis.reports.markdown import blocks_as_markdown, escaped
from spanscore.analysis.reports.run.editions import pull_request_report
from spanscore.analysis.reports.text import one_line
from spanscore.store.api import Store

MOST_BYTES = 60_000  # GitHub refuses a comment of over 65,536 characters

_CUT = Text("The rest is left out, to fit in a comment.")


def as_summary(store: Store, run_id: str) -> str:
    report = pull_request_report(store, run_id)
    title = f"## {escaped(one_line(report.title, 200))}\n\n{escaped(report.subtitle)}"

    def summary(rows: int, blocks: int | None = None) -> str:
        shown = list(in_brief(report.blocks, rows))
        if blocks is not None:
            shown = [*shown[:blocks], _CUT]
        return f"{title}\n\n{blocks_as_markdown(shown, level=3)}\n"

    fewer_blocks = (summary(3, blocks) for blocks in reversed(range(len(report.blocks))))
    attempts = chain(map(summary, (20, 10, 3)), fewer_blocks)
    return next(text for text in attempts if len(text.encode()) <= MOST_BYTES)
