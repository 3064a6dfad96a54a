"""Links spans into a forest, whatever their parent ids claim. Nothing here recurses."""

from collections.abc import Iterable, Iterator
from operator import attrgetter

from spanscore.trace.content import Content
from spanscore.trace.dialects.withheld import LAST_FINISH_REASON
from spanscore.trace.lazy import lazy
from spanscore.trace.queries import Spans
from spanscore.trace.span import Span

PARENT_IS_REMOTE = 0x300  # OTLP's span flags: that it is known, and that it is so


class Tree:
    def __init__(self, spans: Iterable[Span]) -> None:
        by_start = sorted(spans, key=lambda span: (span.start_ns, span.start_ns and span.span_id))
        self.by_id = {span.span_id: span for span in by_start}
        for span in by_start:
            span.parent = self.by_id.get(span.parent_span_id or "")
        if self._link(by_start) < len(by_start):
            _break_cycles(by_start)
            for span in by_start:
                span.children.clear()
            self._link(by_start)
        # Spans with no times have only the order in which they were written.
        parents_first = self.outermost_first if by_start[0].start_ns else depth_first(self.tops)
        self.spans = Spans(sorted(parents_first, key=attrgetter("start_ns")))
        self.root = min(self.tops, key=self._claim_to_be_root)
        self.length_limits = self._length_limits()
        self._enclosing: dict[frozenset[str], dict[Span, Span]] = {}
        for span in by_start:
            span._all, span._length_limits = self.spans, self.length_limits

    def _link(self, spans: list[Span]) -> int:
        """Give parents their children, and count the spans that can be reached from a top."""
        self.tops: list[Span] = []
        for span in spans:
            (span.parent.children if span.parent else self.tops).append(span)
        self.outermost_first = list(self.tops)
        for span in self.outermost_first:  # which grows as it is read
            self.outermost_first += span.children
        return len(self.outermost_first)

    def _length_limits(self) -> set[int]:
        """Where the sender broke JSON off. What a model left unclosed is its own doing."""
        contents = [span._content for span in self.spans if span.kind or span is self.root]
        if not any(map(Content.cut_lengths, contents)):
            return set()
        left_open = {written for content in contents for written in content.own_unclosed_json()}
        for content in contents:
            content.left_open = left_open
        return {length for content in contents for length in content.cut_lengths()}

    def _claim_to_be_root(self, span: Span) -> tuple[bool, bool, int]:
        in_cycle = span.parent_span_id in self.by_id
        return bool(span.parent_span_id), in_cycle, _longest_first(span)

    @property
    def complete(self) -> bool:
        remote = self.root._record.flags & PARENT_IS_REMOTE == PARENT_IS_REMOTE
        parent_id = self.root.parent_span_id
        return not parent_id or (remote and parent_id not in self.by_id)

    @lazy
    def may_list_tools(self) -> bool:
        """A quick test that spares most traces a search of each request for definitions."""
        return any(s._content.may_list_tools() for s in self.spans if s.kind in ("LLM", "AGENT"))

    @lazy
    def has_finish_reasons_in_state(self) -> bool:
        sent = (span._record.attributes or "" for span in self.spans)
        return any("response_metadata" in one or LAST_FINISH_REASON in one for one in sent)

    def enclosing(self, kinds: frozenset[str]) -> dict[Span, Span]:
        """The nearest ancestor of one of these kinds, for each span that has one."""
        if kinds in self._enclosing:
            return self._enclosing[kinds]
        nearest = self._enclosing[kinds] = {}
        for span in self.outermost_first:
            if span.children and (found := span if span.kind in kinds else nearest.get(span)):
                nearest.update(dict.fromkeys(span.children, found))
        return nearest


def lineage(span: Span | None) -> Iterator[Span]:
    """A span and its ancestors, from the inside out."""
    while span:
        yield span
        span = span.parent


def depth_first(tops: Iterable[Span]) -> list[Span]:
    """Each span, followed by all those below it."""
    walk: list[Span] = []
    waiting = list(tops)[::-1]
    while waiting:
        walk.append(waiting.pop())
        waiting += reversed(walk[-1].children)
    return walk


def _longest_first(span: Span) -> int:
    return span.start_ns - span.end_ns if span.start_ns else 0


def _break_cycles(spans: list[Span]) -> None:
    """Make the longest span of each cycle its top."""
    seen: set[Span] = set()
    for start in spans:
        path: list[Span] = []
        span: Span | None = start
        while span and span not in seen:
            seen.add(span)
            path.append(span)
            span = span.parent
        if span and span in path:
            min(path[path.index(span) :], key=_longest_first).parent = None
