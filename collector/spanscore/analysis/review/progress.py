"""Who has labelled or skipped which of a queue's items."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from spanscore.analysis.review.queue import Drawn, Queue
from spanscore.store import results
from spanscore.store.api import Store
from spanscore.store.saved import Shelf


@dataclass(frozen=True)
class Skip:
    run_id: str  # so that it goes when the run does
    subject: str
    rater: str


def skips(store: Store, queue: str) -> Shelf[Skip]:
    return Shelf(store, f"review skips of {queue}", Skip)


class Progress:
    def __init__(self, store: Store, queue: Queue) -> None:
        self._queue = queue
        self.labelled: defaultdict[str, set[str]] = defaultdict(set)  # the raters, by subject
        self.skipped: defaultdict[str, set[str]] = defaultdict(set)
        query = "SELECT DISTINCT subject, rater FROM labels WHERE queue = $name"
        for subject, rater in results.rows(store.query(query, {"name": queue.name})):
            self.labelled[subject].add(rater)
        for skip in skips(store, queue.name).all().values():
            self.skipped[skip.subject].add(skip.rater)

    @property
    def wanted(self) -> int:
        return len(self._queue.items) * self._queue.overlap

    @property
    def done(self) -> int:
        return self.wanted - sum(map(self.places_left, self._queue.items))

    @property
    def passed_over(self) -> int:
        """The items that someone skipped and no one labelled."""
        return len(self.skipped.keys() - self.labelled.keys())

    def places_left(self, item: Drawn) -> int:
        return max(0, self._queue.overlap - len(self.labelled.get(item.about.subject, ())))

    def has_seen(self, rater: str, subject: str) -> bool:
        return any(rater in raters.get(subject, ()) for raters in (self.labelled, self.skipped))

    def open_to(self, rater: str) -> list[Drawn]:
        return [
            item
            for item in self._queue.items
            if self.places_left(item) and not self.has_seen(rater, item.about.subject)
        ]

    def by_rater(self) -> dict[str, tuple[int, int]]:
        """How many items each has labelled, and how many skipped."""
        labelled, skipped = (
            Counter(rater for raters in by_subject.values() for rater in raters)
            for by_subject in (self.labelled, self.skipped)
        )
        return {
            name: (labelled[name], skipped[name]) for name, _ in (labelled + skipped).most_common()
        }
