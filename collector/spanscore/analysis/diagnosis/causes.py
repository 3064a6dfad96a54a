"""Failures and errors, grouped by what went wrong."""

import heapq
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, partial
from typing import Any, Literal, NamedTuple

from spanscore.analysis.diagnosis.reasons import LONGEST, alike, in_common, shape_of
from spanscore.store import results
from spanscore.store.api import Store, among, as_list

Basis = Literal["reason", "label", "criterion", "span", "similarity", "other"]

_EXAMPLES = 3
_MOST_OF_A_STAGE = 50
_LIKE_A_SCORERS = 0.8  # whose reasons come from one template
_LIKE_A_JUDGES = 0.45  # who says the same in other words
_TIMEOUT = 600
_OF_RUNS = f"run_id IN {among('runs')}"

_PROBLEMS = f"""
    WITH problems AS (FROM scores WHERE {_OF_RUNS} AND outcome IN ('failed', 'error')),
    blamed AS (
        SELECT trace_id, span_id AS blamed_span_id, name, kind FROM spans
        WHERE (trace_id, span_id) IN (SELECT trace_id, blamed_span_id FROM problems)),
    judges AS (SELECT DISTINCT run_id, stage, true AS asked FROM eval_calls WHERE {_OF_RUNS})
    SELECT run_id, item_id, repeat, trace_id, blamed_span_id, name,
        left(coalesce(reason, ''), {LONGEST}), stage, outcome, kind, label,
        coalesce(asked, false) OR coalesce(contains(details::TEXT, '"model":'), false),
        if(contains(details::TEXT, '"weights"'), list_min(list_transform(
            map_entries(try_cast(details->'scores' AS MAP(TEXT, DOUBLE))),
            lambda one: {{
                loss: (one.value - 1)
                    * try_cast(details->'weights' AS MAP(TEXT, DOUBLE))[one.key],
                name: one.key}})).name, NULL)
    FROM problems LEFT JOIN judges USING (run_id, stage)
        LEFT JOIN blamed USING (trace_id, blamed_span_id)
    ORDER BY run_id, scored_at, item_id"""


class _Problem(NamedTuple):
    run_id: str
    item_id: str
    repeat: int
    trace_id: str | None
    span_id: str | None
    span: str | None
    reason: str
    stage: str
    outcome: str
    span_kind: str | None
    label: str | None
    judged: bool
    criterion: str | None  # of a rubric, the one that lost most weight


class Example(NamedTuple):
    run_id: str
    item_id: str
    repeat: int
    trace_id: str | None
    span_id: str | None  # the one to blame
    span: str | None
    reason: str
    input: str | None = None
    output: str | None = None


class Cause(NamedTuple):
    stage: str
    outcome: str
    basis: Basis
    cause: str
    scores: int
    items: int  # each once, however many runs and repeats it is in
    run_ids: list[str]
    examples: list[Example]


_Grouping = Iterator[tuple[Basis, str, list[_Problem]]]


def causes_of(store: Store, run_ids: Sequence[str]) -> list[Cause]:
    of_runs = {"runs": as_list(run_ids)}
    stages = defaultdict(list)
    found = store.query(_PROBLEMS, of_runs, timeout=_TIMEOUT)
    for problem in map(_Problem._make, results.rows(found)):
        stages[problem.stage, problem.outcome].append(problem)
    tools = store.query("SELECT DISTINCT name FROM tool_calls", timeout=_TIMEOUT)[0].to_pylist()
    names = {*tools, *(one.span for some in stages.values() for one in some if one.span)}
    causes = [_cause(*group) for some in stages.values() for group in _commonest(some, names)]
    causes.sort(key=lambda cause: (cause.basis == "other", -cause.scores, cause.stage, cause.cause))
    return _with_texts(store, causes, of_runs)


