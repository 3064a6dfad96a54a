import math

import pytest

from spanscore.analysis.reports.figures import written


@pytest.mark.parametrize(
    ("value", "unit", "text"),
    [
        (1, "rate", "100.0%"),
        (1 - 1e-12, "rate", "100.0%"),
        (0.9996, "rate", "99.96%"),
        (0.00001, "rate", "0.001%"),
        (-0.052, "points", "-5.2"),
        (999.7, "ms", "1.00 s"),
        (999.7, "number", "1,000"),
        (0.00123, "usd", "$0.0012"),
        (math.nan, "usd", "-"),
        (None, "rate", "-"),
    ],
)
def test_a_figure_is_written(value, unit, text):
    assert written(value, unit) == text
