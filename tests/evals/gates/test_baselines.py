import json

import pytest

from spanscore import Item, SpanscoreError, evaluate
from tests.command import command
from tests.support import third_party

SAVE, USE = ("--save-baseline", "base.json"), ("--baseline", "base.json")


def broken(run):
    return [item["id"] for item in run["baseline"]["broken"]]


def test_only_what_newly_breaks_fails_the_gate(suite):
    suite.pack(2).run("a=pp b=pf c=ff d=pp gone=pp", *SAVE)
    same = suite.run("d=pp c=pp b=pf a=pp new=ff", *USE)
    assert {key: same["baseline"][key] for key in ("fixed", "added", "removed")} == {
        "fixed": ["c"],
        "added": ["new"],
        "removed": ["gone"],
    }
    assert same["gate"]["reasons"][0].endswith("which a baseline allows: new.")
    worse = suite.run("a=pf b=ff c=ff d=pp", *USE, expect=1)
    assert worse["gate"]["reasons"] == ["2 items newly broke: a, b."]
    assert [item["stage"] for item in worse["baseline"]["broken"]] == ["second", "first"]


def test_a_long_id_keeps_its_ends_in_a_reason(suite):
    suite.run(f"start{'x' * 490}end=p", *SAVE)
    [reason] = suite.run(f"start{'x' * 490}end=f", *USE, expect=1)["gate"]["reasons"]
    assert reason == f"1 item newly broke: start{'x' * 18}…{'x' * 21}end."


@pytest.mark.parametrize("now", ["a=e b=p", "a=s b=p", "x=p y=p"])
def test_errors_lost_scores_and_other_items_leave_it_open(suite, now):
    suite.run("a=p b=p", *SAVE)
    suite.run(now, *USE, expect=3)


def test_a_stage_that_loses_its_evidence_on_one_item_leaves_it_open(suite):
    suite.pack(2).run("a=pp b=pp never=ps failed=pf", *SAVE)
    [reason] = suite.run("a=pp b=ps never=ps failed=pf", *USE, expect=3)["gate"]["reasons"]
    assert reason.endswith("no score in second: b.")
    assert suite.run("a=pp b=pp never=ps failed=ps", *USE)["baseline"]["fixed"] == []


def test_a_margin_does_not_hold_on_the_few_items_that_still_give_evidence(suite):
    suite.pack(2).run(many(("pp", 200)), *SAVE)
    suite.run(many(("pp", 100), ("ps", 100)), *USE, "--margin", 0.05, expect=3)


@pytest.mark.parametrize("key", [{"optional": True}, {"run_if": "output != 'ps'"}])
def test_a_stage_that_need_not_apply_may_stop_applying(suite, key):
    file = suite.pack(2).folder / "pack.yaml"
    pack = json.loads(file.read_text())
    pack["pipeline"][1] |= key
    file.write_text(json.dumps(pack))
    suite.run("a=pp b=pp", *SAVE)
    suite.run("a=pp b=ps", *USE)


def test_a_gate_is_true_only_if_it_holds(suite):
    def gate(told):
        return evaluate("pack.yaml", [Item(input="q", output=told)], min_pass_rate=1).gate

    assert [bool(gate(told)) for told in "pfe"] == [True, False, False]


def test_a_stored_run_is_a_baseline_too(suite):
    first = suite.run("a=p b=p")["run_id"]
    for name in ("latest", first, first[-6:], "latest~3"):
        assert broken(suite.run("a=p b=f", "--baseline", name, expect=1)) == ["b"]
    assert "No run has" in suite.attempt("a=p", "--baseline", "nothing", expect=2).stderr


def test_rows_without_ids_are_matched_by_content_when_they_move(suite):
    def rows(*words):
        return [{"input": word[:-2], "output": word[-1]} for word in words]

    suite.run(rows("one f", "two p", "three p"), *SAVE)
    run = suite.run(rows("zero f", "one f", "three f", "two p"), *USE, expect=1)
    assert [(item["id"], item["input"]) for item in run["baseline"]["broken"]] == [("3", "three")]
    assert run["baseline"]["added"] == ["1"]


def test_an_item_keeps_its_history_under_a_new_name_or_a_new_wording(suite):
    suite.run([{"id": "a", "output": "p"}, {"id": "b", "input": "same", "output": "p"}], *SAVE)
    now = [
        {"id": "a", "input": "reworded", "output": "f"},
        {"id": "c", "input": "same", "output": "f"},
    ]
    assert broken(suite.run(now, *USE, expect=1)) == ["a", "c"]


def test_with_repeats_an_item_breaks_by_starting_to_fail_or_ceasing_to_pass(suite):
    suite.run("solid=p shaky=p/f/p worse=p/f/f", "--repeats", 3, *SAVE)
    run = suite.run("solid=p/f/p shaky=f/f/p worse=f", "--repeats", 3, *USE, expect=1)
    assert broken(run) == ["solid", "worse"]


def test_a_rerun_tells_flakes_from_breaks_and_leaves_the_totals_alone(suite):
    suite.run("flake=p real=p fine=p", *SAVE)
    run = suite.run("flake=f/f/p real=f fine=p", *USE, "--rerun", 2, expect=1)
    assert (broken(run), run["baseline"]["flaky"], run["failed"]) == (["real"], ["flake"], 2)
    suite.run("flake=f/p real=p fine=p", *USE, "--rerun", 1)
    assert command("show", "latest", "--json").json["items"] == 3


def many(*groups):
    words = [word for word, count in groups for _ in range(count)]
    return " ".join(f"item{n}={word}" for n, word in enumerate(words))


