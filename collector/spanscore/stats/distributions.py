"""Points of the normal distribution and of Student's."""

from statistics import NormalDist

NORMAL = NormalDist()
Z_95 = NORMAL.inv_cdf(0.975)


def t_95(degrees: float) -> float:
    from scipy.special import stdtrit  # Slow to load, and most commands never need it.

    return float(stdtrit(degrees, 0.975))
