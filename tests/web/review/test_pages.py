import json
from contextlib import closing, contextmanager
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from spanscore.store.local import LocalStore
from tests.agents import write_pack
from tests.analysis.labelled import ROWS, stored_run
from tests.server import Server
from tests.web.support import HOSTILE, assert_sound, region, turn

TASKS = [
    {"name": HOSTILE, "question": HOSTILE, "labels": [HOSTILE, "b"], "passing": "b"},
    {"name": "topics", "type": "labels", "labels": ["x", "y", "z"]},
    {"name": "stars", "scale": [1, 5]},
    {"name": "why", "type": "text"},
]


@pytest.fixture(scope="module")
def shared_server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("review")
    judge = {"name": "secret-judge", "model": "mock"}
    pack = write_pack(folder, json.dumps({"name": "live", "tasks": TASKS[:1], "judges": [judge]}))
    with closing(LocalStore(folder / "store.duckdb")) as store:
        row = replace(ROWS[0], input=HOSTILE, output=HOSTILE, metadata={HOSTILE: HOSTILE})
        stored_run(store, [row, ROWS[1]], tasks=TASKS, judges=[judge])
    with Server(folder / "store.duckdb", "--pack", pack) as server:
        yield server


def make_queue(page, name, run="", only=None):
    page.goto(f"/review/new?run={run}")
    page.get_by_label("Name", exact=True).fill(name)
    for box in page.get_by_role("checkbox").all() if only else ():
        box.set_checked(box.get_attribute("value") == only)
    assert_sound(page)
    page.get_by_role("button", name="Make the queue").click()


def join(page, name):
    page.get_by_label("Your name").fill(name)
    page.get_by_role("button", name="labelling").click()
    page.wait_for_load_state()


def test_two_reviewers_lose_nothing_when_the_server_is_killed(browser, db):
    with closing(LocalStore(db)) as store:
        stored_run(store, ROWS[:32])

    def press(page, least):
        grade = region(page, "The item").get_by_text("grade").inner_text()
        assert "lenient" not in region(page, "The item").inner_text()
        page.keyboard.press("1" if int(grade[-1]) >= least else "2")

    @contextmanager
    def both_go_on():
        with a.expect_navigation(), b.expect_navigation():
            yield

    with browser.new_context() as one, browser.new_context() as other:
        a, b = one.new_page(), other.new_page()
        with Server(db) as first:
            a.goto(f"{first.url}/review/new")
            a.get_by_label("Name", exact=True).fill("Both")
            a.get_by_label("People for each item").fill("2")
            a.get_by_role("button", name="Make the queue").click()
            b.goto(a.url)
            join(a, "first")
            join(b, "second")
            for _ in range(10):
                with both_go_on():
                    press(a, 3), press(b, 2)
            first.kill()
        press(a, 3), press(b, 2)
        expect(b.get_by_role("alert")).to_contain_text("Not saved yet")
        with both_go_on():
            server = Server(db, "--port", first.url.rpartition(":")[2])
        with server:
            expect(a.locator("#standing")).to_contain_text("first: 11 labelled, 21 open.")
            for _ in range(21):
                with both_go_on():
                    press(a, 3), press(b, 2)
            assert server.rows(
                "SELECT rater, source, chosen_by, count(*), count_if(passed) FROM labels"
                " GROUP BY ALL ORDER BY ALL"
            ) == [["first", "human", "random", 32, 21], ["second", "human", "random", 32, 24]]
            a.get_by_role("link", name="See the calibration").click()
            # The raters pass 21 and 24 rows, and the judges 21 and 28, each within the next.
            rows = a.get_by_role("table").first.get_by_role("row")
            expect(rows.nth(1)).to_have_text(
                "exact 32 95.3% 100.0% 93.8% 96.7% 0.89 0.89 0.89", use_inner_text=True
            )
            expect(rows.nth(2)).to_contain_text(
                "lenient 32 82.8% 80.4% 100.0% 89.0% 0.51", use_inner_text=True
            )
            expect(rows.nth(3)).to_contain_text(
                "the people 32 90.6% - - 93.3% 0.78", use_inner_text=True
            )
            a.get_by_label("Against").select_option("majority")
            a.get_by_role("button", name="Save").click()
            b.goto(f"{server.url}/calibration")
            expect(b.get_by_text("Left out, as the vote is tied: 3 items.")).to_be_visible()


def test_every_kind_of_task_by_keyboard(server, page):
    [[run_id]] = server.rows("SELECT run_id FROM runs WHERE NOT live")
    make_queue(page, HOSTILE, run_id)
    assert_sound(page)
    join(page, HOSTILE)
    for _ in range(2):
        assert_sound(page)
        for key in ("1", "3", "1", "Enter", "4"):
            page.keyboard.press(key)
        page.keyboard.type("s1 " + HOSTILE)
        with page.expect_navigation():
            page.keyboard.press("Control+Enter")
    expect(region(page, "The last item")).to_contain_text("secret-judge said b.")
    assert server.rows(
        "SELECT DISTINCT task, value FROM labels WHERE queue IS NOT NULL ORDER BY 1"
    ) == [
        [HOSTILE, HOSTILE],
        ["stars", 4],
        ["topics", ["x", "z"]],
        ["why", f"s1 {HOSTILE}"],
    ]
    page.get_by_role("link", name="Change your answer").click()
    expect(page.get_by_role("checkbox", name="z")).to_be_checked()
    for address in ("/review", f"/calibration?run={run_id}", f"/calibration?run={run_id}&task=why"):
        assert page.goto(address).ok
        assert_sound(page)
    page.get_by_label("Embedding model").fill("mock")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("columnheader", name="semantic similarity")).to_be_visible()
    assert "<img src=x" not in server.http.get(f"{page.url}&download=report.html").text

    make_queue(page, "Words", run_id, "why")
    join(page, "typist")
    expect(page.get_by_role("textbox", name="why")).to_be_focused()

    file = {
        "file": (
            "l.csv",
            server.http.get("/review/labels.csv").content + b"1,x,stars,9" + b"," * 13,
        )
    }
    told = server.http.post("/review/import", files=file, data={"run": run_id}).text
    assert "Stored 8 labels" in told
    assert "<li>l.csv:10: stars takes a number from 1 to 5" in told


def test_live_traffic_is_shown_without_its_scores(server, page):
    server.send(spans := turn("Where is it?"))
    trace_id = spans[0].trace_id
    feedback = {"trace_id": trace_id.upper(), "label": "👎", "note": f"a\0b {HOSTILE}"}
    assert server.http.post("/api/labels", json=feedback).status_code == 204
    for wrong in ({"trace_id": "1"}, {"trace_id": None}, {"task": HOSTILE}, {"rater": ""}):
        assert server.http.post("/api/labels", json=feedback | wrong).status_code == 400
    assert server.rows("SELECT trace_id, passed, note FROM labels WHERE source = 'feedback'") == [
        [trace_id, False, feedback["note"]]
    ]
    server.wait_for("SELECT count(*) FROM scores WHERE pack = 'live'", [[1]])
    make_queue(page, "Live", server.rows("SELECT run_id FROM runs WHERE live")[0][0])
    join(page, "someone")
    expect(region(page, "The item")).to_contain_text("Where is it?")
    assert "secret-judge" not in page.content()
    assert page.locator("main a[href^='/traces']").count() == 0
    with page.expect_navigation():
        page.keyboard.press("s")
    assert "secret-judge" not in page.content()
    page.goto(f"/traces/{trace_id}")
    expect(page.get_by_role("row").filter(has_text="anonymous")).to_contain_text(HOSTILE)
    assert_sound(page)
