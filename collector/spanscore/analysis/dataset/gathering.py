"""The cases of the chosen traces, and an account of each trace that gives none."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import islice

from spanscore.analysis.dataset import cases
from spanscore.analysis.dataset.choosing import Selection, Verdicts, chosen_traces, verdicts_of
from spanscore.errors import SpanscoreError
from spanscore.evals.item import Item
from spanscore.evals.wording import counted
from spanscore.store.api import Store, read_in_pieces
from spanscore.trace.trace import Trace

_SCORES_AT_ONCE = 20_000  # traces; each look-up reads all the newest scores
_IDS_SHOWN = 3


class Dataset:
    """With `expect`, it takes good traces alone, and expects what they did.

    `known` are the cases that this adds to. The account is whole once `cases` has ended.
    """

    def __init__(
        self,
        store: Store,
        selection: Selection,
        *,
        expect: bool = False,
        limit: int | None = None,
        known: Iterable[Item] = (),
    ) -> None:
        if expect and selection.failed:
            raise SpanscoreError(
                "--expect would make what went wrong the right answer, so it rules out --failed. "
                "Write the failures without it, and fill in expected_output and expected_tools."
            )
        self._store, self._expect, self._limit = store, expect, limit
        self.trace_ids = chosen_traces(store, selection)
        self.written = 0
        self.left_out: defaultdict[str, list[str]] = defaultdict(list)  # traces, by the reason
        self.doubtful: defaultdict[str, list[str]] = defaultdict(list)  # likewise, but written
        self._known_traces: set[str] = set()
        self._questions: dict[str, str] = {}  # and why another trace that asks it is left out
        for case in known:
            self._known_traces |= {case.id, str(case.metadata.get("trace_id"))}
            self._questions[cases.question_of(case)] = "The dataset has the same input already."

    def cases(self, advance: Callable[[int], None] = lambda traces: None) -> Iterator[Item]:
        def every() -> Iterator[Item]:
            for trace, verdicts in self._traces():
                advance(1)
                if case := self._case(trace, verdicts):
                    self.written += 1
                    yield case

        return islice(every(), self._limit)

    def notes(self) -> list[str]:
        def told(what: str, reason: str, ids: list[str]) -> str:
            shown = ", ".join(ids[:_IDS_SHOWN]) + (", …" if len(ids) > _IDS_SHOWN else "")
            return f"{what} {counted(len(ids), 'trace')} ({shown}): {reason}"

        notes = [told("Left out", *entry) for entry in self.left_out.items()]
        notes += [told("Check", *entry) for entry in self.doubtful.items()]
        if unread := len(self.trace_ids) - self.written - sum(map(len, self.left_out.values())):
            notes.append(f"Left out {counted(unread, 'more trace')}, past --limit.")
        return notes

    def _traces(self) -> Iterator[tuple[Trace, Verdicts]]:
        new: list[str] = []
        for trace_id in self.trace_ids:
            known = trace_id in self._known_traces
            (self.left_out["The dataset has it already."] if known else new).append(trace_id)
        for start in range(0, len(new), _SCORES_AT_ONCE):
            ids = new[start : start + _SCORES_AT_ONCE]
            verdicts = verdicts_of(self._store, ids)
            for piece in read_in_pieces(self._store, ids):
                for stored in piece:
                    yield Trace(stored.records), verdicts.get(stored.trace_id) or Verdicts()

    def _case(self, trace: Trace, verdicts: Verdicts) -> Item | None:
        case = cases.case_of(trace, verdicts)
        question = cases.question_of(case)
        if reason := (
            _why_no_input(trace)
            or (self._expect and cases.why_no_example(case, trace))
            or self._questions.get(question)
        ):
            self.left_out[reason].append(trace.trace_id)
            return None
        self._questions[question] = "Another trace that was written has the same input."
        if self._expect:
            case, gap = cases.expecting(case, trace)
            if gap:
                self.doubtful[f"Only part of what it did is expected. {gap}"].append(case.id)
            if cases.is_unscored(case):
                self.doubtful["No score says that what it did is right."].append(case.id)
        return case


def _why_no_input(trace: Trace) -> str | None:
    if not trace.steps:
        return "It has no input, and no span of an agent or a model."
    return trace.input_gap or (None if (trace.input or "").strip() else "Its input is empty.")
