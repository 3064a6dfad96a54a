from datetime import timedelta

import pytest

from spanscore.errors import SpanscoreError
from spanscore.web.dashboards.scope import Choice
from spanscore.web.dashboards.time_range import DAY, HOUR, MINUTE, choose_range
from tests.web.dashboards.stores import NOW, add

SECOND, YEAR = timedelta(seconds=1), 365 * DAY


def burst(age, count=20, step=5 * SECOND):
    return [age + number * step for number in range(count)]


@pytest.mark.parametrize(
    ("shown", "left_out"),
    [
        pytest.param(burst(SECOND), [], id="live"),
        pytest.param(burst(YEAR), [], id="last year's file"),
        pytest.param([YEAR], [], id="one old trace"),
        pytest.param(burst(-YEAR), [], id="a file from the future"),
        pytest.param(burst(SECOND), [50 * YEAR, 3 * HOUR, -20 * MINUTE, -YEAR], id="live, strays"),
        pytest.param(burst(YEAR), [50 * YEAR, 30 * DAY, -500 * YEAR], id="a file, strays"),
        pytest.param(burst(YEAR, 2), [50 * YEAR], id="two traces and a stray"),
        pytest.param(burst(SECOND, 3), burst(YEAR), id="live after a file"),
        pytest.param(burst(YEAR) + burst(YEAR + DAY), [], id="a file of two days"),
        pytest.param(burst(YEAR, step=DAY), [50 * YEAR], id="one a day, long ago"),
        pytest.param(burst(HOUR, 7, DAY), [9 * DAY], id="one a day, still"),
        pytest.param(burst(SECOND, 49, HOUR / 2), burst(25 * HOUR, 48, HOUR / 2), id="nonstop"),
    ],
)
def test_the_default_range_fits_the_data(store, shown, left_out):
    add(store, shown + left_out)
    add(store, [0 * SECOND], {}, first=1000)  # a health check has no say
    fitted = choose_range(store, "fit", NOW)
    assert [age for age in shown + left_out if fitted.start <= NOW - age < fitted.end] == shown
    assert fitted.end - fitted.start < 1.2 * max(max(shown) - min(shown), MINUTE)
    assert 25 < (fitted.end - fitted.start) / fitted.bucket < 75
    everything = choose_range(store, "all", NOW)
    assert all(everything.start <= NOW - age < everything.end for age in shown + left_out)


def test_the_default_range_fits_what_the_filters_leave(store):
    add(store, burst(SECOND))
    add(store, burst(YEAR), first=100, service="old")
    assert Choice(service="old").resolve(store).range.end < NOW - YEAR + MINUTE


@pytest.mark.parametrize(
    "start", ["2026-10-01T11:00Z", "2026-10-01 20:00+09:00", " 2026-10-01t11:00"]
)
def test_a_range_of_ones_own_is_kept_exactly(store, start):
    shown = Choice("7d", start, NOW.isoformat()).resolve(store).range
    assert (shown.start, shown.end) == (NOW - HOUR - 30 * SECOND, NOW)


@pytest.mark.parametrize(
    ("choice", "words"),
    [
        (Choice("soon"), "The ranges are fit, 15m"),
        (Choice(start="noon"), "“noon” is not a time"),
        (Choice(end="0001-01-01"), "is not a time"),
        (Choice(start="2026-02-01", end="2026-01-01"), "start before it ends"),
    ],
)
def test_a_wrong_range_says_what_to_write(store, choice, words):
    with pytest.raises(SpanscoreError, match=words):
        choice.resolve(store)
