"""A calibration as JSON. docs/calibration.md describes the fields."""

from typing import Any

from spanscore.analysis.calibration.calibrating import Calibration, Measured
from spanscore.analysis.calibration.verdicts import verdict_on

EPSILONS = (0, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3)

_MOST_DISAGREEMENTS = 200


def as_data(calibration: Calibration) -> dict[str, Any]:
    ratings = calibration.ratings
    return {
        "task": ratings.task,
        "type": ratings.type,
        "settings": calibration.settings.model_dump(),
        "items": calibration.items,
        "humans": {
            "raters": {name: len(answers) for name, answers in ratings.raters.items()},
            "kind": ratings.raters_are,
            "shared_items": calibration.shared_items,
            **calibration.among_raters,
        },
        "judges": {
            judge.name: {"rank": rank, **_judge(judge, calibration)}
            for rank, judge in enumerate(calibration.judges, 1)
        },
        "notes": calibration.notes,
    }


def _judge(judge: Measured, calibration: Calibration) -> dict[str, Any]:
    test, epsilon = judge.test, calibration.settings.epsilon
    verdict, beaten = verdict_on(judge, calibration), test.beaten(epsilon)
    listed = judge.disagreements[:_MOST_DISAGREEMENTS]
    shown = calibration.ratings.show([one.item for one in listed])
    return {
        "stands_in": verdict.word,
        "reason": verdict.reason,
        "items": judge.items,
        "unusable": judge.unusable,
        "accuracy": None,
        "cohen_kappa": None,
        **judge.measures,
        "accuracy_ci95": judge.accuracy_ci95,
        "confusion": judge.confusion and judge.confusion._asdict(),
        "winning_rate": test.winning_rate(epsilon),
        "advantage_probability": test.advantage_probability,
        "winning_rates": {f"{each:g}": test.winning_rate(each) for each in EPSILONS},
        "tested": {
            one.name: {
                "items": one.items,
                "advantage_probability": one.advantage_probability,
                "p": one.p_value(epsilon),
                "replaceable": one.name in beaten,
            }
            for one in test.annotators
        },
        "untested": test.skipped,
        "usd_per_item": judge.judge.usd_per_item,
        "disagreement_count": len(judge.disagreements),
        "disagreements": [
            {
                "item_id": shown[one.item].name,
                "judge": _plain(one.answer),
                "humans": {rater: _plain(answer) for rater, answer in one.raters.items()},
            }
            for one in listed
        ],
    }


def _plain(answer: Any) -> Any:
    return sorted(answer) if isinstance(answer, frozenset) else answer
