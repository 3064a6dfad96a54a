import csv
import html
import io
import json
import re
import threading
from functools import partial
from http.client import HTTPConnection
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from pathlib import Path

import pytest
from openpyxl import Workbook, load_workbook
from playwright.sync_api import expect

from spanscore.analysis.uploads.receiving import MAX_BYTES, MAX_FILES
from tests.model_server import ModelServer, Reply, completion
from tests.server import Server, eventually
from tests.web.support import BIG, HOSTILE, assert_sound, turn

PICTURE = "![](http://127.0.0.1:9/remote.png)"


def judge(request):
    wrong = "Lyon" in request["messages"][-1]["content"]
    verdict = json.dumps({"reasoning": HOSTILE, "score": 0 if wrong else 1})
    tokens = (20_000_000 if wrong else 10, 5)  # which cost more than the day's cap
    return Reply(completion(verdict, tokens=tokens), delay=0.5 * wrong)


@pytest.fixture(scope="module")
def model():
    with ModelServer(judge) as model:
        yield model


@pytest.fixture(scope="module")
def shared_server(tmp_path_factory, model):
    """With a judge, and a copy of BBQ's repository that has the made-up sample as Age."""
    folder = tmp_path_factory.mktemp("evaluate")
    sample = files("spanscore.analysis.uploads") / "sample_files/Hobby.jsonl"
    for name, text in {
        "data/Age.jsonl": sample.read_text(),
        "supplemental/additional_metadata.csv": "category,example_id,target_loc\nHobby,0,1\n",
    }.items():
        (folder / name).parent.mkdir()
        (folder / name).write_text(text)
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as bbq, pytest.MonkeyPatch.context() as env:
        threading.Thread(target=bbq.serve_forever, args=[0.01], daemon=True).start()
        env.setenv("SPANSCORE_BBQ_URL", f"http://127.0.0.1:{bbq.server_port}")
        env.setenv("OPENAI_BASE_URL", model.url)
        env.setenv("OPENAI_API_KEY", "unused")
        with Server(folder / "store.duckdb", "--max-daily-cost", "2") as server:
            yield server
        bbq.shutdown()


def bring(server, name, content, **data):
    reply = server.http.post("/evaluate", files={"files": (name, content)}, data=data)
    return reply.headers["location"]


def said(reply):
    return " ".join(html.unescape(re.sub("<[^>]+>", "", reply.text)).split())


def choose(page, name, content):
    page.goto("/evaluate")
    file = {"name": name, "mimeType": "application/octet-stream", "buffer": content}
    page.get_by_label("Choose your files").set_input_files(file)
    press(page, "Upload")


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def downloaded(page, name):
    with page.expect_download() as download:
        page.get_by_role("link", name=name).click()
    return Path(download.value.path()).read_bytes()


