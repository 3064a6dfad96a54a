from itertools import product
from math import comb

import pytest

from spanscore.stats.significance import fisher_greater, holm, mcnemar


@pytest.mark.parametrize(
    ("broken", "fixed", "p_values"),
    [
        (10, 2, (0.019287, 0.038574, 0.043308)),
        (2, 10, (0.996826, 0.038574, 0.043308)),
        (4, 0, (0.0625, 0.125, 0.133614)),
        (0, 4, (1, 0.125, 0.133614)),
        (3, 3, (0.65625, 1, 1)),
        (0, 0, (1, 1, 1)),
    ],
)
def test_mcnemar(broken, fixed, p_values):
    assert mcnemar(broken, fixed) == pytest.approx(p_values, abs=1e-6)


def test_mcnemars_tests_agree_on_large_counts():
    test = mcnemar(50_000, 49_000)
    assert test.two_sided == pytest.approx(test.chi_square, rel=1e-3)


def test_holm_keeps_the_order_and_never_rewards_a_larger_p():
    assert holm([0.04, 0.01, 0.03, 0.005]) == pytest.approx([0.06, 0.03, 0.06, 0.02])
    assert (holm([0.7, 0.6]), holm([])) == ([1, 1], [])


def test_fisher_is_the_hypergeometric_tail():
    for a, b, c, d in [*product((0, 1, 3, 8), repeat=4), (90, 10, 200, 1700)]:
        tail = sum(comb(a + b, k) * comb(c + d, a + c - k) for k in range(a, a + c + 1))
        expected = tail / comb(a + b + c + d, a + c)
        assert fisher_greater(a, b, c, d) == pytest.approx(expected, rel=1e-9, abs=0)
