"""What a run scores, a piece at a time. It can be gone through twice, to estimate the cost."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from spanscore.evals import reextraction, rows, scoring, sessions
from spanscore.evals.generation import is_row
from spanscore.evals.item import Item
from spanscore.evals.pace import Cut
from spanscore.evals.packs import Pack
from spanscore.evals.result import Scored
from spanscore.evals.sessions import Gathered
from spanscore.evals.sources import Filter, in_pieces
from spanscore.store.api import Changes, Store, StoredTrace, read_in_pieces
from spanscore.trace.records import Batch
from spanscore.trace.trace import Trace

_NOT_ANSWERED = (
    "The target answers only the rows of a dataset, so traces were scored as they stand."
)


Read = Sequence[StoredTrace | Gathered]  # all of one kind


class Piece(NamedTuple):
    selected: list[Scored]
    changes: Changes  # to be saved with its scores
    size: int  # in the traces or items that it was made from


@dataclass
class Data:
    """Traces that are given are scored as they stand. The store takes those that it lacks."""

    pack: Pack
    store: Store | None = None
    wanted: Filter = field(default_factory=Filter)
    stored_ids: Sequence[str] = ()
    read_traces: Callable[[], Iterable[Batch]] | None = None  # one batch for each trace
    items: Sequence[Item] = ()
    repeats: range = range(1)  # the numbers of the tries at each of `items`
    adopts: bool = True  # not where text is to be hidden, since spans hold all of it
    scorer_timeout: float = 0  # as in a Job

    @property
    def size(self) -> int | None:
        return (
            None if self.read_traces else len(self.stored_ids) + len(self.items) * len(self.repeats)
        )

    @property
    def target_calls(self) -> int:
        """How many times the pack's target is to answer, whatever its kind."""
        rows = sum(map(is_row, self.items)) if self.pack.has_target else 0
        return rows * len(self.repeats)

    @property
    def warnings(self) -> list[str]:
        has_traces = self.read_traces or self.stored_ids or not all(map(is_row, self.items))
        return [_NOT_ANSWERED] if self.pack.has_target and has_traces else []

    def pieces(self, cut: Cut) -> Iterator[Piece]:
        given = in_pieces(self.read_traces()) if self.read_traces else ()
        traces = (list(map(Trace, piece)) for piece in given)
        if self.store and self.stored_ids:
            for read in read_stored(self.pack, self.store, self.stored_keys()):
                yield from (piece_of(self.pack, part) for part in cut(read))
        if self.pack.select.level == "session":
            for read in in_pieces(self._given_sessions(traces)):
                yield from (piece_of(self.pack, part) for part in cut(read))
        else:
            for piece in traces:
                for part in cut(self.wanted.among(piece)):
                    selected = scoring.select_traces(self.pack, part)
                    yield Piece(selected, self._adoption(part), len(part))
        yield from self._items(cut)

    def stored_keys(self) -> Sequence[str]:
        """The ids of the stored traces, or of their sessions if the pack scores those."""
        if self.store and self.pack.select.level == "session":
            return sessions.stored_keys(self.store, self.stored_ids)
        return self.stored_ids

    def adoption_for(self, items: Iterable[Item]) -> Changes:
        traces = {item.trace.trace_id: item.trace for item in items if item.trace}
        return self._adoption(list(traces.values()))

    def _items(self, cut: Cut) -> Iterator[Piece]:
        join = self.pack.references.join if self.pack.references else lambda item: item
        tries = [replace(one, repeat=n) if n else one for n in self.repeats for one in self.items]
        for items in cut(tries):
            selected = [Scored(join(item), []) for item in items]
            yield Piece(selected, self.adoption_for(items), len(items))

    def _given_sessions(self, pieces: Iterable[list[Trace]]) -> Iterator[Gathered]:
        keys: set[str] = set()

        def traces() -> Iterator[Trace]:
            for piece in pieces:
                keys.update(t.session_id or t.trace_id for t in self.wanted.among(piece))
                if self.store:
                    self.store.save(adoption := self._adoption(piece))
                    reextraction.receive_scores(self.store, adoption.adopt)
                yield from piece

        return (session for session in sessions.gathered(traces()) if session.key in keys)

    def _adoption(self, traces: Sequence[Trace]) -> Changes:
        if not (self.store and self.adopts):
            return Changes()
        changes = rows.extraction(traces)
        changes.adopt = Batch.joined(trace._records for trace in traces)
        return changes


def read_stored(pack: Pack, store: Store, keys: Sequence[str]) -> Iterator[Read]:
    if pack.select.level == "session":
        return in_pieces(sessions.read_stored(store, keys))
    return ([one for one in piece if one.records.spans] for piece in read_in_pieces(store, keys))


def piece_of(pack: Pack, read: Read) -> Piece:
    if gathered := [one for one in read if isinstance(one, Gathered)]:
        size = sum(len(session.records.by_trace()) for session in gathered)
        return Piece(scoring.select_sessions(pack, gathered), Changes(), size)
    selected = scoring.select_traces(pack, [Trace(one.records) for one in read])
    revisions = {one.trace_id: one.revision for one in read if isinstance(one, StoredTrace)}
    return Piece(selected, Changes(revisions=revisions), len(read))
