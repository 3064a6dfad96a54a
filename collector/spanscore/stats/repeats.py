"""What several runs of one item say about the next k. Average each over the items."""

from math import comb


def pass_at_k(passes: int, runs: int, k: int) -> float:
    """The chance that at least one of k runs passes, estimated without bias (Chen et al. 2021)."""
    _check(passes, runs, k)
    return 1 - comb(runs - passes, k) / comb(runs, k)


def pass_hat_k(passes: int, runs: int, k: int) -> float:
    """The chance that all of k runs pass (Yao et al. 2024). (passes / runs) ** k overstates it."""
    _check(passes, runs, k)
    return comb(passes, k) / comb(runs, k)


def _check(passes: int, runs: int, k: int) -> None:
    if not 1 <= k <= runs:
        raise ValueError(f"k must lie between 1 and the number of runs, {runs}, not {k}")
    if not 0 <= passes <= runs:
        raise ValueError(f"{runs} runs cannot have {passes} passes")
