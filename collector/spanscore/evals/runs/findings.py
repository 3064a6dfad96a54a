"""What a run makes of its scored pieces: rows to save, and figures that add up."""

from collections import Counter
from collections.abc import Sequence

from spanscore.evals import rows
from spanscore.evals.generation import stage_names
from spanscore.evals.packs import Pack
from spanscore.evals.provenance import Seen
from spanscore.evals.references import ID_KEY
from spanscore.evals.result import Scored
from spanscore.evals.totals import Tally
from spanscore.evals.usage import Usage
from spanscore.store.api import Changes


class Findings:
    """They hold no item, and so are light to send to another process."""

    def __init__(self, pack: Pack, *, repeated: bool = False) -> None:
        self.tally = Tally(stage_names(pack), repeated=repeated)
        self.usage, self.seen = Usage(), Seen()
        self.joined: Counter[str | None] = Counter()  # items, by the id of their reference
        self.gaps: Counter[str] = Counter()

    def add(self, pack: Pack, selected: Sequence[Scored], scored: Sequence[Scored]) -> None:
        self.seen.given(pack, (item for item, _ in selected))
        self.seen.answered(item for item, _ in scored)
        for one in scored:
            item = one.item
            self.tally.add(item.id, one.results)
            self.usage.add(one)
            if pack.references and not item.repeat:
                self.joined[item.metadata.get(ID_KEY)] += 1
            if item.trace and (gap := item.trace.content_gap):
                self.gaps[gap] += 1

    def merge(self, other: "Findings") -> None:
        self.tally.merge(other.tally)
        self.usage.merge(other.usage)
        self.seen.merge(other.seen)
        self.joined.update(other.joined)
        self.gaps.update(other.gaps)


def add_rows(changes: Changes, run_id: str, pack: Pack, shown: Sequence[Scored]) -> None:
    for item, results in shown:
        changes.items.append(rows.item_row(run_id, item))
        changes.scores += rows.score_rows(run_id, pack, item, results)