def _commonest(problems: list[_Problem], names: set[str]) -> _Grouping:
    groups = sorted(_grouped(problems, names), key=lambda one: (one[0] == "other", -len(one[2])))
    told = [group for group in groups[:_MOST_OF_A_STAGE] if group[0] != "other"]
    yield from told
    if others := [problem for *_, some in groups[len(told) :] for problem in some]:
        yield "other", "Other reasons, unlike those above.", others


def _grouped(problems: list[_Problem], names: set[str]) -> _Grouping:
    """One stage's failures, or its errors. A label that all of them have tells nothing."""
    labelled = len({problem.label for problem in problems}) > 1
    named: defaultdict[tuple[Basis, str], list[_Problem]] = defaultdict(list)
    free_text: list[_Problem] = []
    templated: list[_Problem] = []
    for problem in problems:
        judged = problem.judged and problem.outcome == "failed"
        if problem.criterion:
            named["criterion", f"Most was lost on {problem.criterion!r}."].append(problem)
        elif judged and labelled and problem.label:
            named["label", f"Judged {problem.label!r}."].append(problem)
        elif judged and problem.span_kind in ("TOOL", "RETRIEVER"):
            named["span", f"The judge blamed {problem.span!r}."].append(problem)
        else:
            (free_text if judged else templated).append(problem)
    yield from ((basis, text, group) for (basis, text), group in named.items())
    yield from _by_reason(templated, names, judged=False)
    yield from _by_reason(free_text, names, judged=True)


def _by_reason(problems: list[_Problem], names: set[str], *, judged: bool) -> _Grouping:
    """Alike reasons go together, unless a scorer's name different tools or statuses."""
    shape = cache(partial(shape_of, names=names))
    shapes: defaultdict[tuple[str, ...], defaultdict[str, list[_Problem]]]
    shapes = defaultdict(lambda: defaultdict(list))
    for problem in problems:
        text, kept = shape(problem.reason)
        shapes[() if judged else kept][text].append(problem)
    groups: list[list[list[_Problem]]] = []
    others: list[_Problem] = []
    for by_shape in shapes.values():
        texts = sorted(by_shape, key=lambda text: -len(by_shape[text]))
        led = defaultdict(list)
        leaders = alike(texts, _LIKE_A_JUDGES if judged else _LIKE_A_SCORERS)
        for text, leader in zip(texts, leaders, strict=True):
            led[leader].append(by_shape[text])
        others += (problem for some in led.pop(None, ()) for problem in some)
        groups += led.values()
    for group in groups:
        commonest = in_common(dict.fromkeys(problem.reason for problem in group[0]))
        members = [problem for some in group for problem in some]
        yield "similarity" if len(group) > 1 else "reason", commonest, members
    if others:
        yield "other", "", others


def _cause(basis: Basis, text: str, problems: list[_Problem]) -> Cause:
    of_items = {problem.item_id: problem for problem in problems}  # from each one's latest run
    shown = heapq.nlargest(_EXAMPLES, of_items.values(), key=lambda problem: problem.run_id)
    return Cause(
        problems[0].stage,
        problems[0].outcome,
        basis,
        text,
        scores=len(problems),
        items=len(of_items),
        run_ids=sorted({problem.run_id for problem in problems}),
        examples=[
            Example(p.run_id, p.item_id, p.repeat, p.trace_id, p.span_id, p.span, p.reason)
            for p in shown
        ],
    )


def _with_texts(store: Store, causes: list[Cause], of_runs: dict[str, Any]) -> list[Cause]:
    ids = {example.item_id for cause in causes for example in cause.examples}
    table = store.query(
        f"SELECT run_id, item_id, repeat, left(input, {LONGEST}), left(output, {LONGEST})"
        f" FROM items WHERE {_OF_RUNS} AND item_id IN {among('items')}",
        {**of_runs, "items": as_list(ids)},
        timeout=_TIMEOUT,
    )
    texts = {tuple(row[:3]): row[3:] for row in results.rows(table)}
    for cause in causes:
        for place, example in enumerate(cause.examples):
            asked, answered = texts.get(example[:3], (None, None))
            cause.examples[place] = example._replace(input=asked, output=answered)
    return causes
