"""The commands and the pages on a lake in a folder, with a coordinator and a collector."""

import json
from contextlib import closing
from datetime import UTC, datetime

import pytest
from prometheus_client import CollectorRegistry

from spanscore import evaluate
from spanscore.analysis.browsing import TraceFilter, described, matching
from spanscore.otlp.send import send
from spanscore.otlp.tally import Tally
from spanscore.store.api import Changes
from spanscore.store.location import Lake
from spanscore.store.sharing import hold
from spanscore.trace.records import Batch
from spanscore.web.dashboards.catalogue import BUILT_IN
from spanscore.web.dashboards.census import take_census
from spanscore.web.dashboards.filling import Source
from spanscore.web.dashboards.scope import Scope
from spanscore.web.dashboards.time_range import HOUR, MINUTE, TimeRange
from spanscore.web.dashboards.vitals import Vitals
from tests.agents import write_pack
from tests.command import command
from tests.server import Server, eventually, figures
from tests.support import ROOT
from tests.web.dashboards.stores import NOW, add, panels_of, score
from tests.web.support import turn

TRACES = ROOT / "examples" / "traces.json"
PAGE = {"accept": "text/html"}
SCORES = "SELECT trace_id, stage, span_id, outcome, score FROM scores ORDER BY ALL"
HISTORY = ("spans", "arrivals", "traces", "tool_calls", "scores")
PACK = """
name: watched
pipeline: [{name: no-errors, scorer: no_errors}]
tasks: [{name: stars, scale: [1, 5]}]
alerts: [{name: failing, type: sql, sql: "SELECT count(*) > 0 FROM traces WHERE span_count = 2"}]
"""


def rows(db, query):
    return command("sql", query, "--format", "json", "--db", db).json


