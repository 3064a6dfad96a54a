"""The dashboards and the console, in Chromium, against a real server. The first test fills it."""

import csv
import io
import re

import pytest
from playwright.sync_api import expect

from spanscore.web.dashboards.catalogue import BUILT_IN
from tests.server import Server
from tests.support import span
from tests.web.support import BIG, HOSTILE, assert_sound, region, turn

LABEL = '<a href="/x">link</a> <b>bold</b> &amp; %{y}'


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("dashboards")


@pytest.fixture(scope="module")
def shared_server(folder):
    with Server(folder / "store.duckdb", "--dashboards", folder) as server:
        yield server


def failing_turn(server, service):
    """One of two turns fails, in a service of their own."""
    spans = turn("Why is it broken?", error="The disk is full.") + turn("All well?")
    resource = {"service": service, "resource": f'{{"service.name":"{service}"}}'}
    server.send(one._replace(**resource) for one in spans)
    server.wait_until_scored()
    return spans[1]


def test_an_empty_store_says_how_to_connect_and_moves_on_without_a_reload(server, page):
    page.goto("/")
    expect(page.locator("pre")).to_contain_text(f"OTEL_EXPORTER_OTLP_ENDPOINT={server.url}")
    expect(page.get_by_role("link", name="spreadsheet")).to_have_attribute("href", "/evaluate")
    page.get_by_role("link", name="Langfuse").click()
    expect(page.locator("pre")).to_have_text(f"export LANGFUSE_BASE_URL={server.url}")
    assert_sound(page)
    page.evaluate("window.sameDocument = true")

    server.http.post("/v1/traces", content=b"{", headers={"content-type": "application/json"})
    server.send([span(1, trace=10**9)])
    expect(page.get_by_role("list", name="Warnings")).to_contain_text("none is from an agent")
    expect(page.locator("#rejections")).to_contain_text("Refused a request")

    server.send(turn("A first live question"))
    expect(region(page, "Latest traces")).to_contain_text("A first live question")
    expect(region(page, "Traffic").locator(".point").first).to_be_attached()
    assert page.evaluate("window.sameDocument")

    page.get_by_role("link", name="Collector").click()
    counted = "Spans taken in 3 Records rejected 0 Requests refused 1 Waiting to be scored 0"
    expect(region(page, "Totals")).to_contain_text(counted)


def test_from_the_dashboard_to_the_failing_span_in_three_clicks(server, page):
    guilty = failing_turn(server, "clicked")
    page.goto("/?service=clicked")
    bar = region(page, "Traffic").locator(".barlayer .trace").first.locator("path:visible")
    bar.hover(force=True)
    expect(page.locator(".hoverlayer").first).to_contain_text("failed: 1")

    bar.click(force=True)
    expect(page).to_have_url(re.compile(r"/traces\?from=.*service=clicked&outcome=failed"))
    expect(page.get_by_text("All well?")).to_have_count(0)
    page.get_by_role("link", name="Why is it broken?").click()
    expect(page).to_have_url(re.compile(f"/traces/{guilty.trace_id}"))
    expect(page.locator("main").get_by_text("The disk is full.", exact=True).first).to_be_visible()


def test_filters_a_range_in_local_time_and_a_chart_by_keyboard(server, page):
    failing_turn(server, "typed")
    page.goto("/?range=1h")
    page.get_by_label("Service", exact=True).select_option("typed")
    expect(page).to_have_url("/?service=typed&range=1h")
    page.get_by_text("Custom", exact=True).click()
    page.get_by_label("From", exact=True).fill("2020-01-01T09:00")  # in Tokyo
    page.get_by_label("To", exact=True).fill("")
    page.get_by_role("button", name="Show this range").click()
    expect(page).to_have_url("/?from=2020-01-01T00%3A00%3A00Z&service=typed")

    traffic = region(page, "Traffic")
    expect(traffic.locator(".point").first).to_be_attached()
    traffic.get_by_role("link").focus()
    page.keyboard.press("Tab")
    expect(traffic.get_by_role("status")).to_contain_text("failed: 1")
    page.keyboard.press("ArrowUp")
    expect(traffic.get_by_role("status")).to_contain_text("passed: 1")
    page.keyboard.press("Enter")
    expect(page.get_by_role("link", name="All well?")).to_have_count(1)
    expect(page.get_by_text("Why is it broken?")).to_have_count(0)


