"""The pages of runs and their downloads, as the server gives them."""

import csv
import html
import io
import json
import re
from contextvars import copy_context
from xml.etree import ElementTree

import openpyxl
import pyarrow.parquet as pq
import pytest

from spanscore.evals.runs.background import Progress
from spanscore.tokens import Role
from spanscore.web.access.visitor import Visitor, visitor
from spanscore.web.rendering import render
from spanscore.web.runs.downloads import RUN_FILES
from tests.agents import trace_id
from tests.command import command
from tests.server import eventually
from tests.web.runs.shop import NEW, ODD_ID
from tests.web.support import BIG, HOSTILE


@pytest.fixture
def get(server):
    def get(path, status=200, **query):
        reply = server.http.get(path, params=query or None, headers={"accept": "text/html"})
        assert reply.status_code == status, reply.text
        return reply

    return get


def words(reply):
    return " ".join(html.unescape(re.sub(r"</?mark>|(<[^>]*>)", _gap, reply.text)).split())


def _gap(tag):
    return " " if tag[1] else ""


def links(reply, start):
    found = map(html.unescape, re.findall(r'href="([^"]*)"', reply.text))
    return [link for link in found if link.startswith(start)]


def item_ids(reply):
    return [int(id_) for id_ in re.findall(r"/item\?id=(\d+)", reply.text)]


def test_the_list_is_paged_and_filtered_by_pack(get, shop):
    def ticks(**query):
        return re.findall(r'name="run" value="([^"]*)"', get("/runs", **query).text)

    first, second = ticks(), ticks(page=2)
    assert len(first) == 50
    assert second[-1] == "nightly-0"
    assert not set(first) & set(second)
    assert ticks(pack=HOSTILE) == [shop.rescored, shop.new, shop.old]
    assert "suite, model, scoring 8 of 8" in words(get("/runs"))
    assert "not that many" in words(get("/runs", page=9))


def test_a_count_leads_to_its_items(get):
    run = get("/runs/many")
    assert "spanscore sql" not in run.text
    assert "These are the first few" in run.text
    assert "/runs/many/items?outcome=failed" in links(run, "/runs/many/items")
    [link] = links(run, "/runs/many/items?outcome=failed&stage=even")
    assert item_ids(get(link)) == list(range(101, 120, 2))


@pytest.mark.parametrize(
    ("query", "ids"),
    [
        ({"outcome": "failed"}, [*range(100, 116), 117, 119]),
        ({"outcome": "error"}, [116, 118]),
        ({"outcome": "error", "stage": "check"}, [115, 116, 117, 118]),
        ({"outcome": "skipped", "stage": "check"}, [119]),
        ({"outcome": "passed", "page": 2}, list(range(50, 100))),
        ({"page": 3}, list(range(80, 100))),
        ({"q": " QUESTION 11"}, [*range(110, 116), 117, 119, 116, 118, 11]),
        ({"q": "why 7."}, [7]),
        ({"q": "why 7.", "stage": "even"}, []),
        ({"q": "%"}, []),
        ({"q": "' OR true --"}, []),
        ({"page": 10**9}, []),
    ],
)
def test_items_are_filtered_searched_and_paged(get, query, ids):
    assert item_ids(get("/runs/many/items", **query)) == ids


def test_the_tabs_count_what_the_search_finds(get):
    found = get("/runs/many/items", q="question 11", outcome="error")
    assert "All 11 Failed 8 Errors 2 Passed 1 Skipped 0" in words(found)
    assert "/runs/many/items?page=2&outcome=passed" in links(
        get("/runs/many/items", outcome="passed"), "/runs"
    )


def test_an_item_has_its_judges_exact_prompt_and_reply(get, server, shop):
    [[messages, reply]] = server.rows(
        f"SELECT messages, reply FROM eval_calls WHERE run_id = '{shop.new}' AND item_id = 'france'"
    )
    shown = html.unescape(get(f"/runs/{shop.new}/item", id="france").text)
    assert all(text in shown for text in (reply, *(one["content"] for one in messages)))
    whole = get(f"/runs/{shop.new}/item", id=ODD_ID, download="item.json").json()
    assert (whole["id"], whole["output"]) == (ODD_ID, NEW[ODD_ID])


