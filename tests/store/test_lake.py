"""What only a lake has. The tests beside this file run on one too."""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake

from spanscore.errors import SpanscoreError, SqlError
from spanscore.evals.packs import load_pack
from spanscore.store import revisions, schema
from spanscore.store.api import MAIN_LANE, Changes
from spanscore.store.lake import compaction, files, inbox, layout, log, reading, seat
from spanscore.store.lake.store import LakeStore
from spanscore.store.lake.upkeep import Upkeep
from spanscore.store.local import LocalStore
from spanscore.store.location import Lake, location_of
from spanscore.store.rows import CountedRow, ItemRow, RunRow
from spanscore.store.saved import Shelf
from spanscore.trace.records import Batch
from tests.agents import agent, llm, rows, trace_id, whole
from tests.agents import log as log_record
from tests.analysis.scoring import score_live
from tests.command import command
from tests.server import eventually
from tests.store.test_project import full, tables  # noqa: F401
from tests.support import START_NS, span

HOUR_NS = 3600 * 10**9


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "a läke"


@pytest.fixture
def another(folder):
    """Opens the lake once more, as another process would."""
    with ExitStack() as opened:
        yield lambda: opened.enter_context(closing(LakeStore(Lake(str(folder)))))


def contents(store):
    return {
        table: sorted(store.query(f"FROM internal.{table}").to_pylist(), key=repr)
        for table in layout.tables()
    }


def test_what_collectors_acknowledge_is_there_once_with_no_coordinator(another):
    one, other = another(), another()
    one.ingest(Batch([agent(name="first"), llm()], [log_record()]))
    other.accept(Batch([agent(name="second"), llm(), agent(2)], [log_record(), log_record(2)]))
    one.accept(Batch([agent(name="third", start=-(10**9))]))
    names = "SELECT name FROM spans WHERE kind = 'AGENT' ORDER BY trace_id"
    counts = "SELECT (SELECT count(*) FROM spans), count(*) FROM logs"
    for _ in ("in the inbox", "admitted"):
        assert (rows(other, names), rows(other, counts)) == ([["third"], ["agent"]], [[3, 2]])
        assert other.backlog() == other.unsettled() == 2
        one.catch_up()
    assert rows(other, "SELECT count(*) FROM internal.spans") == [[3]]


def test_quiet_goes_by_commits_and_not_past_what_is_still_in_the_inbox(another):
    store = another()
    store.accept(Batch([agent(1)]))
    time.sleep(0.5)
    store.catch_up()
    assert store.due(MAIN_LANE, settle=0.5, timeout=9, limit=9).revisions
    store.ingest(Batch([agent(2)]))
    store.accept(Batch([llm(2)]))
    settle = 0.2 + time.time() - rows(store, "SELECT max(arrived_at) FROM internal.queue")[0][0]
    time.sleep(0.3)
    assert trace_id(2) not in store.due(MAIN_LANE, settle=settle, timeout=9, limit=9).revisions


@pytest.mark.parametrize(("meanwhile", "tries", "stale"), [(1, 2, [trace_id(1)]), (2, 1, [])])
def test_a_save_is_worked_out_again_only_if_its_traces_changed(
    another, monkeypatch, meanwhile, tries, stale
):
    store, other, tried = another(), another(), []
    store.ingest(Batch([agent(1)]))
    due, save = store.due(MAIN_LANE, settle=0, timeout=0, limit=9).revisions, store._save

    def interrupted(cursor, changes):
        tried.append(cursor)
        if len(tried) == 1:
            other.ingest(Batch([llm(meanwhile)]))
            other.compact()
        return save(cursor, changes)

    monkeypatch.setattr(store, "_save", interrupted)
    assert store.save(Changes(revisions=due, finished_lane=MAIN_LANE)) == stale
    assert len(tried) == tries
    assert rows(store, "SELECT key FROM internal.queue") == [[trace_id(meanwhile)]]


