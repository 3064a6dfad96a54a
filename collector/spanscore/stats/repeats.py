"""What several runs of one item say about the next k."""

from math import comb


def pass_at_k(passes: int, runs: int, k: int) -> float:
    """The chance that at least one of k runs passes (Chen et al. 2021), without bias."""
    return 1 - pass_hat_k(runs - passes, runs, k)


def pass_hat_k(passes: int, runs: int, k: int) -> float:
    """The chance that all of k runs pass (Yao et al. 2024). (passes / runs) ** k overstates it."""
    if not 1 <= k <= runs:
        raise ValueError(f"k must be between 1 and the number of runs ({runs}), not {k}")
    if not 0 <= passes <= runs:
        raise ValueError(f"passes must be between 0 and the number of runs ({runs})")
    return comb(passes, k) / comb(runs, k)
