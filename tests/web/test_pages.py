"""The pages, in Chromium, against a real server."""

import json
import time

import pytest
from playwright.sync_api import expect

from tests.server import spanscore
from tests.support import ROOT, span
from tests.web.support import BIG, HOSTILE, region, trace_numbers, turn


@pytest.mark.parametrize("server", ["empty"], indirect=True)
def test_an_empty_store_says_what_to_do_and_moves_on_without_a_reload(server, page):
    page.goto("/")
    page.evaluate("window.sameDocument = true")
    expect(page.locator("pre")).to_contain_text(f"OTEL_EXPORTER_OTLP_ENDPOINT={server.url}")

    server.send([span(1, trace=999)])
    server.http.post("/v1/traces", content=b"{", headers={"content-type": "application/json"})
    expect(page.locator("main")).to_contain_text("1 trace with no agent, model or tool span")
    expect(page.locator("#rejections")).to_contain_text("Refused a request")

    spanscore("replay", ROOT / "examples" / "traces.json", "--db", server.db)
    expect(region(page, "Totals")).to_contain_text("10 passed")
    expect(region(page, "Totals")).to_contain_text("95% CI 38.6% to 81.5%")
    expect(region(page, "Latest failures").get_by_role("link")).to_have_count(6)
    expect(page.locator(".chart .cartesianlayer .subplot")).to_have_count(4)
    expect(page.locator("#range")).to_contain_text("18:00:00")  # 09:00 UTC, in Tokyo
    expect(region(page, "Traffic").locator(".xtick").first).to_contain_text("18:00")

    server.send(turn("A first live question") + turn("A second live question"))
    expect(region(page, "Latest traces")).to_contain_text("A second live question")
    expect(page.locator("#range")).to_contain_text("16 traces outside this range")
    assert page.evaluate("window.sameDocument")

    page.get_by_role("link", name="All", exact=True).click()
    expect(page).to_have_url("/?range=all")
    expect(region(page, "Totals")).to_contain_text("12 passed")


def test_a_failure_leads_to_its_span_by_keyboard_and_updates_leave_the_focus(server, page):
    spans = turn("Why is it broken?", error="The disk is full.")
    server.send(spans)
    page.goto("/")
    link = region(page, "Latest failures").get_by_role("link", name="Why is it broken?")
    link.focus()
    server.send(turn("A later failure", error="Again."))
    expect(region(page, "Latest traces")).to_contain_text("A later failure")
    expect(link).to_be_focused()

    page.keyboard.press("Enter")
    expect(page).to_have_url(f"/traces/{spans[1].trace_id}?span={spans[1].span_id}")
    expect(region(page, "Question")).to_contain_text("Why is it broken?")
    expect(region(page, "What went wrong")).to_contain_text("no-errors")
    expect(page.locator(".span[open]")).to_have_id(f"span-{spans[1].span_id}")
    expect(page.locator(".span.blamed .error pre")).to_have_text("The disk is full.")
    expect(region(page, "All scores").get_by_role("listitem")).to_have_count(7)


def test_hostile_text_stays_text_and_big_integers_keep_their_digits(server, page):
    server.send(turn(HOSTILE, text=HOSTILE, error=HOSTILE))
    page.goto("/")
    link = region(page, "Latest failures").get_by_role("link", name=HOSTILE)
    expect(link.locator(".title")).to_have_text(HOSTILE)
    expect(page.locator("main img, main script")).to_have_count(0)

    link.click()
    page.locator(".span[open]").get_by_text("Attributes").click()
    for place in ("h1", ".said .text", ".span .name", ".span[open] .contents pre"):
        assert set(page.locator(place).all_inner_texts()) == {HOSTILE}
    expect(page.locator(".span[open] .pairs").first).to_contain_text(f"{HOSTILE}{HOSTILE}")
    expect(page.get_by_text(str(BIG), exact=True)).to_be_visible()
    expect(page.locator("main img, main script")).to_have_count(0)