def test_a_session_that_is_deleted_as_it_is_scored_stays_deleted(another, monkeypatch):
    store, other = another(), another()
    store.save(Changes(runs=[RunRow("run", "pack", "1", False, "", "", None, time.time_ns())]))
    item = ItemRow("run", "s", 0, None, "s", "Secret.", None, None, "{}", *[None] * 6)
    commit = store._database.commit

    def overtaken(*transaction):
        monkeypatch.undo()
        other.save(Changes(deleted_sessions=["s"]))
        commit(*transaction)

    monkeypatch.setattr(store._database, "commit", overtaken)
    store.save(Changes(items=[item]))
    assert rows(store, "FROM items") == []


def test_a_commit_whose_answer_is_lost_is_not_made_again(another, monkeypatch):
    store = another()
    store.save(Changes(counted=[CountedRow(1, 1)]))
    follow = store._database.log._follow

    def unanswered(*commit):
        monkeypatch.undo()
        follow(*commit)
        monkeypatch.setattr(compaction, "_FAN_IN", 2)
        another().compact()  # so its files are no longer to be seen
        return False

    monkeypatch.setattr(store._database.log, "_follow", unanswered)
    store.save(Changes(counted=[CountedRow(2, 2)]))
    assert rows(store, "SELECT digest FROM internal.counted ORDER BY 1") == [[1], [2]]


def test_a_backlog_is_admitted_by_its_decoded_size(another, monkeypatch):
    monkeypatch.setattr(files, "GROUP_BYTES", 100_000)
    monkeypatch.setattr(inbox, "_MOST_BYTES", 500_000)
    store = another()
    for trace in range(1, 5):
        store.accept(Batch([span(n, None, {"a": "x" * 100_000}, trace=trace) for n in (1, 2, 3)]))
    assert store._admit_some()
    assert rows(store, "SELECT count(*) FROM internal.spans") == [[6]]


def test_a_scan_that_finds_nothing_is_stopped_too(another, monkeypatch):
    def endless(*arguments, **options):
        while time.monotonic() < deadline:
            yield layout.schemas()["runs"].empty_table().select(["pack"])

    store, deadline = another(), time.monotonic() + 60
    monkeypatch.setattr(store._database.reader, "deleted", lambda *_: None)
    monkeypatch.setattr(store._database.reader, "scan", endless)
    with pytest.raises(SqlError, match="was stopped"):
        store.query("SELECT pack FROM runs", timeout=0.5)
    assert time.monotonic() < deadline


def test_writers_at_once_lose_nothing_and_double_nothing(another):
    def write(number):
        store = another()
        for step in range(4):
            store.ingest(Batch(whole(1 + step) + whole(10 * number + step)))
            Shelf(store, "thing", int).put("shared", number)
            compaction.compact(store._database, thorough=False) if number == 1 else None

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(write, (1, 2, 3)))
    store = another()
    assert rows(store, "SELECT count(*), count(DISTINCT trace_id) FROM spans") == [[48, 16]]
    assert rows(store, "SELECT count(*) FROM internal.saved") == [[1]]


def test_compaction_changes_no_row_and_vacuum_takes_what_was_deleted(another, folder, monkeypatch):
    kept = {"delta.deletedFileRetentionDuration": "interval 0 seconds"}
    monkeypatch.setattr(log, "_PROPERTIES", log._PROPERTIES | kept)
    store = another()
    for number in range(1, 10):
        store.ingest(Batch(whole(number, "Secret." if number == 4 else "Done.")))
    score_live(store, load_pack("agent-health"), whole(4, "Secret.") + whole(5))
    store.save(Changes(deleted_traces=[trace_id(4)]))
    (folder / "notes.txt").write_text("not ours")
    before, count = contents(store), len(list(folder.rglob("*.parquet")))
    for step in (lambda: compaction.compact(store._database, thorough=False), store.compact):
        step()
        assert contents(another()) == before
    upkeep = Upkeep(store._database)
    upkeep.vacuum(), upkeep.vacuum()
    left = list(folder.glob("part=*/*/*.parquet"))
    assert len(left) < count / 3
    assert not [file for file in left if "Secret" in str(pq.ParquetFile(file).read().to_pylist())]
    assert contents(another()) == before
    assert (folder / "notes.txt").exists()


