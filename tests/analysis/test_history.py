"""Lists of runs, and a pack's scores over time."""

import json
import random
from contextlib import closing
from itertools import cycle

import pytest

from spanscore import Item, evaluate
from spanscore.analysis.history import history_report, pack_history
from spanscore.analysis.history.measures import Measure, Measured
from spanscore.analysis.history.shifts import shifts_between, weigh
from spanscore.analysis.listing import list_runs
from spanscore.analysis.reports.page import as_html
from spanscore.errors import SpanscoreError
from spanscore.evals.outcomes import Outcomes
from spanscore.evals.pairing import Pairing
from spanscore.store.local import LocalStore
from tests.agents import whole, write_pack, write_traces
from tests.analysis.stored import item, row, save_run
from tests.command import command
from tests.judging import asking_pack, prompt_of, write_rows
from tests.model_server import ModelServer, completion
from tests.support import third_party


@pytest.fixture
def store():
    with closing(LocalStore(None)) as in_memory:
        yield in_memory


def failing(ids, of=40):
    return [item(f"q{n}", row(n not in ids)) for n in range(of)]


def history(store, **options):
    return history_report(pack_history(store, "shop", **options)).data


def told(found):
    return [(one["old_run_id"], one["run_id"], one["measure"], one["certainty"]) for one in found]


def test_runs_are_listed_newest_first_with_their_totals_and_states(store):
    save_run(store, "a", failing({0}, 4), variant={"model": "small"})
    save_run(store, "retry", failing({0}, 1), rerun_of="a")
    save_run(store, "b", [item(1, row("error")), item(2, row("skipped"))], finished=False)
    b, a = (run.to_dict() for run in list_runs(store).runs)
    assert (b["run_id"], b["state"], b["errors"], b["skipped"]) == ("b", "unfinished", 1, 1)
    assert (a["state"], a["items"], a["pass_rate"]) == ("finished", 4, 0.75)
    assert a["ci95"] == pytest.approx([0.3006, 0.9544], abs=1e-4)
    assert a["variant"] == {"model": "small"}
    assert list_runs(store, "shop", limit=1).older == 1
    with pytest.raises(SpanscoreError, match="did you mean 'shop'"):
        list_runs(store, "shp")


def test_the_commands_take_live_and_gated_runs_and_a_packs_file(tmp_path, db):
    pack = write_pack(tmp_path, "{name: mine, pipeline: [{name: a, scorer: has_answer}]}")
    traces = write_traces(tmp_path / "traces.jsonl", [*whole(1), *whole(2, " ")])
    evaluate(pack, traces, min_pass_rate=0.9, db=db)
    command("replay", traces, "--pack", pack, "--db", db)
    live, gated = command("runs", pack, "--db", db, "--json").json["runs"]
    assert (live["state"], live["failed"], gated["gate"]["passed"]) == ("live", 1, False)
    assert gated["run_id"] in command("runs", "--db", db).stdout

    shown = command("history", pack, "--report", tmp_path / "h.md", "--db", db).stdout
    assert "NOT COMPARED" in shown
    assert "2 runs in 2 groups" in (tmp_path / "h.md").read_text()
    [cause] = command("diagnose", live["run_id"], "--db", db, "--json").json["causes"]
    assert cause["cause"] == "The answer is empty."


def test_a_real_drop_is_told_from_noise_and_shows_what_changed(store):
    def target(model):
        return {"reported": {"model": [model]}}

    save_run(store, "a", failing({0, 1, 2}), target=target("gpt-1"))
    save_run(store, "b", failing({0, 1, 3, 4, 5}), target=target("gpt-1"))
    save_run(store, "c", failing(range(20)), target=target("gpt-2"))
    save_run(store, "cut", failing(range(40)), finished=False)
    save_run(store, "d", failing({0, 1, 30}), target=target("gpt-2"))
    found = history(store)
    assert told(found["regressions"]) == [("b", "c", "pass_rate", "sure")]
    assert told(found["improvements"]) == [("c", "d", "pass_rate", "sure")]
    [drop] = found["regressions"]
    assert (drop["old"], drop["new"], drop["difference"]) == (0.875, 0.5, -0.375)
    assert drop["ci95"][0] < -0.375 < drop["ci95"][1] < 0

    [group] = found["groups"]
    assert [(s["broken"], s["fixed"]) for s in group["steps"]] == [(3, 1), (15, 0), (1, 18)]
    assert group["steps"][1]["changes"] == ["target: reported model went from gpt-1 to gpt-2"]
    assert "from gpt-1 to gpt-2" in as_html(history_report(pack_history(store, "shop")))
    stuck = [(one["item_id"], one["runs"]) for one in found["keep_failing"]["items"]]
    assert stuck == [("q0", 4), ("q1", 4)]
    assert found["left_out"] == {"unfinished": 1, "older": 0}


