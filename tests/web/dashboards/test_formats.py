import pytest

from spanscore.web import formats


@pytest.mark.parametrize(
    ("value", "unit", "text"),
    [
        (0, "usd", "$0.00"),
        (1234.5, "usd", "$1,234.50"),
        (0.042, "ms", "42 µs"),
        (812.4, "ms", "812 ms"),
        (90_000, "ms", "1.50 min"),
        (-1500, "ms", "-1.50 s"),
        (-0.25, "usd", "-$0.250"),
        (float("nan"), "number", "–"),
    ],
)
def test_values_are_shown_with_their_unit(value, unit, text):
    assert formats.show(value, unit) == text


def test_a_rate_is_never_rounded_to_all_or_none():
    shares = [0, 0.00002, 0.857, 0.99996, 1]
    assert list(map(formats.percent, shares)) == ["0%", "0.002%", "85.7%", "99.996%", "100%"]
