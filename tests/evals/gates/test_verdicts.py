import pytest

import spanscore
from spanscore import Item
from tests.agents import write_pack

CHECKS = """
    from spanscore import Score

    def as_told(item, *, stage: int):
        told = item.output[stage]
        if told == "e":
            raise ValueError("broken")
        return Score.skip("no evidence") if told == "s" else told == "p"
"""
PACK = """
    name: two
    pipeline:
      - {name: first, scorer: "checks.py:as_told", config: {stage: 0}}
      - {name: second, scorer: "checks.py:as_told", config: {stage: 1}, run_if: "output[1] != '-'"}
"""


def run(tmp_path, items, minimum=None):
    """Each word is an item: a letter a stage, for passed, failed, skipped, error or not run."""
    data = [Item(output=word) for word in items.split()]
    return spanscore.evaluate(write_pack(tmp_path, PACK, CHECKS), data, min_pass_rate=minimum)


@pytest.mark.parametrize(
    ("items", "minimum", "passed", "reason"),
    [
        ("pp ff", None, True, ""),
        ("pp fe", None, None, "ended in an error"),
        ("ss ss", None, None, "Nothing was scored"),
        ("", 0, None, "no item was selected"),
        ("pp pf", 0.5, True, "1 of 2"),
        ("pp pf", 0.6, False, "below the minimum of 60%"),
        ("pp pe", 0.5, True, "meets"),
        ("pp pe", 0.9, None, "1 had errors"),
        ("pp pe ff", 0.9, False, "even if"),
        ("ps ps", 0.5, None, "'second' was skipped for want of evidence"),
        ("ps fs", 0.9, False, "below"),
        ("ps pp", 1, True, "meets"),
        ("p- p-", 1, True, "meets"),
        ("pp " * 7 + "ff " * 3, 0.7, True, "meets"),
    ],
)
def test_the_gate(tmp_path, items, minimum, passed, reason):
    gate = run(tmp_path, items, minimum).gate
    assert gate.passed is passed
    assert reason in " ".join(gate.reasons)


def test_stages_count_rows_and_the_run_counts_items(tmp_path):
    summary = run(tmp_path, "pp pf fe pe ps ss").to_dict()
    counts = ("passed", "failed", "skipped", "errors", "pass_rate")
    assert [summary[key] for key in ("items", *counts)] == [6, 2, 2, 1, 1, 0.5]
    assert [summary["stages"]["second"][key] for key in (*counts, "mean")] == [1, 1, 2, 2, 0.5, 0.5]
