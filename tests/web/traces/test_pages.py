"""Traces, sessions and datasets, against a real server and mostly in Chromium."""

import json
import re
from html import unescape

import pytest
import yaml
from playwright.sync_api import expect

from spanscore.errors import refuse
from spanscore.evals.datasets import read_items
from tests.command import command
from tests.support import RECORDED
from tests.web.support import BIG, HOSTILE, assert_sound, region, turn

KIND = "openinference.span.kind"


def child(parent, number, attributes, **fields):
    return parent._replace(
        span_id=f"{number:016x}",
        parent_span_id=parent.span_id,
        kind=attributes.get(KIND),
        attributes=json.dumps(attributes),
        **{"name": f"step {number}", "start_ns": parent.start_ns + number} | fields,
    )


def chat(parent, number, messages, reply):
    asked = [{"role": role, "content": text} for role, text in messages]
    said = {"input.value": json.dumps({"messages": asked}), "output.value": reply}
    return child(parent, number, {KIND: "LLM", **said})


def scored(server, spans):
    server.send(spans)
    server.wait_until_scored()
    return f"/traces/{spans[0].trace_id}"


def judge(server, tmp_path, trace_id, reply, **pack):
    stages = [
        {"name": "polite", "scorer": "llm_judge", "config": {"criteria": "It is kind."}},
        {"name": "never", "scorer": "has_answer", "run_if": "false"},
    ]
    model = {"model": "mock", "replies": {"": reply}}
    path = tmp_path / "pack.yaml"
    path.write_text(yaml.dump({"name": "judged", "judge": model, "pipeline": stages} | pack))
    command("run", path, "--where", f"trace_id = '{trace_id}'", "--db", server.db)


def unfold(page):
    while (closed := page.locator("details.folded:not([open]) > summary")).count():
        closed.first.click()
    expect(page.get_by_text("Loading…")).to_have_count(0)


