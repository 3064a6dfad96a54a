"""A calibration as a report."""

from collections.abc import Iterator, Mapping
from typing import Any

from spanscore.analysis.calibration.calibrating import Calibration, Measured
from spanscore.analysis.calibration.data import EPSILONS, as_data
from spanscore.analysis.calibration.measures import Measures
from spanscore.analysis.calibration.verdicts import Word, verdict_on
from spanscore.analysis.reports.blocks import (
    Block,
    Cell,
    Chart,
    Details,
    Finding,
    Findings,
    Heading,
    Mark,
    Report,
    Table,
    Text,
    Tone,
)
from spanscore.analysis.reports.figures import UNKNOWN, between, written
from spanscore.analysis.reports.text import one_line
from spanscore.evals.wording import counted, listed
from spanscore.stats.classification import Confusion

Rows = list[list[str | Cell]]

_MOST_DISAGREEMENTS = 25
_LOW_AGREEMENT = 0.4
_TONES: dict[Word, Tone] = {
    "yes": "passed",
    "doubtful": "error",
    "no": "failed",
    "unknown": "skipped",
}
_RATES = {"accuracy": "accuracy", "precision": "precision", "recall": "recall", "f1": "F1"}
_OTHERS = {
    "mean_absolute_error": "mean error",
    "jaccard": "overlap",
    "cohen_kappa": "Cohen's κ",
    "fleiss_kappa": "Fleiss' κ",
    "krippendorff_alpha": "alpha",
    "text_similarity": "text similarity",
    "semantic_similarity": "semantic similarity",
}
_TYPES = {
    "pass_fail": "pass or fail. Precision, recall and F1 are those of a pass",
    "label": "one label. Precision, recall and F1 are means over the labels",
    "labels": "several labels. Accuracy counts exact matches",
    "number": "numbers. Accuracy and the kappas count exact matches; alpha allows for near ones",
    "text": "free text",
}


def calibration_report(calibration: Calibration) -> Report:
    ratings = calibration.ratings
    raters = f"{len(ratings.raters):,} {ratings.raters_are}"
    raters = raters.replace("people", "person").removesuffix("s") if raters[:2] == "1 " else raters
    blocks: list[Block] = [Text(note, warning=True) for note in _notes(calibration)]
    if calibration.judges:
        blocks += [Heading(f"Can a judge stand in for the {ratings.raters_are}?")]
        blocks += [Findings([_finding(judge, calibration) for judge in calibration.judges])]
    blocks += [*_agreement(calibration), *_tests(calibration)]
    if judges := [judge for judge in calibration.judges if judge.items]:
        blocks += [Heading("Where they differ"), *(_differences(j, calibration) for j in judges)]
        blocks += [
            Text("--report FILE.html has the confusion matrices and these items.", hint=True)
        ]
    return Report(
        f"Calibration of {ratings.task}" if ratings.task else "Calibration",
        f"{counted(calibration.items, 'item')} labelled by {raters}, in {ratings.source}",
        blocks,
        as_data(calibration),
    )


def _notes(calibration: Calibration) -> Iterator[str]:
    yield from calibration.notes
    if not calibration.judges:
        yield "No stage answers this task. Add judges to the pack, or name stages in the task."
    alpha = calibration.among_raters.get("krippendorff_alpha")
    if alpha is not None and alpha < _LOW_AGREEMENT:
        yield (
            f"The {calibration.ratings.raters_are} agree little among themselves (alpha "
            f"{alpha:.2f}), so standing in for them means little. A clearer question may help."
        )


def _finding(judge: Measured, calibration: Calibration) -> Finding:
    word, reason = verdict_on(judge, calibration)
    return Finding(word, _TONES[word], judge.name, reason)


def _agreement(calibration: Calibration) -> Iterator[Block]:
    ratings, judges, theirs = calibration.ratings, calibration.judges, calibration.among_raters
    every = [theirs, *(judge.measures for judge in judges)]
    names = [n for n in _RATES | _OTHERS if any(one.get(n) is not None for one in every)]

    def row(name: str, items: int, found: Measures) -> list[str]:
        return [name, f"{items:,}", *(_figure(n, found.get(n)) for n in names)]

    rows = [row(judge.name, judge.items, judge.measures) for judge in judges]
    rows += [row(f"the {ratings.raters_are}", calibration.shared_items, theirs)] if theirs else []
    header = ["judge", "items", *map((_RATES | _OTHERS).__getitem__, names)]
    yield Heading("Agreement")
    yield Table(header, rows, range(1, len(header)))
    by_vote = calibration.settings.against == "majority" and ratings.type != "text"
    last = "The last row is their own agreement" if theirs else "No two of them share an item"
    yield Text(
        f"Judges are set against {'the majority' if by_vote else 'each'} of the "
        f"{ratings.raters_are}. {last}. The answers are {_TYPES[ratings.type]}."
    )
    if any(judge.accuracy_ci95 for judge in judges):
        marks = [Mark(j.name, j.measures.get("accuracy"), j.accuracy_ci95) for j in judges]
        marks += [Mark(f"the {ratings.raters_are}", theirs["accuracy"])] if theirs else []
        yield Chart("intervals", "Accuracy, with its 95% interval", {"accuracy": marks})


