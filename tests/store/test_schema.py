import hashlib
import re
import subprocess
import sys
from contextlib import closing

import duckdb
import pytest

from spanscore.errors import SpanscoreError
from spanscore.store import schema
from spanscore.store.local import LocalStore
from spanscore.trace.records import Batch
from tests.agents import rows, whole
from tests.support import ROOT


@pytest.fixture
def filled(db):
    with closing(LocalStore(db)) as store:
        store.ingest(Batch(whole()))
    return db


def test_a_migration_runs_once_and_keeps_the_rows(filled, monkeypatch):
    later = (*schema.MIGRATIONS, "ALTER TABLE internal.spans ADD COLUMN extra TEXT DEFAULT 'x'")
    monkeypatch.setattr(schema, "MIGRATIONS", later)
    for _ in range(2):
        with closing(LocalStore(filled)) as store:
            assert rows(store, "select extra, count(*) from internal.spans group by 1") == [
                ["x", 3]
            ]
    monkeypatch.undo()
    with pytest.raises(SpanscoreError, match=r"from a newer spanscore.*Upgrade"):
        LocalStore(filled)


def test_a_migration_that_fails_changes_nothing(filled, monkeypatch):
    monkeypatch.setattr(
        schema, "MIGRATIONS", (*schema.MIGRATIONS, "DELETE FROM internal.spans", "no")
    )
    with pytest.raises(SpanscoreError):
        LocalStore(filled)
    monkeypatch.undo()
    with closing(LocalStore(filled)) as store:
        assert rows(store, "select count(*) from spans") == [[3]]


def test_a_kill_during_a_migration_changes_nothing(filled):
    endless = "DELETE FROM internal.spans; SELECT sum(hash(i)) FROM range(1_000_000_000_000) t(i)"
    program = f"""if True:
        import os, pathlib, threading
        from spanscore.store import database, schema
        class Doomed(tuple):
            def __getitem__(self, part):
                threading.Timer(0.3, os.kill, [os.getpid(), 9]).start()
                return super().__getitem__(part)
        schema.MIGRATIONS = Doomed([*schema.MIGRATIONS, {endless!r}])
        database.Database(pathlib.Path({str(filled)!r}))
    """
    assert subprocess.run([sys.executable, "-c", program], timeout=60).returncode == -9
    with closing(LocalStore(filled)) as store:
        assert rows(store, "select count(*) from spans") == [[3]]


def test_another_programs_database_is_left_alone(db):
    with duckdb.connect(db) as theirs:
        theirs.execute("create table spans as select 1")
    before = db.read_bytes()
    with pytest.raises(SpanscoreError, match="another program's database"):
        LocalStore(db)
    assert db.read_bytes() == before


@pytest.mark.parametrize("name", ["traces.json", "data.csv", "old.duckdb"])
def test_a_file_that_is_no_database_is_left_alone(tmp_path, name):
    (tmp_path / name).write_text('{"a": 1}')
    with pytest.raises(SpanscoreError, match=f"Cannot open the store .*{name}"):
        LocalStore(tmp_path / name)
    assert (tmp_path / name).read_text() == '{"a": 1}'


@pytest.mark.parametrize("name", ["it's here.db", "internal.duckdb", "spans", "md:x"])
def test_any_file_name_will_do(tmp_path, name):
    with closing(LocalStore(tmp_path / name)) as store:
        assert rows(store, "select count(*) from spans") == [[0]]
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_every_view_and_column_is_documented(store):
    words = set(
        re.findall(r"\w+", " ".join(re.findall("`(.*?)`", (ROOT / "docs/sql.md").read_text())))
    )
    for view in schema.VIEWS:
        assert {view, *store.query(f"from {view}").column_names} <= words


def test_no_released_migration_is_edited():
    """Stores that people have would not get the change. Add a migration, and its digest here."""
    digests = [hashlib.sha256(one.encode()).hexdigest()[:16] for one in schema.MIGRATIONS]
    assert digests == ["c40d09131f13f8b0"]