def test_small_steps_that_add_up_are_a_regression(store):
    for number in range(5):
        save_run(store, f"r{number}", failing(range(3 * number)))
    assert told(history(store)["regressions"]) == [("r0", "r4", "pass_rate", "sure")]


def test_only_runs_that_are_scored_alike_are_compared_however_they_are_grouped(store):
    save_run(store, "a", failing(()), scoring={"judge": "kind"})
    save_run(store, "b", failing(range(20)), scoring={"judge": "harsh"})
    save_run(store, "v", failing(range(40)), scoring={"judge": "harsh"}, variant={"size": "s"})
    found = history(store)
    assert [len(group["runs"]) for group in found["groups"]] == [1, 1, 1]
    [step] = found["groups"][1]["steps"]
    assert (step["compared"], step["changes"]) == (
        False,
        ["scoring: judge went from kind to harsh"],
    )
    together = history(store, by=["data"])
    assert (len(together["groups"]), together["regressions"], found["regressions"]) == (1, [], [])
    assert [g["key"] for g in history(store, by=["size"])["groups"]] == [
        {"size": None},
        {"size": "s"},
    ]
    with pytest.raises(SpanscoreError, match="did you mean 'target'"):
        history(store, by=["targt"])


def test_a_new_case_in_the_data_hides_no_regression(store):
    save_run(store, "a", failing(()), data={"items": 40})
    save_run(store, "b", failing(range(15), 41), data={"items": 41})
    [drop] = history(store)["regressions"]
    assert (drop["run_id"], drop["items"]) == ("b", 40)


def test_a_drop_that_many_runs_could_give_by_chance_is_told_only_while_it_is_new(store):
    for number in range(10):
        save_run(store, f"r{number}", failing(range(7) if number in (1, 9) else ()))
    assert told(history(store)["regressions"]) == [("r8", "r9", "pass_rate", "likely")]