def assert_fits_a_phone(page):
    page.set_viewport_size({"width": 340, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 340
    page.set_viewport_size({"width": 1280, "height": 720})


def test_the_list_follows_traffic_and_leads_to_the_span_to_blame_by_keyboard(server, page):
    page.goto("/traces?q=keyboard")
    expect(page.get_by_text("No trace matches.")).to_be_visible()
    older = turn("Keyboard one", error="Full.")
    server.send([*older, *turn("Keyboard fine"), *turn("Keyboard two", error="Gone.")])
    expect(page.locator("tbody .badge")).to_have_text(["failed", "passed", "failed"])
    page.get_by_label("Outcome").select_option("failed")
    expect(page).to_have_url("/traces?q=keyboard&outcome=failed")
    page.wait_for_load_state()

    for key in ("j", "j", "Enter"):
        page.keyboard.press(key)
    expect(region(page, "Question")).to_contain_text("Keyboard one")
    expect(region(page, "What went wrong")).to_contain_text("no-errors")
    expect(page.locator(".span:has([aria-current])")).to_have_class("span blamed failed")
    expect(page.locator(".span.branch")).to_have_id(f"span-{older[0].span_id}")
    expect(page.locator("#span [data-role=error] .text")).to_have_text("Full.")
    expect(region(page, "All scores").get_by_role("listitem")).to_have_count(7)

    page.wait_for_load_state()
    page.keyboard.press("k")
    expect(page.locator("#span h2")).to_contain_text("AGENT")
    expect(page).to_have_url(re.compile(f"outcome=failed&span={older[0].span_id}$"))
    page.keyboard.press("ArrowLeft")
    expect(page.locator(".span.blamed")).to_be_hidden()
    page.keyboard.press("p")
    expect(region(page, "Question")).to_contain_text("Keyboard two")
    page.get_by_role("link", name="Previous").click()
    expect(page.get_by_role("button", name="No newer trace")).to_be_disabled()


def test_hostile_text_stays_text_on_every_page(server, page, tmp_path):
    root, tool = turn(HOSTILE, text=HOSTILE, error=HOSTILE)
    markdown = f"- **Look** ![x](http://127.0.0.1:1/x.png) {HOSTILE}"
    event = [{"name": HOSTILE, "time_unix_nano": root.end_ns, "attributes": {HOSTILE: BIG}}]
    found = {"retrieval.documents.0.document.content": HOSTILE, KIND: "RETRIEVER"}
    history = [("system", HOSTILE * 9), ("user", "Old"), (HOSTILE, HOSTILE), ("user", HOSTILE)]
    spans = [root, tool._replace(events=json.dumps(event)), chat(root, 3, history, markdown)]
    resource = json.dumps({"service.name": HOSTILE})
    spans = [one._replace(resource=resource) for one in (*spans, child(root, 4, found))]
    address = scored(server, spans)
    reply = json.dumps({"score": 0, "reason": HOSTILE})
    judge(server, tmp_path, root.trace_id, reply)

    page.goto(f"{address}?span={tool.span_id}")
    unfold(page)
    for place in (
        "h1",
        ".said .text",
        "#span [data-role=error] .text",
        "[data-role=document] .text",
    ):
        assert set(page.locator(place).all_inner_texts()) == {HOSTILE}
    expect(page.locator("#span").get_by_text(str(BIG))).to_have_count(2)
    judged = region(page, "What went wrong").get_by_role("listitem").filter(has_text="polite")
    [(sent,)] = server.rows(f"select messages from eval_calls where trace_id = '{root.trace_id}'")
    texts = judged.locator(".entry .text").all_text_contents()
    assert texts == [*(message["content"] for message in sent), reply]
    expect(region(page, "All scores")).to_contain_text("Ruled out by its condition")
    assert_sound(page)
    assert_fits_a_phone(page)

    page.get_by_role("link", name="step 3").click()
    expect(page.locator("#span .markdown li")).to_have_text(markdown[2:].replace("**", ""))
    expect(page.locator("#span [data-section=prompt] .text")).to_have_text([HOSTILE])
    page.get_by_text("Earlier messages").click()
    expect(page.locator("#span [open] .entry .text")).to_have_text(["Old", HOSTILE])

    page.locator(".facts").get_by_role("link", name=HOSTILE).last.click()
    expect(region(page, "Turn 1").locator(".text")).to_have_text([HOSTILE, HOSTILE])
    unfold(page)
    assert_sound(page)
    assert_fits_a_phone(page)
    page.get_by_text("Add to dataset").click()
    page.get_by_label("Dataset", exact=True).fill(HOSTILE)
    page.get_by_role("button", name="Add 1 trace").click()
    expect(page.locator("h1")).to_have_text(HOSTILE)
    for path in (None, "/datasets", "/sessions", "/traces?q=onerror&where=true"):
        if path:
            page.goto(path)
        expect(page.locator("tbody")).to_contain_text(HOSTILE)
        assert_sound(page)
        assert_fits_a_phone(page)


def test_a_selection_survives_new_traffic_and_becomes_a_dataset(server, page, tmp_path):
    failing, formula = turn("Picked, and broken", error="No."), turn("=Picked(1)", text=str(BIG))
    scored(server, [*failing, *formula])
    page.goto("/traces?q=picked")
    page.get_by_label("Select all").check()
    page.get_by_label("Dataset", exact=True).fill(" Good  / ones ")
    scored(server, turn("Picked too late"))
    expect(page.locator("#found")).to_have_attribute("data-paused", "")
    page.get_by_label("Expect the same").check()
    page.get_by_role("button", name="Add to dataset").click()
    expect(page.locator("main")).to_contain_text("Added 1 case.")
    expect(page.locator(".warning")).to_contain_text("Left out 1 trace. It failed")

    ids = [failing[0].trace_id, formula[0].trace_id]
    again = server.http.post("/datasets/add", data={"name": "Good / ones", "trace": ids}).text
    assert "Added 1 case" in again
    assert "The dataset has it already." in again
    for format_ in ("csv", "xlsx", "jsonl", "parquet"):
        query, path = {"name": "Good / ones", "format": format_}, tmp_path / f"cases.{format_}"
        path.write_bytes(server.http.get("/datasets/download", params=query).content)
        cases = [(case.input, case.expected_output) for case in read_items(path, on_problem=refuse)]
        assert cases == [("=Picked(1)", str(BIG)), ("Picked, and broken", None)]
    assert ",'=Picked(1)," in (tmp_path / "cases.csv").read_text()

    page.get_by_role("link", name="Datasets").click()
    page.get_by_role("link", name="Good / ones").click()
    page.wait_for_load_state()
    page.get_by_label("Select: =Picked").check()
    page.get_by_role("button", name="Remove from the dataset").click()
    expect(page.locator("tbody tr")).to_contain_text(["Picked, and broken"])
    page.wait_for_load_state()
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Delete").click()
    expect(page).to_have_url("/datasets")
    expect(page.locator("main")).not_to_contain_text("Good / ones")


def test_times_are_typed_and_shown_in_the_readers_zone(server, page):
    page.goto("/traces?from=2026-05-04T00:30:00.250Z&where=true")
    expect(page.get_by_label("From", exact=True)).to_have_value("2026-05-04T09:30")  # in Tokyo
    page.get_by_label("Until", exact=True).fill("2026-05-04T10:00")
    page.get_by_role("button", name="Search").click()
    expect(page).to_have_url(re.compile(r"from=.+T00%3A30%3A00\.250+Z&to=2026-05-04T01%3A00"))


def test_a_large_trace_opens_on_its_blamed_span_and_loads_the_rest_on_request(server, page):
    root, _ = turn("Many steps")
    long = "".join(f"{number} <&>\n" for number in range(7000))
    broken = {KIND: "TOOL", "input.value": long}
    spans = [child(root, number, {KIND: "CHAIN"}) for number in range(2, 701) if number != 500]
    page.goto(scored(server, [root, *spans, child(root, 500, broken, status="ERROR")]))
    expect(page.locator("[aria-current].name")).to_have_text("step 500")
    expect(page.locator(".span")).to_have_count(300)
    for count in (600, 649, 700):
        page.locator(".spans .more button").first.click()
        expect(page.locator(".span")).to_have_count(count)
    assert page.locator(".name").all_text_contents()[1:] == [f"step {n}" for n in range(2, 701)]

    arguments = page.locator("#span [data-role=call] .text")
    whole = arguments.get_by_role("link", name="Open it all").get_attribute("href")
    assert server.http.get(whole).text == long
    for pieces in (1, 2):
        arguments.get_by_role("button", name="Show more").click()
        expect(arguments.locator("> span:not(.more)")).to_have_count(pieces)
    assert arguments.text_content() == long

    page.get_by_label("Find in spans").fill("STEP 77")
    page.keyboard.press("Enter")
    expect(page.locator(".name")).to_have_text(["fine", "step 77"])
    expect(page.locator("#span h2")).to_contain_text("step 77")


def test_plain_spans_are_put_aside_unless_one_is_asked_for(server):
    root, tool = turn("Much plumbing")
    address = scored(server, [root, tool, *(child(root, number, {}) for number in range(3, 31))])
    assert "2 of 30 spans" in server.http.get(address).text
    for query in ("show=all", f"span={9:016x}"):
        assert server.http.get(f"{address}?{query}").text.count('class="name"') == 30


def test_a_trace_is_incomplete_until_its_root_arrives_and_truncation_is_marked(server):
    root, tool = turn("Cut")

    def warnings():
        page = server.http.get(f"/traces/{root.trace_id}").text
        return set(re.findall(r'class="warning"><strong>(\w+)', page))

    server.send([tool._replace(dropped_attributes_count=3, start_ns=0, end_ns=0)])
    assert warnings() == {"Incomplete", "Truncated"}
    server.send([root, tool])
    assert warnings() == set()


def test_a_session_shows_its_turns_in_order_and_its_judge(server, tmp_path):
    first, second = turn("Hello", text="a/b?c"), turn("Goodbye", text="a/b?c")
    scored(server, [*second, *first])
    reply = json.dumps({"score": 0, "reason": "Curt throughout."})
    judge(server, tmp_path, first[0].trace_id, reply, select={"level": "session"})
    page = server.http.get("/sessions", params={"id": "a/b?c"}).text
    assert page.index("Curt throughout.") < page.index("Hello") < page.index("Goodbye")
    judging = unescape(re.search(r'data-part="([^"]+judging)"', page)[1])
    assert "It is kind." in server.http.get(judging).text
    assert "Curt throughout." in server.http.get(f"/traces/{first[0].trace_id}").text


def test_a_score_shows_its_details(server):
    root, _ = turn("Round and round")
    call = {KIND: "TOOL", "tool.name": HOSTILE, "input.value": "{}", "output.value": "Again."}
    page = server.http.get(
        scored(server, [root, *(child(root, n, call) for n in range(2, 7))])
    ).text
    [address] = set(re.findall(r'data-part="([^"]+no-loops[^"]+details)"', page))
    details = server.http.get(unescape(address)).text
    assert "<img" not in details
    shown = dict(re.findall(r'<strong>(\w+)</strong>.*?code">(.*?)</div>', details, re.DOTALL))
    assert {name: json.loads(unescape(text)) for name, text in shown.items()} == {
        "cycle": [HOSTILE],
        "repeats": 5,
    }
    assert not re.search(r"has-answer[^>]+section=details", page)


def test_paging_goes_both_ways(server):
    scored(server, [one for number in range(110) for one in turn(f"Paged {number}")])

    def follow(page, key):
        link = re.search(rf'href="([^"]+)" data-key="{key}"', page)
        return link and server.http.get(unescape(link[1])).text

    def shown(page):
        return [int(number) for number in re.findall(r">Paged (\d+)</a>", page)]

    pages = [server.http.get("/traces?q=paged").text]
    while older := follow(pages[-1], "n"):
        pages.append(older)
    assert [number for page in pages for number in shown(page)] == list(range(110))[::-1]
    assert [shown(follow(page, "p")) for page in pages[1:]] == list(map(shown, pages[:2]))
    assert ["data-updates" in page for page in pages] == [True, False, False]


@pytest.mark.parametrize("name", ["otel-openai-v2-logs", "strands", "vercel-ai-v6"])
def test_the_transcript_of_a_recorded_trace_has_its_question_calls_and_answer(server, name):
    command("replay", RECORDED / f"{name}.otlp.jsonl", "--db", server.db)
    recorded = json.loads((RECORDED / f"{name}.truth.json").read_text())
    ids = re.findall(r'"([0-9a-f]{32})"', json.dumps(recorded))
    rows = server.rows(
        "select trace_id, any_value(input), list(c.name order by position), any_value(output)"
        f" from traces join tool_calls c using (trace_id) where trace_id in {ids} group by 1"
    )
    assert rows
    for trace_id, question, tools, answer in rows:
        query = {"trace": trace_id, "section": "transcript"}
        text = unescape(server.http.get("/traces/parts/entries", params=query).text)
        assert re.findall(r"Tool call</strong>\s*<span>(\w+)", text) == tools
        assert text.index(question) < text.index("Tool call") < text.rindex(answer)
        assert answer in unescape(server.http.get(f"/traces/{trace_id}").text)


@pytest.mark.parametrize(
    ("path", "status", "words"),
    [
        ("/traces/" + "f" * 32, 404, "Trace not found"),
        ("/traces/%3Cb%3E'%00", 404, "&lt;b&gt;"),
        ("/traces?outcome=%3Cb%3E", 400, "cannot be “&lt;b&gt;”: choose from failed"),
        ("/traces?from=yesterday", 400, "“yesterday” is not a time"),
        ("/traces?where=nope%3E1", 400, 'value="nope&gt;1"'),
        ("/traces?before=gone&self=1&path=2", 200, "There are no older traces."),
        ("/traces/parts/text?section=exchange&entry=0&trace=gone", 400, "Reload the page"),
        ("/sessions?id=gone", 404, "Session not found"),
        ("/datasets?name=gone", 404, "Dataset not found"),
        ("/datasets/download?name=gone", 400, "no dataset named"),
    ],
)
def test_a_wrong_address_gets_a_page_that_says_so(server, path, status, words):
    reply = server.http.get(path, headers={"accept": "text/html"})
    assert (reply.status_code, words in reply.text) == (status, True)
    assert "default-src 'none'" in reply.headers["content-security-policy"]


@pytest.mark.parametrize(
    ("form", "words"),
    [({"name": "All"}, "at least one trace"), ({"name": " ", "trace": "1"}, "a name of 1 to")],
)
def test_a_dataset_needs_a_name_and_a_trace(server, form, words):
    reply = server.http.post("/datasets/add", data=form)
    assert (reply.status_code, words in reply.text) == (400, True)
