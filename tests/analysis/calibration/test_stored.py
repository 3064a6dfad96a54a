"""Labels go in and out by the commands, and are set against a run's judges."""

import json
import shlex
from contextlib import closing
from dataclasses import replace

import pytest

from spanscore.analysis.labels.feedback import Feedback, save_feedback
from spanscore.store.api import Changes
from spanscore.store.local import LocalStore
from tests.analysis.labelled import ROWS, stored_run, write_labels
from tests.command import command
from tests.support import ROOT

TRUTH = [(n, rater, n % 10 >= 3) for n in range(50) for rater in "abc"]


@pytest.fixture
def cli(db):
    with closing(LocalStore(db)) as store:
        stored_run(store)
    return lambda *words, expect=0: command(*words, "--db", db, expect=expect)


def rows(cli, query):
    return [list(row.values()) for row in cli("sql", query, "--format", "json").json]


def test_judges_are_ranked_and_settings_are_kept(cli, tmp_path):
    assert "has a label yet" in cli("calibrate", expect=2).stderr
    cli("labels", "import", write_labels(tmp_path / "l.csv", TRUTH), "--source", "script")
    found = cli("calibrate", "--epsilon", "0.1", "--save", "--json").json
    ranked = [(name, one["accuracy"], one["stands_in"]) for name, one in found["judges"].items()]
    assert ranked == [("exact", 1, "yes"), ("lenient", pytest.approx(0.8), "no")]
    assert found["judges"]["lenient"]["disagreement_count"] == 10
    assert "Not sampled at random: 150 labels" in found["notes"][0]
    said = cli("calibrate").stdout
    assert "can stand in for the scripted raters" in said
    assert "allowance of 0.1" in said
    assert "people" not in said


def test_one_stray_label_does_not_weigh_as_much_as_a_raters_fifty(cli, tmp_path):
    cli("labels", "import", write_labels(tmp_path / "l.csv", [*TRUTH, (0, "d", True)]), "--random")
    found = cli("calibrate", "--json").json
    assert found["judges"]["exact"]["accuracy"] == 1
    assert found["notes"] == ["Left out until they have labelled 10 items: d."]


def test_a_models_labels_are_one_more_judge(cli, tmp_path):
    cli("labels", "import", write_labels(tmp_path / "l.csv", TRUTH), "--random")
    models = write_labels(tmp_path / "m.csv", [(n, "fail") for n in range(50)], "item_id,label")
    cli("labels", "import", models, "--source", "model", "--rater", "m")
    found = cli("calibrate", "--json").json
    assert list(found["humans"]["raters"]) == ["a", "b", "c"]
    assert found["judges"]["m (labels)"]["accuracy"] == pytest.approx(0.3)
    assert "by 50 human labels the true rate is" in cli("show", "latest").stdout


def test_a_random_sample_of_a_part_does_not_correct_the_whole(cli, db, tmp_path):
    [[whole]] = rows(cli, "select run_id from runs")
    with closing(LocalStore(db)) as store:
        part = stored_run(store, ROWS[:50])
    cli("labels", "import", write_labels(tmp_path / "l.csv", TRUTH), "--random", "--run", part)
    assert "true rate" in cli("show", part).stdout
    assert "true rate" not in cli("show", whole).stdout


def test_second_thoughts_stay_in_their_sample(cli, tmp_path):
    file, ways = write_labels(tmp_path / "l.csv", TRUTH), "select distinct chosen_by from labels"
    cli("labels", "import", file, "--random")
    said = cli("labels", "import", write_labels(tmp_path / "again.csv", [(1, "a", "pass")])).stderr
    assert "Kept in the random sample that they were in: 1 label." in said
    assert rows(cli, ways) == [["random"]]
    cli("labels", "import", file)
    assert rows(cli, ways) == [["picked"]]


def test_an_export_of_several_packs_and_of_feedback_comes_back_as_it_was(cli, db, tmp_path):
    cli("labels", "import", write_labels(tmp_path / "l.csv", TRUTH), "--random")
    with closing(LocalStore(db)) as store:
        stored_run(store, tasks=[{"name": "other"}])
        for rater, label in enumerate([1, True, "slow"]):
            save_feedback(store, Feedback(trace_id="a" * 32, label=label, rater=rater), [])
    before = rows(cli, "from labels order by all")
    cli("labels", "export", file := tmp_path / "out.csv")
    cli("labels", "import", file)
    assert rows(cli, "from labels order by all") == before


def test_bad_rows_are_named_and_the_rest_is_stored_once(cli, tmp_path):
    given = [(1, "a", "good", "YES"), (2, "a", "good", "maybe"), (999, "a", "good", "no")]
    file = write_labels(tmp_path / "l.csv", [*given, (3, "a", "god", "no")], "id,rater,task,label")
    for _ in range(2):
        problems = cli("labels", "import", file, expect=2).stderr
    assert "l.csv:3: good takes pass, fail, not 'maybe'" in problems
    assert "has no item '999'" in problems
    assert "l.csv:5: the run" in problems
    assert "did you mean 'good'" in problems
    assert rows(cli, "select item_id, label, chosen_by from labels") == [["1", "pass", "picked"]]


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "json", "parquet"])
def test_an_export_comes_back_whole_on_the_same_rows_in_another_order(cli, tmp_path, suffix):
    note = "=1+1" if suffix == "xlsx" else "=a\0b,\n'c'"
    label = {"item_id": "7", "rater": "@a", "label": "no", "note": note, "queue": "q"}
    label |= {"chosen_by": "stratified", "stratum": "007", "stratum_size": 9, "source": "model"}
    (tmp_path / "in.json").write_text(json.dumps([label]))
    cli("labels", "import", tmp_path / "in.json")
    cli("labels", "export", file := tmp_path / f"out.{suffix}")
    with closing(LocalStore(other := tmp_path / "other.duckdb")) as store:
        stored_run(store, [replace(row, id=f"x{row.id}") for row in ROWS])
    command("labels", "import", file, "--db", other)
    [there] = command("sql", "from labels", "--format", "json", "--db", other).json
    assert [there] == cli("sql", "from labels", "--format", "json").json
    assert (there["note"], there["rater"], there["stratum"]) == (note, "@a", "007")


def test_labels_go_with_the_last_run_that_has_their_row(cli, db, tmp_path):
    cli("labels", "import", write_labels(tmp_path / "l.csv", TRUTH))
    [[first]] = rows(cli, "select run_id from runs")
    with closing(LocalStore(db)) as store:
        stored_run(store, ROWS[:10])
        store.save(Changes(deleted_runs=[first]))
    assert rows(cli, "select count(*) from labels") == [[30]]


def test_the_example_in_the_docs(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    monkeypatch.setenv("SPANSCORE_DB", str(tmp_path / "example.duckdb"))
    docs = (ROOT / "docs/calibration.md").read_text()
    lines = docs.split("```sh\n")[1].split("```")[0].splitlines()
    said = [command(*shlex.split(line)[1:]).stdout for line in lines][-1]
    for line in docs.split("```text\n")[1].split("```")[0].splitlines():
        assert line.removesuffix("…") in said


def test_a_users_feedback_never_replaces_a_raters_label_of_the_same_name(cli, tmp_path):
    given = [(1, "a", "good", "yes", "human"), (1, "a", "good", "no", "feedback")]
    cli("labels", "import", write_labels(tmp_path / "l.csv", given, "id,rater,task,label,source"))
    assert rows(cli, "select source, passed from labels order by 1") == [
        ["feedback", False],
        ["human", True],
    ]
