from itertools import combinations

import pytest

from spanscore.stats.repeats import pass_at_k, pass_hat_k


def test_three_and_seven_passes_in_ten():
    assert pass_at_k(3, 10, 5) == pytest.approx(0.916667, abs=1e-6)
    assert pass_hat_k(7, 10, 3) == pytest.approx(0.291667, abs=1e-6)


@pytest.mark.parametrize("k", [1, 2, 5])
def test_each_is_the_share_of_all_choices_of_k_runs(k):
    for passes in range(6):
        choices = list(combinations([True] * passes + [False] * (5 - passes), k))
        assert pass_at_k(passes, 5, k) == pytest.approx(sum(map(any, choices)) / len(choices))
        assert pass_hat_k(passes, 5, k) == pytest.approx(sum(map(all, choices)) / len(choices))


@pytest.mark.parametrize("estimate", [pass_at_k, pass_hat_k])
@pytest.mark.parametrize(
    ("passes", "k", "message"), [(2, 4, "not 4"), (2, 0, "not 0"), (4, 2, "cannot have 4 passes")]
)
def test_impossible_counts_are_refused(estimate, passes, k, message):
    with pytest.raises(ValueError, match=message):
        estimate(passes, 3, k)