def test_a_process_that_slept_through_the_logs_cleaning_goes_on(another, folder, monkeypatch):
    short = {"delta.logRetentionDuration": "interval 0 seconds", "delta.checkpointInterval": "2"}
    monkeypatch.setattr(log, "_PROPERTIES", log._PROPERTIES | short)
    asleep, awake = another(), another()
    asleep.accept(Batch([agent(1)]))
    for number in range(2, 8):
        awake.accept(Batch([agent(number)]))
    Upkeep(awake._database).vacuum()
    assert not (folder / "_delta_log" / f"{2:020d}.json").exists()
    asleep.accept(Batch([agent(8)]))
    assert rows(asleep, "SELECT count(*) FROM spans") == [[8]]
    assert rows(awake, "SELECT count(*) FROM spans") == [[8]]


@pytest.mark.parametrize("merged", [False, True])
def test_a_window_or_a_trace_is_read_without_the_rest(another, monkeypatch, merged):
    monkeypatch.setattr(files, "GROUP_BYTES", 5000)
    monkeypatch.setattr(reading, "_SMALL_BYTES", 0)
    monkeypatch.setattr(revisions, "_LEAST_GAP", 1)
    store, ids = another(), random.Random(0).sample(range(1, 10**6), 120)
    for hour in range(12):
        start = START_NS + hour * HOUR_NS
        store.ingest(Batch([span(1, trace=n, start_ns=start) for n in ids[hour::12]]))
    store.ingest(Batch([span(2, 1, trace=ids[0])]))  # hours late
    if merged:
        store.compact()
    fetch, fetched = reading.Reader._fetch_group, []

    def counting(self, file, *rest):
        piece = fetch(self, file, *rest)
        fetched.append(piece.num_rows * (file.part == "spans"))
        return piece

    monkeypatch.setattr(reading.Reader, "_fetch_group", counting)
    last_hour = f"start_time >= make_timestamptz({(START_NS + 11 * HOUR_NS) // 1000})"
    for read, found in [
        (lambda store: rows(store, f"SELECT name FROM spans WHERE {last_hour}"), 10),
        (lambda store: rows(store, f"FROM spans WHERE trace_id = '{trace_id(ids[5])}'"), 1),
        (lambda store: rows(store, f"FROM spans WHERE trace_id = '{trace_id(ids[0])}'"), 2),
        (lambda store: store.read_some([trace_id(ids[0])])[0].records, 2),
        (lambda store: store.read_some([trace_id(ids[1]), trace_id(ids[11])]), 2),
    ]:
        fetched.clear()
        assert len(read(another())) == found
        assert 0 < sum(fetched) <= 60


def test_pruning_leaves_out_no_row_that_a_filter_wants(another, monkeypatch):
    monkeypatch.setattr(files, "GROUP_BYTES", 1000)
    monkeypatch.setattr(reading, "_SMALL_BYTES", 0)
    rng, writer = random.Random(0), another()
    times = [0, 1, START_NS, START_NS + 1000, START_NS + 999_000, START_NS + HOUR_NS, 2**64 - 1]
    groups = [[0, 0], times[2:5], [0, *times[4:6]], [1, times[6]], times]
    with closing(LocalStore(None)) as file:
        for number, group in enumerate(groups):
            batch = Batch(
                [span(n + 1, trace=number + 1, start_ns=ns) for n, ns in enumerate(group)]
            )
            writer.ingest(batch), file.ingest(batch)
        terms = [
            f"start_time {sign} make_timestamptz({ns // 1000})"
            for sign in ("<", "<=", "=", "<>", ">=", ">")
            for ns in times
        ]
        terms += 9 * ["start_time IS NULL", "start_time IS NOT NULL", f"trace_id = '{trace_id(3)}'"]
        reader = another()  # which goes by the log, and not by what it wrote
        for _ in range(50):
            where = rng.choice(["{}", "{} AND {}", "{} OR {}", "NOT ({} OR {})"])
            where = where.format(*rng.sample(terms, 2))
            query = f"SELECT trace_id, span_id FROM internal.spans WHERE {where} ORDER BY ALL"
            assert rows(reader, query) == rows(file, query), where


