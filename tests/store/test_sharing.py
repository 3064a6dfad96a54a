import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from spanscore.errors import StoreError
from spanscore.store import sharing
from tests.agents import rows, whole, write_pack, write_traces
from tests.server import Server, eventually, spanscore, sql


def test_commands_take_turns_with_no_server(tmp_path, db):
    files = [write_traces(tmp_path / f"{n}.json", whole(n)) for n in range(1, 5)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda file: spanscore("replay", file, "--db", db), files))
    assert sql(db, "select count(distinct trace_id) n, count(*) s from scored_traces") == [
        {"n": 4, "s": 4 * len(sql(db, "select distinct stage from scores"))}
    ]


def test_a_server_starts_while_a_command_is_scoring_and_takes_its_rows(tmp_path, db):
    checks = """
        import pathlib, time
        def waits(item):
            here = pathlib.Path(__file__)
            here.with_name("scoring").touch()
            while not here.with_name("go").exists():
                time.sleep(0.02)
            return True
    """
    pack = write_pack(
        tmp_path, "{name: p, pipeline: [{name: s, scorer: 'checks.py:waits'}]}", checks
    )
    file = write_traces(tmp_path / "t.json", whole())
    spanscore("replay", file, "--db", db)
    with ThreadPoolExecutor() as pool:
        running = pool.submit(spanscore, "run", pack, "--db", db)
        try:
            eventually((tmp_path / "scoring").exists, True)
            with Server(db) as server:
                (tmp_path / "go").touch()
                running.result()
                assert server.rows("select outcome from scores where pack = 'p'") == [["passed"]]
        finally:
            (tmp_path / "go").touch()


def test_commands_go_through_the_server(tmp_path, db):
    pack = write_pack(tmp_path, "{name: mine, pipeline: [{name: s, scorer: has_answer}]}")
    file = write_traces(tmp_path / "t.json", whole())
    with Server(db, "--settle", "1h") as server:
        spanscore("replay", file, "--pack", pack, "--db", db)
        assert sql(db, "select distinct pack from scores order by 1") == [
            {"pack": "agent-health"},
            {"pack": "mine"},
        ]
        run = json.loads(spanscore("run", pack, "--json", "--url", server.url).stdout)
        assert run["pass_rate"] == 1
        assert "has-answer" in spanscore("show", "0000", "--db", db).stdout
        assert "nope" in spanscore("sql", "select nope", "--db", db, expect=2).stderr
        second = spanscore("serve", "--db", db, "--port", 0, "--grpc-port", 0, expect=2)
        assert f"Another server already holds {db}, at {server.url}" in second.stderr
    assert not Path(f"{db}.server").exists()


def test_the_note_of_a_killed_server_misleads_nobody(tmp_path, db):
    with Server(db) as server:
        server.send(whole())
        server.kill()
    assert sql(db, "select count(*) n from spans") == [{"n": 3}]


@pytest.mark.parametrize("store", ["file"], indirect=True)
def test_a_server_for_another_store_is_not_used(tmp_path, store, db, monkeypatch):
    monkeypatch.setattr(sharing, "WAIT_SECONDS", 0.3)
    with Server(tmp_path / "other.duckdb") as other:
        Path(f"{db}.server").write_text(json.dumps({"url": other.url, "instance": "old"}))
        with sharing.open_store(db) as shared, pytest.raises(StoreError, match="Close the program"):
            rows(shared, "select 1")
