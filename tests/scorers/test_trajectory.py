from dataclasses import replace
from itertools import chain, permutations, product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spanscore import Item
from spanscore.errors import PackError
from spanscore_scorers import trajectory
from tests.evals.support import agent, item_of, run, span_id, tool
from tests.scorers.support import asking, calling, reply, unread_reply

MODES = ("strict", "in_order", "unordered", "superset", "subset")


def outcomes(item, expected, **config):
    """By mode, as the first letters of the outcomes."""
    results = (run("trajectory", item, expected=expected, mode=m, **config) for m in MODES)
    return "".join(result.outcome[0] for result in results)


def test_a_repeated_call_lowers_precision_and_cannot_raise_recall():
    result = run("trajectory", calling("w1 w1 w1"), expected=[{"name": "w", "arguments": {"n": 1}}])
    assert (result.details["recall"], result.details["precision"]) == (1, 1 / 3)
    assert result.details["f1"] == 0.5
    assert result.reason == "At call 2, expected no more calls and got 'w'."


def test_an_extra_call_fails_only_the_modes_that_forbid_one():
    assert outcomes(calling("w c"), ["w"]) == "fpfpf"
    result = run("trajectory", calling("w c"), expected=["w"], mode="unordered")
    assert (result.reason, result.blamed_span_id) == (
        "'c' was not expected, at call 2.",
        span_id(3),
    )


@pytest.mark.parametrize("mode", ["strict", "in_order"])
def test_a_wrong_order_names_the_position(mode):
    result = run("trajectory", calling("A A B"), expected=["A", "B", "A"], mode=mode)
    assert (result.outcome, result.blamed_span_id) == ("failed", span_id(3))
    assert "t call 2, expected 'B' and got 'A'." in result.reason


@pytest.mark.parametrize(
    ("wanted", "got", "match", "outcome"),
    [
        ({"a": 1}, {"a": 1.0}, "exact", "passed"),
        ({"a": 1}, {"a": True}, "exact", "failed"),
        ({"a": [0]}, {"a": [False]}, "partial", "failed"),
        ({"a": 1}, {"a": "1"}, "exact", "failed"),
        ({"a": 1}, {"a": 1, "b": 2}, "exact", "failed"),
        ({"a": {"b": 1}}, {"a": {"b": 1, "c": 2}, "d": 3}, "partial", "passed"),
        ({"a": {}}, {"a": 1}, "partial", "failed"),
        ({"a": [1]}, {"a": [1, 2]}, "partial", "failed"),
        ({"a": 1}, {"b": 2}, "ignore", "passed"),
        (None, {}, "exact", "passed"),
        ({}, "", "exact", "passed"),
        ({}, {"a": 1}, "exact", "failed"),
        ({"a": 1}, None, "exact", "skipped"),
    ],
)
def test_arguments(wanted, got, match, outcome):
    item, call = item_of(agent(), tool(2, "f", got)), {"name": "f", "arguments": wanted}
    assert run("trajectory", item, expected=[call], arguments=match).outcome == outcome
    assert run("trajectory", item, expected=[{**call, "match": match}]).outcome == outcome


def test_a_wrong_argument_is_named():
    item = item_of(agent(), tool(2, "refund", {"currency": "USD", "note": "x"}))
    expected = [{"name": "refund", "arguments": {"currency": "EUR", "order": 1}}]
    result = run("trajectory", item, expected=expected, mode="superset")
    assert result.blamed_span_id == span_id(2)
    assert result.reason == (
        'In the call to \'refund\', currency is "USD", not "EUR"; order is missing; '
        "note was not expected."
    )


def test_parallel_calls_come_in_any_order():
    assert outcomes(asking("ab c"), ["b", "a", "c"]) == "ppppp"
    assert outcomes(asking("ab c"), ["a", "c", "b"]) == "ffppp"
    overlapping = item_of(agent(), tool(2, "a", end=35), tool(3, "b"), tool(4, "c"))
    assert outcomes(overlapping, ["b", "a", "c"]) == "ppppp"
    assert outcomes(overlapping, ["c", "a", "b"]) == "ffppp"


def test_calls_inside_a_tool_count_and_keep_their_order():
    item = item_of(agent(), tool(2, "a", end=90), tool(3, "b", parent=2), tool(4, "c", parent=2))
    assert [outcomes(item, list(order))[0] for order in ("abc", "acb", "bac")] == ["p", "f", "f"]


def test_failed_calls_count_and_the_final_answer_does_not():
    assert outcomes(calling("a1! a1"), ["a"]) == "fpfpf"
    assert outcomes(calling("a1! a1 b"), ["a"], exclude_failed=True, exclude_tools=["b"]) == "ppppp"
    item = item_of(agent(), tool(2, "a"), tool(3, "final_answer"))
    assert outcomes(item, ["a"]) == outcomes(item, ["a", "final_answer"]) == "ppppp"