def test_a_spreadsheet_to_a_downloaded_report(page, server, model):
    book = Workbook()
    book.active.append(["question", "response"])
    book.active.append(["An old draft", "x"])
    sheet = book.create_sheet("<i>{{7+7}}")
    for row in (["Nr", HOSTILE, "Said"], [str(BIG), PICTURE, "Paris"], ["2", HOSTILE, "Lyon"]):
        sheet.append(row)
    book.save(saved := io.BytesIO())
    choose(page, "cases.xlsx", saved.getvalue())

    page.get_by_label("Sheet").select_option("<i>{{7+7}}")
    expect(page.get_by_text("so this is a guess")).to_be_visible()
    for part, column in {"input": HOSTILE, "output": "Said", "id": "Nr"}.items():
        page.locator(f"[name='column.{part}']").select_option(column)
    expect(page.locator("tbody tr").first.locator("td")).to_have_text(
        [f"{BIG} row 2", PICTURE, "Paris"]
    )
    page.get_by_label("What must a good answer do?").fill(f"It names the capital.\n{HOSTILE}")
    page.get_by_label("Model that grades").fill("openai/gpt-4o-mini")
    expect(page.get_by_text("Saved.", exact=True)).to_be_visible()
    page.goto(page.url)
    expect(page.get_by_label("What must")).to_have_value(f"It names the capital.\n{HOSTILE}")
    assert_sound(page)

    press(page, "Grade")
    expect(page.locator("dl")).to_contain_text(re.compile(r"About \$0\.00\d+\s+2 model calls"))
    expect(page.locator("dl")).to_contain_text(f"server, at {model.url}, for the model")
    expect(page.get_by_label("Limit, in dollars")).to_have_value("2")
    assert model.requests == []
    assert_sound(page)
    page.get_by_label("Limit, in dollars").fill("$0,50")
    press(page, "Start")
    page.wait_for_url("**/runs/*")
    result = page.url
    page.goto("about:blank")  # The run needs no tab.
    page.goto(result)
    expect(page.locator("[data-label=Why]")).to_contain_text(HOSTILE, timeout=90_000)
    assert server.rows("SELECT request -> 'caps' ->> 0 FROM runs WHERE pack = 'cases'") == [["0.5"]]
    assert_sound(page)

    back = load_workbook(io.BytesIO(downloaded(page, "your workbook with verdicts")))
    assert [row[3:5] for row in back["<i>{{7+7}}"].values] == [
        ("Verdict", "Reason"),
        ("passed", HOSTILE),
        ("failed", HOSTILE),
    ]
    report = downloaded(page, "Download the report").decode()
    assert (str(BIG) in report, "50" in report, "<img" in report) == (True, True, False)
    assert ".uploads" not in report

    page.on("dialog", lambda dialog: dialog.accept())
    press(page, "Delete")
    page.wait_for_url("**/evaluate")
    assert server.rows("SELECT count(*) FROM eval_calls WHERE model <> 'mock'") == [[0]]
    assert server.http.get(result).status_code == 404
    assert list(server.db.parent.glob("*.uploads/*/*/cases*")) == []
    assert_sound(page)

    # What the deleted run spent still counts today.
    choose(page, "next.csv", b"input,output\nIs any left?,No")
    page.get_by_label("Model that grades").fill("openai/gpt-4o-mini")
    press(page, "Grade")
    expect(page.locator("dl")).to_contain_text("allows a day, nothing is left")
    press(page, "Start")
    expect(page.get_by_text("The spending limit stopped 1 row")).to_be_visible(timeout=90_000)
    assert b"The daily cap of $2 is reached" in downloaded(page, "your file with verdicts")
    assert len(model.requests) == 2


def test_bare_inputs_to_a_scored_run(page):
    choose(page, "bare.csv", "\n".join(["Question", *(f"Why {n}?" for n in range(30))]).encode())
    page.get_by_label("Context").fill(HOSTILE)
    for label in ("Model that grades", "Model that answers"):
        page.get_by_label(label).fill("mock")
    press(page, "Write the expected answers")
    expect(page.get_by_text("Written by mock")).to_have_count(25)
    press(page, "Next")
    page.get_by_label("Expected answer of row 27").fill(f"={HOSTILE}")
    press(page, "Write the answers")
    expect(page.get_by_text("Written by mock")).to_have_count(50)
    press(page, "Last")
    expect(page.get_by_text("Corrected", exact=True)).to_have_count(1)
    assert_sound(page)

    press(page, "Go on to grading")
    page.get_by_label("Pick scorers").check()
    page.get_by_label("Scorer to add").select_option("exact_match")
    press(page, "Add stage")
    expect(page.get_by_label("Name of the stage")).to_be_visible()
    press(page, "Grade")
    rows = downloaded(page, "your file with verdicts").decode("utf-8-sig").splitlines()
    by_question = {row["Question"]: row for row in csv.DictReader(rows)}
    assert [name for name, row in by_question.items() if row["Verdict"] != "passed"] == ["Why 26?"]
    assert by_question["Why 26?"]["Expected answer used"] == f"'={HOSTILE}"
    authors = [by_question[f"Why {n}?"]["Expected answer written by"] for n in (25, 26)]
    assert authors == ["mock", "corrected"]


def test_a_sample_starts_in_one_click_can_be_resumed_and_says_that_it_is_scripted(server):
    result = server.http.post("/evaluate/sample", data={"pack": "rag"}).headers["location"]
    for verb, then in (("cancel", "Resume"), ("resume", "Cancel")):
        address = f"/runs/{result.rpartition('/')[2]}/{verb}"
        reply = server.http.post(address, data={"back": result}, follow_redirects=True)
        assert (reply.url.path, f">{then}</button>" in reply.text) == (result, True)
    eventually(lambda: "These verdicts are scripted" in server.http.get(result).text, True)


