import json
from contextlib import closing

import pytest

from spanscore.analysis.calibration.settings import Settings, saved_settings
from spanscore.analysis.labels.feedback import Feedback, save_feedback
from spanscore.analysis.review.desk import Desk
from spanscore.analysis.review.queue import Plan
from spanscore.evals.packs import load_pack
from spanscore.store import schema
from spanscore.store.local import LocalStore
from spanscore.store.snapshot import uploads_folder
from spanscore.trace.records import Batch
from tests.agents import agent, log, trace_id, whole
from tests.analysis.labelled import stored_run
from tests.analysis.scoring import score_live
from tests.command import command

TEXTS = ["", "=1+1", "'=x", "''", 'a\0b,"c"\r\n', "NULL", "\\N", " é👎 ", "-1", "x" * 3_000_000]


def tables(db):
    with closing(LocalStore(db)) as store:
        names = store.query("SELECT table_name FROM duckdb_tables()")[0].to_pylist()
        return {name: store.query(f"FROM internal.{name}").to_pylist() for name in names}


@pytest.fixture(scope="module")
def full(tmp_path_factory):
    db = tmp_path_factory.mktemp("project") / "full.duckdb"
    with closing(LocalStore(db)) as store:
        odd = [agent(n, text, name=text, end_ns=2**64 - 1) for n, text in enumerate(TEXTS, 2)]
        score_live(store, load_pack("agent-health"), whole() + odd)
        store.ingest(Batch(whole(99), [log(99)]))
        run_id = stored_run(store, judges=[{"name": "j", "model": "mock"}])
        Desk(store).create(Plan(name="q", run_id=run_id), ["good"], 5)
        save_feedback(store, Feedback(trace_id=trace_id(1), label=0.1, note="a\0b"), [])
        saved_settings(store, "graded").put("good", Settings(epsilon=0.1))
    (uploads_folder(db) / "1").mkdir(parents=True)
    return db


@pytest.mark.parametrize("files", ["csv", "json", "parquet"])
def test_a_project_comes_back_whole(full, files, db, tmp_path):
    folder = tmp_path / "it's [a]*"
    command("project", "export", folder, "--format", files, "--db", full)
    assert "1 label" in command("project", "import", folder, "--db", db).stderr
    assert tables(db) == tables(full)
    assert (uploads_folder(db) / "1").is_dir()
    assert files != "csv" or ",=1+1" not in (folder / "traces.csv").read_text()


def test_nothing_is_overwritten_and_a_damaged_folder_makes_no_store(full, db, tmp_path):
    command("project", "export", folder := tmp_path / "p", "--format", "json", "--db", full)
    assert "not empty" in command("project", "export", folder, "--db", full, expect=2).stderr
    assert "exists already" in command("project", "import", folder, "--db", full, expect=2).stderr
    for text, problem in (("", "has 0 rows"), ("{", "Export the project again")):
        (folder / "labels.jsonl").write_text(text)
        told = command("project", "import", folder, "--db", db, expect=2).stderr
        assert "labels.jsonl" in told
        assert problem in told
    assert "project.json" in command("project", "import", tmp_path, "--db", db, expect=2).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["p"]


def test_an_earlier_format_is_migrated_and_a_later_one_refused(full, db, tmp_path, monkeypatch):
    command("project", "export", folder := tmp_path / "p", "--db", full)
    renaming = "ALTER TABLE internal.counted RENAME digest TO renamed"
    monkeypatch.setattr(schema, "MIGRATIONS", (*schema.MIGRATIONS, renaming))
    command("project", "import", folder, "--db", db)
    query = (
        "SELECT count(*) AS labels, (SELECT max(renamed) FROM internal.counted) AS r FROM labels"
    )
    assert command("sql", query, "--format", "json", "--db", db).json == [{"labels": 1, "r": None}]
    contents = json.loads((folder / "project.json").read_text())
    (folder / "project.json").write_text(json.dumps(contents | {"store_format": 99}))
    told = command("project", "import", folder, "--db", tmp_path / "new", expect=2).stderr
    assert "from a newer spanscore" in told