def test_minimums_stand_in_for_a_mode_or_add_to_it():
    item, expected = calling("a x b"), ["b", "a", "c", "d"]
    result = run("trajectory", item, expected=expected, min_recall=0.5)
    assert (result.outcome, result.score) == ("passed", 4 / 7)
    result = run("trajectory", item, expected=expected, min_recall=0.6)
    assert result.reason.startswith("The recall of 0.5 is below 0.6: 'c' was never called")
    result = run("trajectory", item, expected=["a", "b"], mode="in_order", min_precision=0.7)
    assert (result.outcome, result.blamed_span_id) == ("failed", span_id(3))
    assert run("trajectory", calling(""), expected=["a"], min_precision=0.5).outcome == "skipped"


def test_no_verdict_is_given_that_missing_calls_could_turn():
    item = item_of(agent(), reply(2, ("a", {})), unread_reply(3))
    assert outcomes(item, ["a"]) == "spsps"
    assert outcomes(item, ["b"]) == "fsfsf"
    assert outcomes(calling("a"), [{"name": "b", "arguments": {"n": 1}}]) == "fffff"


@pytest.mark.parametrize(
    ("reference", "outcome"),
    [
        ("a, b", "passed"),
        (" a ;b;", "passed"),
        ("a -> b", "passed"),
        ("a → b", "passed"),
        ("a\r\nb", "passed"),
        ("['a', 'b']", "passed"),
        ("[a, b]", "passed"),
        ('["a", {"name": "b", "args": {"n": 2}}]', "passed"),
        (["a", {"id": "1", "function": {"name": "b", "arguments": '{"n": 2}'}}], "passed"),
        ("b, a", "failed"),
        ("[]", "failed"),
        (" ", "skipped"),
        (None, "skipped"),
        ('[{"name": "a"', "error"),
        ([{"nmae": "a"}], "error"),
    ],
)
def test_the_reference_comes_from_the_item(reference, outcome):
    item = replace(calling("a1 b2"), metadata={"expected_tools": reference})
    assert run("trajectory", item).outcome == outcome


def test_a_typo_in_an_expected_call_is_refused_at_load():
    with pytest.raises(PackError, match="did you mean 'arguments'"):
        run("trajectory", Item(), expected=[{"name": "a", "argumnets": {}}])


def test_thousands_of_calls_need_no_recursion():
    # Each expected call but the last can take two calls, and the last moves every earlier pair.
    size = 1500
    made = [("f", {f"k{n}": 1, f"k{n + 1}": 1}) for n in range(size)]
    expected = [{"name": "f", "arguments": {f"k{n}": 1}} for n in (*range(1, size), 0)]
    item = item_of(agent(), reply(2, *made))
    assert trajectory(item, expected=expected, arguments="partial").passed


ARGUMENTS = st.dictionaries(st.sampled_from("xy"), st.sampled_from([1, True]))
MADE = st.tuples(st.sampled_from("ffg"), ARGUMENTS)
WANTED = st.tuples(
    st.sampled_from("ffg"), ARGUMENTS, st.sampled_from(["exact", "partial", "ignore"])
)


def accepts(wanted, made):
    mine, theirs = ({(k, repr(v)) for k, v in call[1].items()} for call in (wanted, made))
    fits = {"exact": mine == theirs, "partial": mine <= theirs, "ignore": True}
    return wanted[0] == made[0] and fits[wanted[2]]


def most_pairs(wanted, made):
    if not wanted:
        return 0
    taken = (n for n, call in enumerate(made) if accepts(wanted[0], call))
    using = (1 + most_pairs(wanted[1:], made[:n] + made[n + 1 :]) for n in taken)
    return max([most_pairs(wanted[1:], made), *using])


def is_in_order(wanted, made):
    rest = iter(made)
    return all(any(accepts(one, call) for call in rest) for one in wanted)


@given(st.lists(WANTED, max_size=5), st.lists(st.lists(MADE, min_size=1, max_size=3), max_size=3))
def test_it_agrees_with_brute_force(wanted, replies):
    made = list(chain(*replies))
    pairs = most_pairs(wanted, made)
    in_order = any(is_in_order(wanted, chain(*o)) for o in product(*map(permutations, replies)))
    truth = {
        "strict": in_order and len(made) == len(wanted),
        "in_order": in_order,
        "unordered": pairs == len(made) == len(wanted),
        "superset": pairs == len(wanted),
        "subset": pairs == len(made),
    }
    item = item_of(agent(), *(reply(n, *calls) for n, calls in enumerate(replies, 2)))
    expected = [dict(zip(("name", "arguments", "match"), one, strict=True)) for one in wanted]
    scores = {mode: trajectory(item, expected=expected, mode=mode) for mode in MODES}
    assert {mode: score.passed for mode, score in scores.items()} == truth
    assert len(scores["strict"].details["missing"]) == len(wanted) - pairs


@pytest.mark.parametrize("answer", ["final_result", "final_result_Status"])
def test_the_output_tool_of_pydantic_ai_counts_only_if_it_is_expected(answer):
    item = item_of(agent(), reply(2, ("look", {})), reply(3, (answer, {})))
    assert outcomes(item, ["look"]) == outcomes(item, ["look", answer]) == "ppppp"