def test_the_margin_passes_noise_fails_a_real_drop_and_owns_up_to_too_few_items(suite):
    suite.run(many(("p", 475), ("f", 25)), *SAVE)
    margin = *USE, "--margin", 0.05
    assert len(broken(suite.run(many(("f", 25), ("p", 475)), *margin))) == 25
    worse = suite.run(many(("f", 80), ("p", 420)), *margin, expect=1)
    assert "-11.0 points" in worse["gate"]["reasons"][0]
    [few] = suite.run(many(("p", 30)), *margin, expect=3)["gate"]["reasons"]
    assert "inconclusive, about" in few
    assert "more items needed" in few
    [erring] = suite.run(many(("e", 60), ("p", 440)), *margin, expect=3)["gate"]["reasons"]
    assert "errors" in erring
    [lost] = suite.run(many(("s", 300), ("p", 200)), *margin, expect=3)["gate"]["reasons"]
    assert "lost scores" in lost


def test_turns_of_a_session_are_not_independent_evidence(suite):
    def rows(sessions):
        return [
            {"id": f"i{n}", "output": "p", "session_id": f"s{n % sessions}"} for n in range(200)
        ]

    for sessions, code in (200, 0), (5, 3):
        suite.run(rows(sessions), *SAVE)
        suite.run(rows(sessions), *USE, "--margin", 0.05, expect=code)


def test_one_stage_can_fail_the_margin_while_the_items_hold(suite):
    suite.pack(2).run(many(("pf", 200)), *SAVE)
    run = suite.run(many(("ff", 100), ("pf", 100)), *USE, "--margin", 0.05, expect=1)
    assert "of 'first'" in run["gate"]["reasons"][0]


def test_saving_again_changes_only_the_lines_of_changed_items(suite):
    file = suite.folder / "base.json"
    file.write_text('{"pass_rate_threshold": 0.5, "_note": "ours"}')
    suite.run("b=p a=p c=f", *SAVE)
    before = file.read_text().splitlines()
    suite.run("c=p a=p b=p", *SAVE)
    [changed] = [
        line for line in file.read_text().splitlines() if line not in before and "id" in line
    ]
    assert '"id":"c"' in changed
    assert json.loads(file.read_text())["_note"] == "ours"


@pytest.mark.parametrize("option", ["--report", "--export"])
def test_no_result_overwrites_a_baseline(suite, option):
    assert "two reports" in suite.attempt("p", *SAVE, option, "base.json", expect=2).stderr
    suite.run("p", *SAVE, option, "other.json")
    assert "is a baseline" in suite.attempt("p", option, "base.json", expect=2).stderr
    suite.run("p", *USE, option, "other.json")


def test_no_other_file_is_overwritten(suite):
    assert "is no baseline" in suite.attempt("p", "--save-baseline", "data.jsonl", expect=2).stderr
    assert "was not written" in suite.attempt("e", *SAVE, expect=3).stderr


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (b"<<<<<<< HEAD", "not valid JSON"),
        (b"[]", "no JSON object"),
        (b"{}", "neither items nor"),
        (b'{"pass_rate_threshold": 80}', "pass_rate_threshold: Input should be less"),
        (b'{"items": [{"id": "0", "stages": {}}]}', "items: 0: stages: "),
        (json.dumps({"items": [{"id": "a", "stages": {"s": "passed"}}] * 2}).encode(), "2 lines"),
        (b'{"format": null}', "format: Input should be 1"),
        (b'{"format": 2}', "newer spanscore"),
        (b"\xff\xfe\xff", "not valid JSON"),
    ],
)
def test_a_bad_baseline_is_named(suite, content, problem):
    (suite.folder / "base.json").write_bytes(content)
    assert problem in suite.attempt("p", *USE, expect=2).stderr


def test_an_empty_name_does_not_turn_the_gate_off(suite):
    assert "name is empty" in suite.attempt("f", "--baseline", "", expect=2).stderr
    with pytest.raises(SpanscoreError, match="name is empty"):
        evaluate("pack.yaml", "data.jsonl", baseline="")


def test_a_margin_needs_a_baseline(suite):
    assert "needs a --baseline" in suite.attempt("p", "--margin", 0.1, expect=2).stderr


@pytest.mark.parametrize(("failing", "code"), [(["Paris"], 0), (["Paris", "CEO"], 1)])
def test_the_eval_lab_files_work_as_they_are(suite, failing, code):
    lab = third_party("others/eval-lab")
    replies = dict.fromkeys(failing, "VERDICT: FAIL\nREASON: It did not decline.")
    stage = {"name": "graded", "scorer": "llm_judge", "config": {"labels": ["pass", "fail"]}}
    pack = {"name": "lab", "judge": {"model": "mock", "replies": replies}, "pipeline": [stage]}
    (suite.folder / "lab.yaml").write_text(json.dumps(pack))
    words = "lab.yaml", lab / "dataset.json", "--model", "mock", "--baseline", lab / "baseline.json"
    assert command("run", *words, "--json", expect=code).json["failed"] == len(failing)


def test_a_failing_run_does_not_replace_the_baseline_that_it_failed(suite):
    both = ["--baseline", "base.json", "--save-baseline", "base.json"]
    suite.run("a=p b=f", *both[2:])
    suite.run("a=f b=f", *both, expect=1)
    suite.run("a=f b=f", *both, expect=1)
    suite.run("a=p b=p", *both)
    suite.run("a=p b=f", *both, expect=1)


def test_a_margin_with_no_baseline_is_pointed_out(suite):
    assert "gates nothing" in suite.pack(gate={"margin": 0.1}).run("a=p")["warnings"][0]