def _figure(name: str, value: float | None) -> str:
    if value is None:
        return UNKNOWN
    return written(value, "rate") if name in _RATES else f"{value:.2f}"


def _tests(calibration: Calibration) -> Iterator[Block]:
    epsilon = calibration.settings.epsilon

    def row(judge: Measured) -> list[str | Cell]:
        test, cost = judge.test, judge.judge.usd_per_item
        enough = next((f"{each:g}" for each in EPSILONS if test.passes(each)), None)
        return [
            judge.name,
            written(test.winning_rate(epsilon), "rate"),
            written(test.advantage_probability, "rate"),
            enough or (f"over {EPSILONS[-1]}" if test.annotators else UNKNOWN),
            between(judge.accuracy_ci95, "rate"),
            f"{judge.unusable:,}",
            written(None if cost is None else 1000 * cost, "usd"),
        ]

    if not calibration.judges:
        return
    header = ["judge", "winning rate", "advantage", "least allowance", "accuracy, 95%", "no answer"]
    yield Heading("The Alternative Annotator Test, and cost")
    header, rows = _filled_columns([*header, "cost of 1,000"], list(map(row, calibration.judges)))
    yield Table(header, rows, range(1, len(header)))
    yield Text(
        "Each rater is left out in turn. The advantage is how often the judge is at least as close "
        "to the others as that rater is. The winning rate is the share of raters whose lead over "
        f"the judge is shown to be under the allowance of {epsilon:g}; 50% passes."
    )
    tested = [judge.test for judge in calibration.judges if judge.test.annotators]
    if untested := sorted({name for test in tested for name in test.skipped}):
        yield Text(f"Not tested, for too few shared items: {listed(untested)}.")


def _differences(judge: Measured, calibration: Calibration) -> Block:
    widest = judge.disagreements[:_MOST_DISAGREEMENTS]
    shown = calibration.ratings.show([one.item for one in widest])
    rows: Rows = [
        [
            Cell(one_line(item.name, 16 if item.link else 80), link=item.link),
            _by_answer(one.raters),
            _in_words(one.answer),
            one_line(item.input or "", 160),
            one_line(item.output or "", 300),
            one_line(judge.judge.reasons.get(one.item, ""), 300),
        ]
        for one in widest
        for item in [shown[one.item]]
    ]
    header = ["item", calibration.ratings.raters_are, "judge", "input", "output", "its reason"]
    table = Table(*_filled_columns(header, rows), more=len(judge.disagreements) - len(rows))
    blocks = [*([_matrix(judge.confusion)] if judge.confusion else []), *([table] if rows else [])]
    return Details(f"{judge.name}: {counted(len(judge.disagreements), 'disagreement')}", blocks)


def _filled_columns(header: list[str], rows: Rows) -> tuple[list[str], Rows]:
    used = [n for n in range(len(header)) if any(row[n] not in ("", UNKNOWN) for row in rows)]
    return [header[n] for n in used], [[row[n] for n in used] for row in rows]


def _by_answer(given: Mapping[str, Any]) -> str:
    """Such as "fail (a, b); pass (c)"."""
    raters: dict[str, list[str]] = {}
    for rater, answer in given.items():
        raters.setdefault(_in_words(answer), []).append(rater)
    ordered = sorted(raters.items(), key=lambda pair: -len(pair[1]))
    return "; ".join(f"{answer} ({one_line(', '.join(names), 60)})" for answer, names in ordered)


def _matrix(matrix: Confusion[Any]) -> Table:
    def row(place: int, counts: list[int]) -> list[str | Cell]:
        total = sum(counts)
        cells = [
            Cell(
                f"{count:,}", heat=(1 if column == place else -1) * count / total if count else None
            )
            for column, count in enumerate(counts)
        ]
        return [_in_words(matrix.labels[place]), *cells, written(counts[place] / total, "rate")]

    rows = [row(place, counts) for place, counts in enumerate(matrix.counts) if any(counts)]
    header = ["rater ↓, judge →", *map(_in_words, matrix.labels), "recall"]
    return Table(header, rows, range(1, len(header)))


def _in_words(answer: Any) -> str:
    if isinstance(answer, frozenset):
        return ", ".join(sorted(answer)) or "none"
    return f"{answer:g}" if isinstance(answer, float) else one_line(answer, 300)