def test_an_item_has_its_tool_calls_and_leads_to_its_trace(get, shop):
    item = get(f"/runs/{shop.traced}/item", id=trace_id(22))
    assert 'lookup (failed) {"id": 1}' in words(item)
    assert f"/traces/{trace_id(22)}" in links(item, "/traces/")


def test_a_repeated_item_opens_on_its_worst_try(get):
    assert "Output flaky 1" in words(get("/runs/flaky/item", id="x"))
    assert "Output flaky 0" in words(get("/runs/flaky/item", id="x", repeat=0))
    pair = words(get("/compare", a="steady", b="flaky"))
    assert "A passed check Item steady 0 B failed check Item flaky 1" in pair


def test_changed_scoring_is_explained_with_a_way_on(get, shop):
    stopped = get("/compare", a=shop.old, b=shop.rescored)
    assert "stage kind was removed" in words(stopped)
    assert "Side by side" not in stopped.text
    [anyway] = links(stopped, "/compare?allow_changed_scoring")
    compared = get(anyway)
    assert "The scoring differs" in words(compared)
    assert all("allow_changed_scoring" in link for link in links(compared, "/compare?"))


def test_two_slices_are_compared(get):
    assert 'value="version=2"' in get("/compare").text
    compared = get("/compare", a="version=1", b="version=2", pack="tools", since="2001-01-01")
    assert "from 100.0% to 50.0%" in words(compared)
    assert "Trace Done. B failed tools-work Trace Sorry." in words(compared)
    assert links(compared, f"/traces/{trace_id(22)}?span=")


@pytest.mark.parametrize(
    ("a", "b", "told"),
    [
        ("version=1", "version=9", "No scored trace has version=9"),
        ("version=1", "service=shop", "would be on both sides"),
        ("version=1", "many", "“many” is no slice"),
        ("version=1", "nope > 1", "nope"),
        ("many", "gone", "“gone” is neither a run nor a slice"),
    ],
)
def test_a_mistake_is_told_in_the_form(get, a, b, told):
    reply = get("/compare", 400, a=a, b=b)
    assert told in words(reply)
    assert re.search(f'value="{a}"( selected| list)', reply.text)


def test_a_name_is_never_a_files(get, shop):
    baseline = shop.folder / "baseline.json"
    baseline.write_bytes(get(f"/runs/{shop.old}", download="baseline.json").content)
    told = command("compare", baseline, shop.new, "--db", shop.db, "--json").json
    assert told["counts"]["broken"] == 2
    assert "neither a run nor" in words(get("/compare", 400, a=str(baseline), b=shop.new))
    pack = str(shop.folder / "pack.yaml")  # which names the pack `tools`
    get("/history", 404, pack=pack)
    get("/runs", 404, pack=pack)
    assert "did not score" in words(get("/compare", 400, a="version=1", b="version=2", pack=pack))


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/runs/gone", 404),
        ("/runs/gone/items", 404),
        ("/runs/many/item?id=gone", 404),
        ("/runs/many/item?id=1&repeat=5", 404),
        ("/runs/many/items?outcome=odd", 400),
        ("/runs/many/items?page=0", 400),
        ("/runs/many?download=../pack.yaml", 400),
        ("/runs/cut-short?download=baseline.json", 400),
        ("/campaigns/gone", 404),
        ("/history?pack=shop&by=odd", 400),
        ("/diagnose?run=gone", 404),
        ("/diagnose", 400),
    ],
)
def test_a_wrong_address_gets_a_page_that_says_so(get, path, status):
    assert 'id="problem"' in get(path, status).text


def test_a_campaign_is_a_heat_map_along_any_axis(get, shop):
    by_model = get(f"/campaigns/{shop.campaign}")
    assert "suite · scoring words trigrams refunds.csv · usual 44.4% 94.4%" in words(by_model)
    assert re.search(r'data-heat="4"><a href="/runs/[^"]+">94.4%', by_model.text)
    by_suite = words(get(f"/campaigns/{shop.campaign}", across="suite"))
    assert "model · scoring refunds.csv shipping.csv words · usual 44.4% 62.5%" in by_suite