def test_there_is_one_coordinator_and_a_dead_one_is_waited_out(another, monkeypatch):
    monkeypatch.setattr("spanscore.store.lake.store.BEAT_SECONDS", 0.05)
    first, second = another(), another()
    with first.coordinating("http://first"):
        first.serve_lanes(["live-1"], [MAIN_LANE])
        assert second.live_runs() == ["live-1"]
        with pytest.raises(SpanscoreError, match="coordinator already, at http://first"):
            second.coordinating("http://second").__enter__()
        second.accept(Batch(whole()))
        eventually(lambda: rows(second, "SELECT count(*) FROM internal.spans"), [[3]])
    assert second.coordinator() is None
    monkeypatch.setattr(seat, "_LEASE_SECONDS", 0.5)
    first._seat.keep(first._me())  # as it is left by kill -9
    with second.coordinating("http://second"):
        assert second.coordinator().url == "http://second"


def test_a_store_is_copied_into_a_lake_and_back_whole(full, folder, another, db):  # noqa: F811
    def in_order(store):
        return {name: sorted(found, key=repr) for name, found in tables(store).items()}

    assert "1 label" in command("copy", f"{folder}/", "--db", full).stderr
    assert "a lake already" in command("copy", f"{folder}/", "--db", full, expect=2).stderr
    command("copy", db, "--db", folder)
    assert in_order(db) == in_order(full)
    store = another()
    assert store.backlog() == 1
    assert len(store.read_some([trace_id(1)])[0].records.spans) == 3
    # Any reader of Delta Lake can open it.
    read = DeltaTable(folder).to_pyarrow_dataset().to_table(["part", "end_ns"]).to_pylist()
    assert max(row["end_ns"] for row in read if row["part"] == "spans") == 2**64 - 1


def test_no_lake_is_made_among_other_things_or_opened_if_it_is_not_ours(folder, monkeypatch):
    folder.mkdir()
    (folder / "thesis.txt").touch()
    with pytest.raises(SpanscoreError, match=r"such as thesis\.txt"):
        LakeStore(Lake(str(folder)))
    write_deltalake(folder / "theirs", layout.schemas()["touched"].empty_table())
    with pytest.raises(SpanscoreError, match="another program's"):
        LakeStore(Lake(str(folder / "theirs")))
    LakeStore(Lake(str(folder / "newer"))).close()
    monkeypatch.setattr(schema, "MIGRATIONS", ())
    with pytest.raises(SpanscoreError, match="from a newer spanscore"):
        LakeStore(Lake(str(folder / "newer")))


def test_a_damaged_file_is_named(another, folder):
    another().accept(Batch(whole()))
    [file] = folder.glob("part=spans_inbox/*/*")
    file.write_bytes(b"not Parquet")
    with pytest.raises(SpanscoreError, match=f"{file.name} is damaged"):
        rows(another(), "FROM spans")


def test_a_lake_has_one_format_so_far():
    """With another, `Log` has to bring an older lake's schema and files up to date."""
    assert len(schema.MIGRATIONS) == 1


def test_with_no_credentials_nothing_is_asked(monkeypatch):
    monkeypatch.setattr("os.environ", {"AWS_ENDPOINT_URL": "http://127.0.0.1:1"})
    monkeypatch.setattr("pyarrow.fs.S3FileSystem", None)  # should the guard fail
    with pytest.raises(SpanscoreError, match="needs credentials"):
        LakeStore(Lake("s3://bucket/prefix"))


def test_what_db_names(tmp_path):
    assert location_of("S3://bucket/a/b/") == Lake("s3://bucket/a/b")
    assert location_of(tmp_path) == location_of(f"{tmp_path}/") == Lake(str(tmp_path))
    assert location_of("new/") == Lake(str(Path("new").absolute()))
    assert location_of("new") == Path("new")
    for odd in ("s3://", "s3://key:secret@bucket", "gs://bucket", "http://localhost:4318"):
        with pytest.raises(SpanscoreError, match="s3://BUCKET/PREFIX") as refusal:
            location_of(odd)
        assert "secret" not in str(refusal.value)