def test_a_chart_shows_markup_in_a_label_as_text(server, page):
    server.send(turn("Draw me"))
    page.goto("/")
    chart = region(page, "Traffic").locator(".chart")
    expect(chart.locator(".point").first).to_be_attached()
    label = '<a href="/x">link</a> <b>bold</b> &amp; %{y}'
    shown = chart.evaluate(
        """async (element, label) => {
            const chart = JSON.parse(element.dataset.chart);
            chart.series[0].name = label;
            element.dataset.chart = JSON.stringify(chart);
            (await import("/static/dashboards/charts.js")).drawCharts();
            Plotly.Fx.hover(element, [{curveNumber: 0, pointNumber: 0}]);
            return element.querySelector(".hoverlayer").textContent;
        }""",
        label,
    )
    assert label in shown


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_pages_fit_a_phone(server, page, scheme):
    spans = turn("w" * 3000, text="x" * 300, error="y" * 3000)
    server.send(spans)
    server.wait_until_scored()
    page.set_viewport_size({"width": 340, "height": 700})
    page.emulate_media(color_scheme=scheme)
    for path in ("/", f"/traces/{spans[0].trace_id}"):
        page.goto(path)
        assert page.evaluate("document.documentElement.scrollWidth") == 340


def test_incomplete_and_truncated_traces_are_marked(server, page):
    whole = turn("Whole")
    orphan = turn("Cut")[1]._replace(dropped_attributes_count=3, start_ns=0, end_ns=0)
    server.send([*whole, orphan])
    page.goto(f"/traces/{orphan.trace_id}")
    expect(page.locator(".warning strong")).to_have_text(["Incomplete.", "Truncated."])
    page.goto(f"/traces/{whole[0].trace_id}")
    expect(page.locator(".warning")).to_have_count(0)


def test_a_large_trace_loads_a_span_on_request(server, page):
    root, tool = turn("Many steps", text="z" * 2500)
    server.send([root, *(tool._replace(span_id=f"{n:016x}") for n in range(2, 300))])
    page.goto(f"/traces/{root.trace_id}")
    page.locator(".span").last.locator("summary").click()
    page.get_by_role("link", name="Load this span").click()
    expect(page.locator(".span[open] .input pre")).to_have_text("z" * 2500)
    expect(page.locator(".span .output pre").first).to_contain_text("500 more characters")


@pytest.mark.parametrize(
    ("path", "status", "words"),
    [
        ("/traces/" + "f" * 32, 404, "Trace not found"),
        ("/traces/%3Cb%3E'%00", 404, "&lt;b&gt;"),
        ("/?range=%3Cb%3E", 400, "There is no range “&lt;b&gt;”"),
    ],
)
def test_a_wrong_address_gets_a_page_that_says_so(server, path, status, words):
    reply = server.http.get(path)
    assert (reply.status_code, words in reply.text) == (status, True)
    assert "default-src 'none'" in reply.headers["content-security-policy"]
    assert "unsafe" not in reply.headers["content-security-policy"]


def test_big_integers_and_escaped_text_reach_the_api_and_the_page_whole(server, page):
    number, now = 107505301260286111, time.time_ns()
    fields = {"trace": next(trace_numbers), "start_ns": now - 10**9, "end_ns": now}
    asked = [{"role": "user", "parts": [{"type": "text", "content": "Việt " * 200}]}]
    agent = {"gen_ai.operation.name": "invoke_agent", "gen_ai.input.messages": json.dumps(asked)}
    tool = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.call.result": f'{{"id":{number}}}',
    }
    hidden = {"gen_ai.operation.name": "chat", "gen_ai.usage.output_tokens": 5}
    spans = [
        span(1, None, agent, **fields),
        span(2, 1, tool, **fields),
        span(3, 1, hidden, **fields),
    ]
    server.send(spans)
    calls = f"select result->'id' from tool_calls where trace_id = '{spans[0].trace_id}'"
    server.wait_for(calls, [[number]])

    page.goto("/")
    expect(region(page, "Latest traces")).to_contain_text("Việt Việt")
    expect(page.get_by_role("list", name="Warnings")).to_contain_text("CAPTURE_MESSAGE_CONTENT")
    page.goto(f"/traces/{spans[0].trace_id}?span={spans[1].span_id}")
    expect(region(page, "Spans")).to_contain_text(str(number))
    expect(region(page, "Spans")).to_contain_text("TOOL", ignore_case=True)
    expect(region(page, "Answer")).to_contain_text("Not in the telemetry.")