def test_each_analysis_downloads_what_its_command_prints(get, shop):
    commands = {
        f"/compare?a={shop.old}&b={shop.new}": ["compare", shop.old, shop.new],
        f"/campaigns/{shop.campaign}": ["show", shop.campaign],
        "/history?pack=shop&by=scoring": ["history", "shop", "--by", "scoring"],
        "/diagnose?run=many&run=flaky": ["diagnose", "many", "flaky"],
    }
    for path, typed in commands.items():
        page, markdown, data = (link for link in links(get(path), "/") if "download=" in link)
        assert get(data).json() == command(*typed, "--db", shop.db, "--json").json
        assert get(page).text.startswith("<!doctype html>")
        assert get(markdown).text.startswith("# ")


def test_a_run_downloads_in_every_format_with_its_text_as_text(get, shop):
    files = {name: get(f"/runs/{shop.new}", download=name) for name in RUN_FILES}
    for name, reply in files.items():
        assert reply.headers["content-disposition"] == f'attachment; filename="{shop.new}-{name}"'
    outputs = sorted(NEW.values())
    rows = list(csv.DictReader(io.StringIO(files["results.csv"].content.decode("utf-8-sig"))))
    assert {row["id"]: row["output"] for row in rows} == NEW | {"sum": "'=1+1"}
    assert all(row["input"].endswith(str(BIG)) for row in rows)
    cells = openpyxl.load_workbook(io.BytesIO(files["results.xlsx"].content)).active["C"][1:]
    assert sorted((cell.value, cell.data_type) for cell in cells) == [(o, "s") for o in outputs]
    table = pq.read_table(io.BytesIO(files["results.parquet"].content))
    assert sorted(table["output"].to_pylist()) == outputs
    assert sorted(row["output"] for row in files["results.json"].json()) == outputs
    assert sorted(one["output"] for one in files["report.json"].json()["results"]) == outputs
    assert "<script" not in files["report.html"].text
    assert "Lyon" in files["report.html"].text
    assert files["report.md"].text.startswith(r"# \<img")
    assert files["summary.md"].text.startswith(r"## \<img")
    failed = ElementTree.fromstring(files["junit.xml"].text).findall(".//testcase[failure]")
    assert {case.get("name") for case in failed} == {"france", ODD_ID}
    assert {one["id"] for one in json.loads(files["baseline.json"].text)["items"]} == set(NEW)


def test_a_run_that_failed_before_it_reached_the_store_says_why():
    shown = {"notice": None, "run_id": "new", "progress": Progress("failed", error=HOSTILE)}
    (request := copy_context()).run(visitor.set, Visitor(Role.ADMIN))
    page = request.run(render, "runs/starting.html", **shown).body.decode()
    assert HOSTILE in html.unescape(page)
    assert "<img src=x" not in page
    assert 'action="/runs/new/resume"' in page


def test_a_call_to_the_target_is_named_in_words(get, server):
    [[run, id_]] = server.rows(
        "SELECT run_id, item_id FROM eval_calls WHERE model = 'target' LIMIT 1"
    )
    assert "The agent under test" in get(f"/runs/{run}/item", id=id_).text


def test_a_run_is_resumed_cancelled_and_resumed_to_its_end(get, server):
    def state():
        text = get("/runs/stopped").text
        return re.findall(r"<button>(Cancel|Resume)<", text), "data-updates" in text

    assert state() == (["Resume"], False)
    server.http.post("/runs/stopped/resume")
    assert 'action="/runs/stopped/cancel"' in get("/runs", pack="typed").text
    assert state() == (["Cancel"], True)
    server.http.post("/runs/stopped/cancel")
    assert state() == (["Resume"], False)
    server.http.post("/runs/stopped/resume")
    eventually(state, ([], False))
    assert "Passed 2 Failed 2" in words(get("/runs/stopped"))
