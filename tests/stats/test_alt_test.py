import json

import pytest

from spanscore.stats.alt_test import Annotator, alt_test
from tests.support import third_party


def read(path):
    return json.loads(third_party(f"alttest/{path}.json").read_text(encoding="utf-8"))


def always(label, items=30):
    return dict.fromkeys(range(items), label)


@pytest.mark.parametrize("name", ["wax", "mtbench", "cebab_stars"])
def test_the_published_results(name):
    study = read("expected")["datasets"][name]
    humans, judges = read(f"{name}/human_annotations"), read(f"{name}/llm_annotations")
    epsilon = study["epsilon"]
    assert len(study["llms"]) == 6
    for judge, expected in study["llms"].items():
        found = alt_test(judges[judge], humans, study["scoring"])
        for key, value in [
            ("winning_rate", found.winning_rate(epsilon)),
            ("advantage_probability", found.advantage_probability),
        ]:
            assert value == pytest.approx(expected[key], abs=1e-6)
            assert round(value, 2) == expected[f"published_{key}"]
        assert found.passes(epsilon) is expected["passed"]
        assert {each.name for each in found.annotators} == set(expected["per_annotator"])
        for each in found.annotators:
            theirs = expected["per_annotator"][each.name]
            assert (each.items, each.items - each.wins) == (theirs["n"], theirs["llm_wins_or_ties"])
            assert each.p_value(epsilon) == pytest.approx(theirs["p_value"], rel=1e-6, abs=0)
            assert (each.name in found.beaten(epsilon)) is theirs["rejected"]


def test_a_judge_that_always_ties_wins_only_with_an_allowance():
    found = alt_test(always("a"), {name: always("a") for name in "xyz"})
    assert (found.winning_rate(0.1), found.winning_rate(0)) == (1, 0)
    assert (found.advantage_probability, found.reason) == (1, None)


def test_sets_earn_credit_for_overlap():
    humans = {"x": always({"c"}), "y": always({"a", "b"})}
    assert alt_test(always({"a"}), humans, "jaccard").annotators[0] == Annotator("x", 30, 0, 30)
    assert alt_test(always({"a"}), humans, "accuracy").annotators[0] == Annotator("x", 30, 0, 0)


def test_a_function_can_give_the_similarity():
    humans = {"x": always("ab"), "y": always("abc")}
    found = alt_test(always("z"), humans, lambda one, other: len(set(one) & set(other)))
    assert (found.advantage_probability, found.passes()) == (0, False)


def test_rounding_does_not_break_a_tie():
    found = alt_test(always(0.1), {"x": always(0.3), "y": always(0.2)}, "neg_rmse")
    assert found.annotators[0] == Annotator("x", 30, 0, 0)


def test_a_skipped_annotator_is_named_and_still_serves_as_a_reference():
    humans = {"x": always(0), "y": always(0, 15), "z": dict.fromkeys(range(15, 30), 0)}
    found = alt_test(always(1), humans)
    assert (found.annotators, found.skipped) == ((("x", 30, 30, 0),), {"y": 15, "z": 15})


@pytest.mark.parametrize(
    ("judge", "names", "reason"),
    [
        (always(1), "", "2 annotators, and has 0"),
        (always(1), "x", "2 annotators, and has 1"),
        (always(1) | {0: None}, "xyz", "the most that any has is 29"),
    ],
)
def test_it_says_why_it_cannot_be_run(judge, names, reason):
    found = alt_test(judge, {name: always(1) for name in names})
    assert reason in found.reason
    assert (found.winning_rate(), found.advantage_probability, found.passes()) == (None,) * 3