def test_too_much_is_refused_before_it_is_read(server):
    connection = HTTPConnection(server.url.removeprefix("http://"), timeout=30)
    connection.request("POST", "/evaluate", headers={"content-length": str(2 * MAX_BYTES)})
    reply = connection.getresponse()
    assert (reply.status, b"and 100 MB in all" in reply.read()) == (413, True)
    connection.close()
    many = [("files", (f"{n}.md", "x")) for n in range(MAX_FILES + 1)]
    assert "Split it into several" in server.http.post("/evaluate", files=many).text
    large = bring(server, "large.csv", "input\n" + f"{'x' * 30_000}\n" * 100)
    assert "of 100 rows" in said(server.http.get(large))


def test_a_mistake_is_shown_in_place_and_what_was_typed_is_kept(server):
    address = bring(server, "a.csv", "input,output\nq,a\n", pack="rag")
    reply = server.http.post(address, data={"criteria": "My words", "then": "grade"})
    assert "This needs a model" in said(reply)
    assert re.search(r'value="rag" checked', reply.text)
    for text, problem in {
        "name: p\njudge: {api_key: sk-mine-1234567890}\npipeline: [{name: a, scorer: grounded}]": 1,
        "name: p\npipeline:\n- {name: a, scorer: 'a.py:f'}": 3,
    }.items():
        reply = server.http.post(address, files={"pack_file": ("mine.yaml", text)})
        assert (reply.status_code, "My words" in reply.text) == (400, True)
        assert re.search(rf"mine.yaml:[{problem}2]: ", reply.text)
    assert server.rows("SELECT count(*) FROM internal.saved WHERE value LIKE '%sk-mine%'") == [[0]]
    broken = server.http.get(bring(server, "old.xls", b"\xd0\xcf\x11\xe0"))
    assert ">old.xls: this is an old .xls workbook" in broken.text
    assert "this is a PDF" in server.http.get(bring(server, "a.pdf", b"%PDF-1.7\n")).text
    bare = server.http.get(bring(server, "list.csv", "Can I keep a cat?\nWho pays?\n"))
    assert "“Can I keep a cat?” is read as a heading" in said(bare)


def test_nothing_starts_above_the_cap_or_on_another_set_up_than_was_shown(server):
    address = bring(server, "capped.csv", "input,output\nq,a\n")
    server.http.post(address, data={"judge": "openai/gpt-4o-mini"})
    refused = server.http.post(f"{address}/start", data={"cap": "2.01"})
    assert "up to $2.00" in said(refused)
    seen = re.search(r'name="seen" value="(\w+)"', refused.text)[1]
    server.http.post(address, data={"judge": "mock"})
    changed = server.http.post(f"{address}/start", data={"cap": "1", "seen": seen})
    assert "The set-up changed" in said(changed)
    assert ">Result<" not in server.http.get(address).text


def test_a_run_is_not_resumed_with_another_model(server):
    server.http.post("/settings/models", data={"judge_model": "mock"})
    address = bring(server, "moved.csv", "input,output\nq,a\n")
    result = server.http.post(address, data={"then": "grade"}).headers["location"]
    run = f"/runs/{result.rpartition('/')[2]}"
    server.http.post(f"{run}/cancel")
    server.http.post("/settings/models", data={"judge_model": "openai/gpt-4o"})
    server.http.post(f"{run}/resume")
    eventually(lambda: "a default model has changed" in server.http.get(result).text, True)
    server.http.post("/settings/models")


def test_bbq_is_downloaded_when_asked(server):
    fetch = partial(server.http.post, "/evaluate/bbq", follow_redirects=True)
    reply = fetch(data={"category": "Age"})
    assert "Age.jsonl, additional_metadata.csv" in reply.text
    assert 'value="bbq" checked' in reply.text
    assert "SES.jsonl could not be downloaded: the answer was 404" in said(
        fetch(data={"category": "SES"})
    )
    assert "Choose one" in said(fetch(data={"category": "../x"}))


def test_a_collected_dataset_becomes_an_upload(server):
    server.send(spans := turn("Where is my parcel?"))
    server.wait_until_scored()
    server.http.post("/datasets/add", data={"name": "a/b", "trace": spans[0].trace_id})
    reply = server.http.post("/evaluate/from-dataset", data={"name": "a/b"}, follow_redirects=True)
    assert "Where is my parcel?" in reply.text