def test_hostile_and_long_text_stays_text_and_fits_a_phone(server, page):
    server.send(turn(HOSTILE, text=HOSTILE, error=HOSTILE) + turn("Draw me", text=LABEL))
    long = turn("w" * 3000, text="x" * 300, error="y" * 3000)
    server.send(one._replace(service="W" * 300) for one in long)
    server.wait_until_scored()
    page.set_viewport_size({"width": 340, "height": 700})
    for name in BUILT_IN:
        page.goto(f"/dashboards/{name}?from=2020-01-01")
        expect(page.locator(".chart .subplot").first).to_be_attached()
        expect(page.locator(".panel-error")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") == 340
        expect(page.locator(".masthead").get_by_text("Settings")).to_be_in_viewport(ratio=1)
        assert_sound(page)
        if name == "tools":
            calls = region(page, "Calls by tool")
            expect(calls.locator(".legend")).to_contain_text(LABEL)
            calls.locator(".nsewdrag").scroll_into_view_if_needed()
            calls.locator(".barlayer path:visible").last.hover(force=True)
            expect(calls.locator(".hoverlayer")).to_contain_text(LABEL)
            expect(region(page, "Latest failed calls")).to_contain_text(HOSTILE)


def test_an_open_dashboard_follows_its_file(server, page, folder):
    file = folder / "mine.yaml"
    file.write_text("title: Mine\npanel: []\n")
    page.goto("/dashboards/mine")
    expect(region(page, "Problem")).to_contain_text(f"{file}:2: ")
    file.write_text(
        f"title: Mine\npanels:\n- {{title: Big, type: table, sql: SELECT {BIG}}}\n"
        "- {title: When, type: figures, width: full, sql: SELECT to_timestamp(0) AS began}\n"
    )
    expect(region(page, "Big").get_by_role("cell")).to_have_text(f"{BIG:,}")
    expect(region(page, "When")).to_contain_text("1970, 09:00:00")  # in Tokyo
    assert len({region(page, name).bounding_box()["width"] for name in ("Big", "When")}) == 1

    page.get_by_text("Custom").click()
    page.keyboard.press("Escape")
    expect(page.locator("#custom-range")).to_be_hidden()


def test_a_query_is_mended_run_downloaded_saved_as_a_panel_and_removed(server, page):
    page.goto("/sql")
    editor = page.get_by_role("textbox", name="Query")
    editor.fill("SELECT nonsense FROM traces")
    editor.press("Control+Enter")
    expect(page.get_by_role("alert")).to_contain_text('"nonsense" not found')
    expect(editor).to_have_value("SELECT nonsense FROM traces")

    editor.fill("SELECT ")
    page.get_by_label("Find a table or column").fill("cache_key")
    page.get_by_role("button", name="cache_key").click()
    expect(editor).to_have_value("SELECT cache_key")

    long = f"SELECT 1 + 1 AS n\n-- {'é' * 70_000}"
    editor.fill(long)
    editor.press("Control+Enter")
    page.get_by_role("link", name="Turn into a panel").click()
    expect(region(page, "Untitled")).to_contain_text("2")
    expect(editor).to_have_value(long)
    file = server.http.get(page.get_by_role("link", name="CSV").get_attribute("href"))
    assert file.text.split() == ["n", "2"]

    page.goto("/sql")
    editor.fill(f"SELECT $$={HOSTILE}</textarea>$$ AS name,\n{BIG} AS n")
    editor.press("Control+Enter")
    expect(page.get_by_role("cell")).to_have_text([f"={HOSTILE}</textarea>", str(BIG)])
    file = server.http.get(page.get_by_role("link", name="CSV").get_attribute("href"))
    assert list(csv.reader(io.StringIO(file.text)))[1] == [f"'={HOSTILE}</textarea>", str(BIG)]

    page.get_by_role("link", name="Turn into a panel").click()
    page.get_by_role("textbox", name="Title").fill(HOSTILE)
    page.get_by_label("Dashboard, new").fill(HOSTILE)
    expect(region(page, "Panel").locator(".paste")).to_contain_text("type: categories")
    assert_sound(page)
    page.get_by_role("button", name="Save to the dashboard").click()
    expect(region(page, HOSTILE)).to_contain_text(f"{BIG:,}")
    expect(page.get_by_role("heading", level=1)).to_have_text(HOSTILE)
    saved = page.url
    assert "type: categories" in server.http.get(f"{saved}/download").text

    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Remove").click()
    expect(page).to_have_url("/")
    assert server.http.get(saved).status_code == 404


@pytest.mark.parametrize(
    ("path", "status", "words"),
    [
        ("/dashboards/%3Cb%3E", 404, "There is no dashboard “&lt;b&gt;”"),
        ("/dashboards/tools?range=%3Cb%3E", 400, "There is no range “&lt;b&gt;”"),
        ("/dashboards/tools?service=%00'", 200, "No tool was called"),
        ("/sql?sql=delete from internal.spans", 200, "SQL is read-only"),
        ("/sql?sql=from range(501)", 200, "The first 500 rows"),
        ("/sql?sql=from shown_traces; -- all", 200, "Turn into a panel"),
        ("/sql/download?sql=from range(100001)", 400, "over 100,000 rows"),
        ("/sql/download?sql=select 9007199254740993 n&format=json", 200, ":9007199254740993}"),
        ("/sql/download?sql=from traces&format=parquet", 200, "PAR1"),
        ("/sql/download?sql=select union_value(a := 1)&format=parquet", 400, "Cast each column"),
        ("/sql?kept=gone", 404, "Paste it into the console again"),
    ],
)
def test_addresses(server, path, status, words):
    reply = server.http.get(path, headers={"accept": "text/html"})
    assert (reply.status_code, words in reply.text) == (status, True)


def test_a_panel_that_does_not_work_is_not_saved(server):
    draft = {"sql": "select 'noon'", "type": "bars", "dashboard": "Kept as typed"}
    reply = server.http.post("/sql/save", data=draft, headers={"origin": server.url})
    assert "Not saved. A chart needs a time" in reply.text
    assert 'value="Kept as typed"' in reply.text
