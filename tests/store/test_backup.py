import os
import resource
import signal
import zipfile
from contextlib import closing

import pytest

from spanscore.store import schema
from spanscore.store.local import LocalStore
from spanscore.store.snapshot import uploads_folder
from spanscore.trace.records import Batch
from tests.agents import agent, rows, whole
from tests.command import command
from tests.server import Server
from tests.store.test_project import full, tables  # noqa: F401


@pytest.fixture(scope="module")
def backup(full):  # noqa: F811
    (uploads_folder(full) / "1" / "rows.csv").write_text("input")
    command("backup", path := full.with_name("backup"), "--db", full)
    return path


def test_a_restored_backup_has_the_same_rows_and_files(backup, db):
    assert "1 label" in command("restore", backup, "--db", db).stderr
    assert tables(db) == tables(backup.with_name("full.duckdb"))
    assert (uploads_folder(db) / "1" / "rows.csv").read_text() == "input"


def test_a_backup_beside_a_server_replaces_the_last_and_is_migrated(db, tmp_path, monkeypatch):
    with Server(db) as server:
        for number, where in ((1, ["--db", db]), (2, ["--url", server.url])):
            server.send(whole(number))
            command("backup", tmp_path / "backup", *where)
    later = (*schema.MIGRATIONS, "ALTER TABLE internal.spans ADD COLUMN extra TEXT DEFAULT 'x'")
    monkeypatch.setattr(schema, "MIGRATIONS", later)
    command("restore", tmp_path / "backup", "--db", new := tmp_path / "new.duckdb")
    with closing(LocalStore(new)) as store:
        assert rows(store, "SELECT extra, count(*) FROM internal.spans GROUP BY 1") == [["x", 6]]


def test_a_backup_is_private(backup):
    assert backup.stat().st_mode & 0o777 == 0o600


def test_neither_command_overwrites_a_store(backup, db):
    LocalStore(db).close()
    assert "exists already" in command("restore", backup, "--db", db, expect=2).stderr
    assert "is no backup" in command("backup", db, "--db", db, expect=2).stderr
    assert tables(db)["spans"] == []


@pytest.mark.parametrize("harm", ["cut", "flipped", "empty", "another zip"])
def test_a_damaged_backup_makes_no_store(backup, db, tmp_path, harm):
    good, path = backup.read_bytes(), tmp_path / "harmed"
    at = good.index(b"tables/spans.arrows") + 200
    flipped = good[:at] + bytes([good[at] ^ 1]) + good[at + 1 :]
    path.write_bytes({"cut": good[:-30], "flipped": flipped}.get(harm, b""))
    if harm == "another zip":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("contents.json", "[]")
    assert (
        "damaged, cut short or no backup" in command("restore", path, "--db", db, expect=2).stderr
    )
    assert list(tmp_path.iterdir()) == [path]


def test_a_full_disk_spares_the_earlier_backup(db, tmp_path):
    LocalStore(db).close()
    command("backup", path := tmp_path / "backup", "--db", db)
    earlier = path.read_bytes()
    with closing(LocalStore(db)) as store:
        store.ingest(Batch([agent(1, os.urandom(500_000).hex())]))
    command("backup", larger := tmp_path / "larger", "--db", db)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    assert signal.getsignal(signal.SIGXFSZ) == signal.SIG_IGN
    resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, limits[1]))
    try:
        refusals = [
            command("backup", path, "--db", db, expect=2),
            command("restore", larger, "--db", tmp_path / "new.duckdb", expect=2),
        ]
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert all("File too large" in refusal.stderr for refusal in refusals)
    assert path.read_bytes() == earlier
    assert set(tmp_path.iterdir()) == {db, path, larger}
