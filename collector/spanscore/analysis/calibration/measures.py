"""How far two raters agree, by each measure that suits the type of the task."""

from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean
from typing import Any

from rapidfuzz.distance import Indel

from spanscore.evals.packs.task import PASS, TaskType
from spanscore.stats import classification
from spanscore.stats.agreement import Level, cohen_kappa, fleiss_kappa, krippendorff_alpha
from spanscore.stats.alt_test import Similarity
from spanscore.stats.describe import mean

Measures = dict[str, float | None]
Pairs = Sequence[tuple[Any, Any]]  # the answer that is taken to be right, and the other

_LEVELS: dict[TaskType, Level] = {"number": "interval", "labels": "jaccard"}


def between_two(type_: TaskType, pairs: Pairs, meaning: Similarity | None) -> Measures:
    truth, other = ([pair[side] for pair in pairs] for side in (0, 1))
    if type_ == "text":
        semantic = fmean(map(meaning, truth, other)) if meaning else None
        return {
            "text_similarity": fmean(map(text_similarity, truth, other)),
            "semantic_similarity": semantic,
        }
    found: Measures = {"accuracy": classification.accuracy(truth, other)}
    if type_ == "number":
        found["mean_absolute_error"] = fmean(abs(a - b) for a, b in pairs)
    elif type_ == "labels":
        found |= classification.macro_of_sets(truth, other)._asdict()
        found["jaccard"] = fmean(map(classification.jaccard, truth, other))
    elif type_ == "label":
        found |= classification.macro(truth, other)._asdict()
    else:
        found |= classification.binary(truth, other, PASS)._asdict()
    kappa = cohen_kappa(truth, other) if len(pairs) > 1 else None
    return found | {"cohen_kappa": kappa.value if kappa else None}


def among_all(type_: TaskType, items: Sequence[Iterable[Any]]) -> Measures:
    """The measures that take any number of raters at once."""
    if type_ == "text":
        return {}
    alpha = krippendorff_alpha(items, _LEVELS.get(type_, "nominal"))
    return {"fleiss_kappa": fleiss_kappa(items), "krippendorff_alpha": alpha}


def averaged(several: Sequence[Mapping[str, float | None]]) -> Measures:
    """Each measure's plain mean, over those for which it is defined."""
    return {
        name: mean([value for one in several if (value := one[name]) is not None])
        for name in (several[0] if several else ())
    }


def text_similarity(one: str, other: str) -> float:
    return float(Indel.normalized_similarity(one.strip().lower(), other.strip().lower()))