def test_turns_of_one_session_are_not_evidence_enough(store):
    for run_id, broken in (("a", ()), ("b", (0,))):
        turns = [
            item(f"q{n}", row(n // 20 not in broken), session=f"s{n // 20}") for n in range(160)
        ]
        save_run(store, run_id, turns)
    assert history(store)["regressions"] == []


def test_means_and_criteria_can_fall_while_every_item_passes(store):
    chance = random.Random(1)

    def graded(tone):
        scores = [{"tone": chance.gauss(tone, 0.03), "facts": chance.random()} for _ in range(30)]
        return [
            item(f"q{n}", row(True, one["tone"], details={"scores": one}))
            for n, one in enumerate(scores)
        ]

    save_run(store, "a", graded(0.9))
    save_run(store, "b", graded(0.8))
    found = [(one["measure"], one["criterion"]) for one in history(store)["regressions"]]
    assert found == [("mean", None), ("criterion", "tone")]


def test_alwms_paired_runs_give_its_regression_and_four_criterion_drops(tmp_path, db):
    runs = sorted(third_party("others/alwm/fixtures/longitudinal/paired").glob("*/cells/*"))
    evaluations = [json.loads((cell / "evaluation.json").read_text()) for cell in runs]
    criteria = [{"id": id_, "weight": weight} for id_, weight in evaluations[0]["weights"].items()]
    answers = [json.loads((cell / "benchmark_response.json").read_text()) for cell in runs]
    replies = {
        answer["response_text"]: json.dumps({"reasoning": "As recorded.", "scores": one["scores"]})
        for answer, one in zip(answers, evaluations, strict=True)
    }
    pack = {
        "name": "paired",
        "judge": {"model": "mock", "replies": replies},
        "pipeline": [{"name": "rubric", "scorer": "rubric", "config": {"criteria": criteria}}],
    }
    for answer in answers:
        cell = Item(id="p-one", input=answer["prompt_text"], output=answer["response_text"])
        evaluate(write_pack(tmp_path, json.dumps(pack)), cell, db=db)
    found = command("history", "paired", "--db", db, "--json").json
    total, *drops = found["regressions"]
    assert (total["measure"], total["old"], total["new"]) == ("mean", pytest.approx(0.82), 0.7)
    assert [one["criterion"] for one in drops] == ["brevity", "grounding", "structure", "task_fit"]
    for one in found["regressions"]:
        assert (one["difference"], one["certainty"]) == (pytest.approx(-0.12), "untested")
    assert found["improvements"] == found["unstable_judges"] == []


@pytest.mark.parametrize(("items", "passing"), [(8, 0.5), (40, 0.9), (100, 0.7)])
def test_an_unchanged_system_is_seldom_flagged(items, passing):
    chance = random.Random(items)

    def run():
        passed = [float(chance.random() < passing) for _ in range(items)]
        ids, unknown = [f"q{n}" for n in range(items)], [None] * items
        outcomes = Outcomes(ids, unknown, unknown, {"a": ["fp"[int(one)] for one in passed]})
        columns = {
            Measure("pass_rate"): passed,
            Measure("pass_rate", "a"): passed,
            Measure("mean", "a"): [chance.choice((0, 0.5, 1, 1, 1)) for _ in passed],
        }
        return Measured(outcomes, columns)

    pairs = [(run(), run()) for _ in range(200)]
    steps = [list(shifts_between(a, b, Pairing(a.outcomes, b.outcomes))) for a, b in pairs]
    weigh(steps)
    assert not any(shift.certainty == "sure" for step in steps for shift in step)
    for step in steps:
        weigh([step])
    flagged = sum(any(shift.certainty != "noise" for shift in step) for step in steps)
    assert flagged <= 0.05 * len(steps)


def test_a_judge_that_changes_its_mind_is_unstable_and_a_changed_output_is_not(tmp_path, db):
    minds = cycle(["yes", "no"])

    def judge(request):
        return completion({"a0": "yes", "a2": "yes"}.get(prompt_of(request)) or next(minds))

    with ModelServer(judge) as model:
        pack, data = asking_pack(tmp_path, model.url), write_rows(tmp_path / "rows.csv", 3)
        for options in ([], [], ["--no-cache"]):
            command("run", pack, data, *options, "--db", db)
            if not options:
                assert command("history", pack, "--db", db, "--json").json["unstable_judges"] == []
        data.write_text("input,output\nq0,new\nq2,newer\n")
        command("run", pack, data, "--db", db)
    [judge] = command("history", pack, "--db", db, "--json").json["unstable_judges"]
    assert (judge["stage"], judge["judged_again"], judge["differently"]) == ("asks", 3, 1)
    [example] = judge["examples"]
    assert (example["item_id"], example["passed"], example["times"]) == ("2", 2, 3)


def test_repeats_and_recorded_votes_show_an_unstable_judge(store):
    def votes(widest, low):
        return {"disagreement": {"range": widest, "total_stdev": 0.01}, "low_confidence": low}

    tries = [item("same", row(n == 0), repeat=n) for n in range(2)]
    tries += [item("other", row(n == 0), repeat=n, output=f"try {n}") for n in range(2)]
    tries += [
        item(f"voted {n}", row(True, stage="panel", details=votes(*one)))
        for n, one in enumerate([(0.7, True), (0.3, False), (0.1, False)])
    ]
    save_run(store, "a", tries)
    check, panel = history(store)["unstable_judges"]
    assert (check["differently"], check["examples"][0]["item_id"]) == (1, "same")
    assert (panel["voted_on"], panel["far_apart"], panel["low_confidence"]) == (3, 2, 1)