def test_commands_give_on_a_lake_what_they_give_on_a_file(tmp_path, db, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "There is no store" in command("runs", "--db", "lake/", expect=2).stderr
    command("replay", TRACES, "--db", db)
    assert "16 traces" in command("copy", "lake/", "--db", db).stderr
    assert rows("lake", SCORES) == rows(db, SCORES) != []
    trace_id = rows(db, SCORES)[0]["trace_id"]
    for words in (["show", trace_id[:8]], ["export"]):
        assert command(*words, "--db", "lake").stdout == command(*words, "--db", db).stdout != ""

    run = evaluate("tool-use", TRACES, db="lake/")
    (tmp_path / "etc").mkdir()
    (tmp_path / "etc/settings.yaml").write_text("db: ../lake/")
    monkeypatch.setenv("SPANSCORE_CONFIG", "etc/settings.yaml")
    monkeypatch.setenv("SPANSCORE_DB", "")  # so that what the command sets is undone
    assert run.run_id in command("runs").stdout
    assert "Deleted 1 trace" in command("delete", "--trace", trace_id, "--yes").stdout
    assert "--retain" in command("serve", "--max-size", "1GB", expect=2).stderr


def test_the_last_hour_is_shown_as_on_a_file_and_without_the_older_files(tmp_path, db):
    now, folder = datetime.now(UTC), tmp_path / "lake"
    tool = {"openinference.span.kind": "TOOL", "tool.name": "look_up"}

    def fill(store, first, ages):
        add(store, [NOW - now + age for age in ages], tool, first, status="ERROR")
        store.save(Changes(scores=[score(first, "failed")]))

    def listed(store, limit, **edge):
        return described(store, matching(store, TraceFilter(), limit, **edge), TraceFilter())

    def shown(store):
        with closing(Vitals(Tally(CollectorRegistry()), store)) as vitals:
            source = Source(store, vitals, Scope(TimeRange.covering(now - HOUR, now), {}))
            panels = [panels_of(source, name) for name in BUILT_IN if name != "collector"]
            assert panels_of(source, "collector")["Scoring errors"] is None
            return panels, take_census(source).counts["shown"], listed(store, 2)

    with closing(hold(db)) as file, closing(hold(Lake(str(folder)))) as lake:
        for store in (file, lake):
            fill(store, 1, [5 * HOUR, 100 * HOUR, 9000 * HOUR])
        older = [one for name in HISTORY for one in folder.glob(f"part={name}/*/*.parquet")]
        for store in (file, lake):
            fill(store, 4, [MINUTE, 2 * MINUTE])
        for edge in ({}, {"before": f"{1:032x}"}, {"after": f"{2:032x}"}):
            assert listed(lake, 4, **edge) == listed(file, 4, **edge) != []
        expected = shown(file)
    assert len(older) >= len(HISTORY)
    for one in older:
        one.unlink()
    with closing(hold(Lake(str(folder)))) as lake:
        assert shown(lake) == expected


@pytest.fixture
def lake(tmp_path):
    """The same folder under two names, as two machines may mount it."""
    (tmp_path / "lake").mkdir()
    (tmp_path / "mount").symlink_to(tmp_path / "lake")
    return tmp_path / "lake", tmp_path / "mount"


def test_a_collector_takes_spans_alone_and_shows_what_the_coordinator_makes_of_them(
    lake, tmp_path, monkeypatch
):
    monkeypatch.setenv("SPANSCORE_TOKEN", "the-admins-token")
    monkeypatch.setenv("SPANSCORE_RETAIN", "30d")
    bearer = {"authorization": "Bearer the-admins-token"}
    with Server(lake[1]) as collector:
        collector.http.headers.update(bearer)
        assert "Nothing is scored until" in collector.output
        assert "heeds --settle. This one does not" in collector.output
        failing, fine = turn("first", error="broken"), turn("second", text="hunter2")
        collector.send(failing)
        assert collector.rows("SELECT count(*) FROM spans") == [[2]]
        assert "No coordinator is running" in collector.http.get("/traces").text
        assert figures(collector)["spanscore_coordinator_up"] == {(): 0}

        flags = "--coordinator", "--pack", write_pack(tmp_path, PACK), "--redact-pattern", "hunter2"
        with Server(lake[0], *flags) as coordinator:
            eventually(lambda: "No coordinator" in collector.http.get("/runs").text, False)
            assert sum(send([Batch(fine)], f"grpc://{collector.grpc}")) == 2
            collector.wait_for("SELECT outcome FROM scores ORDER BY 1", [["failed"], ["passed"]])
            assert "hunter2" not in json.dumps(collector.rows("SELECT attributes FROM spans"))
            collector.wait_for("SELECT name FROM alerts", [["failing"]])

            trace_id, [[run_id]] = failing[0].trace_id, collector.rows("SELECT run_id FROM runs")
            told = {
                "/": "Alert: ",
                "/alerts": f"{coordinator.url}/alerts",
                "/traces?outcome=failed": trace_id,
                f"/traces/{trace_id}": "broken",
                f"/runs/{run_id}/items": "first",
                "/review/new": "stars",
            }
            for address, text in told.items():
                page = collector.http.get(address, headers=PAGE)
                assert (page.status_code, text in page.text) == (200, True), address
            for address in ("/packs/watched", "/settings", "/evaluate?pack=fdl"):
                page = collector.http.get(address, headers=PAGE)
                assert (page.status_code, coordinator.url + address in page.text) == (421, True)
                assert coordinator.http.get(address, headers=bearer).status_code == 200
            assert collector.http.post("/alerts/accept?alert=x").status_code == 421

            label = {"trace_id": trace_id, "task": "stars", "label": "many"}
            assert collector.http.post("/api/labels", json=label).status_code == 400
            assert collector.http.post("/api/labels", json=label | {"label": 4}).status_code == 204
            signed_in = collector.http.post("/sign-in", data={"token": "the-admins-token"})
            coordinator.http.cookies.update(signed_in.cookies)
            assert coordinator.rows("SELECT task FROM labels") == [["stars"]]
        eventually(lambda: "No coordinator" in collector.http.get("/runs").text, True)
    assert "Traceback" not in collector.output + coordinator.output
