import random

import numpy as np
import pytest

from spanscore.analysis.campaign import campaign_report
from spanscore.analysis.campaign.columns import Columns
from spanscore.analysis.campaign.pairs import compared
from spanscore.analysis.reports.blocks import Table
from spanscore.errors import refuse
from spanscore.evals.campaigns import CampaignRunner
from spanscore.evals.runs.job import Job
from tests.evals.campaigns.support import write_campaign


def report_of(store, pack):
    job = Job(pack=str(pack))
    runner = CampaignRunner(job, job.load_pack(), store, on_problem=refuse)
    runner.run()
    return campaign_report(store, runner.campaign.campaign_id)


def table(report, *header):
    tables = [block for block in report.blocks if isinstance(block, Table)]
    [found] = [one for one in tables if tuple(one.header[: len(header)]) == header]
    return [[getattr(cell, "text", cell) for cell in row] for row in found.rows]


def columns(tries, sessions=None, means=None):
    unknown = np.full(len(tries), np.nan)
    scores = unknown if means is None else np.array(means, dtype=float)
    return Columns(list(tries), sessions or [None] * len(tries), scores, unknown, unknown)


def lead(first, second, measure="pass_rate", **keys):
    cells = {1: columns(first, **keys), 2: columns(second, **keys)}
    return compared(cells)["pairs"][0][measure]


def test_the_square_is_row_minus_column_and_marks_only_what_is_supported(store, tmp_path):
    report = report_of(store, write_campaign(tmp_path, {"model": ["10", "2", "9"]}, rows=10))
    signs = [[text.split(" (")[0] for text in row] for row in table(report, "a.csv")]
    assert signs == [
        ["10", "", "+80.0*", "+10.0"],
        ["2", "-80.0*", "", "-70.0*"],
        ["9", "-10.0", "+70.0*", ""],
    ]
    pair = report.data["comparisons"][0]["pairs"][0]
    # Eight wins of eight, two-sided, and the least of three p-values.
    assert pair["pass_rate"]["p"] == pytest.approx(3 * 2 / 2**8)
    assert pair["duration_ms"]["items"] == 10
    assert table(report, "item")[0] == ["10: 9", "pass", "fail", "fail"]


def test_scorings_are_never_compared_and_prompts_make_a_grid(store, tmp_path):
    lenient = {"pipeline": [{"name": "right", "scorer": "has_answer"}]}
    prompts = {"a": "A {{ input }}", "b": "B {{ input }}"}
    matrix = {"prompt": prompts, "scoring": {"usual": {}, "lenient": lenient}}
    target = {"model": {"model": "mock", "replies": {"B": "yes"}}}
    report = report_of(store, write_campaign(tmp_path, matrix, target=target, repeats=2))
    assert table(report, "scoring", "a", "b") == [
        ["usual", "0.0%", "100.0%"],
        ["lenient", "100.0%", "100.0%"],
    ]
    assert [group["cells"] for group in report.data["comparisons"]] == [[1, 3], [2, 4]]
    assert table(report, "item")[0][1:] == ["0 of 2", *["2 of 2"] * 3]


def test_many_cells_are_each_set_against_the_leader(store, tmp_path):
    report = report_of(store, write_campaign(tmp_path, {"model": list(map(str, range(13)))}, 12))
    [group] = report.data["comparisons"]
    assert (group["leader"], len(group["pairs"])) == (13, 12)
    # All 78 pairs count: twelve wins of twelve are enough for that, and eleven are not.
    assert [pair["pass_rate"]["supported"] for pair in group["pairs"]] == [True] + [False] * 11
    assert max(len(block.header) for block in report.blocks if isinstance(block, Table)) < 12


def test_errors_cannot_make_a_lead():
    assert lead("p" * 8 + "p" * 8, "f" * 8 + "p" * 8)["supported"]
    crashing = lead("p" * 8 + "e" * 8, "f" * 8 + "p" * 8)
    assert (crashing["difference"], crashing["items"], crashing["supported"]) == (1, 8, False)


def test_the_items_of_a_session_count_as_one():
    assert lead("p" * 12, "f" * 12, sessions=[f"s{n}" for n in range(12)])["supported"]
    assert not lead("p" * 12, "f" * 12, sessions=[f"s{n % 3}" for n in range(12)])["supported"]


@pytest.mark.parametrize(("items", "supported"), [(3, False), (8, True)])
def test_scores_can_differ_where_every_item_passes(items, supported):
    cells = {n: columns("p" * items, means=[n / 4] * items) for n in (1, 2)}
    [pair] = compared(cells)["pairs"]
    assert (pair["mean"]["difference"], pair["mean"]["supported"]) == (-0.25, supported)
    assert not pair["pass_rate"]["supported"]


def test_equal_cells_are_seldom_told_apart():
    chance, marked = random.Random(1), 0
    for _ in range(60):
        cells = {n: columns(chance.choices("pf", k=60)) for n in range(1, 6)}
        marked += any(pair["pass_rate"]["supported"] for pair in compared(cells)["pairs"])
    assert marked <= 3
