"""Packs and settings, in Chromium and on one real server with a model on loopback."""

import html
import json
import os
import re
from unittest import mock

import pytest
from playwright.sync_api import expect

from tests.model_server import ModelServer, completion
from tests.server import Server
from tests.web.support import BIG, HOSTILE, assert_sound, region, turn

KEY = "a-key-that-was-typed-in"


@pytest.fixture(scope="module")
def model():
    verdict = json.dumps({"reasoning": HOSTILE, "score": 1})
    with ModelServer(lambda request: completion(verdict)) as server:
        yield server


@pytest.fixture(scope="module")
def shared_server(tmp_path_factory, model):
    variables = {"OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": "", "JUDGE_MODEL": ""}
    with mock.patch.dict(os.environ, variables):
        server = Server(tmp_path_factory.mktemp("packs") / "store.duckdb")
    with server:
        server.send(turn(HOSTILE, text=f"{HOSTILE} {BIG}") + turn("Thanks?", text="Sorry."))
        server.wait_until_scored()
        yield server


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def edit(server, text, action, editing=""):
    fields = {"view": "yaml", "text": text, "action": action, "editing": editing}
    return server.http.post("/pack-editor", data=fields, follow_redirects=True)


def test_a_pack_written_in_the_browser_scores_live_traffic(page, server):
    name = f"a/b {HOSTILE}"
    page.goto("/packs")
    page.get_by_role("link", name="New pack").click()
    page.get_by_label("Name", exact=True).fill(name)
    page.get_by_label("Description").fill(HOSTILE)
    page.get_by_label("Scorer to add").select_option("regex")
    press(page, "Add stage")
    stage = page.get_by_role("group", name="Stage regex")
    stage.get_by_label("Pattern").fill("Sorry(")
    press(page, "Save")
    expect(stage.locator(".fault")).to_contain_text("pattern")

    press(page, "YAML")
    page.get_by_role("link", name=re.compile("Line")).click()
    page.keyboard.type("      pattern: Sorry")
    assert_sound(page)
    press(page, "Form")
    expect(stage.get_by_label("Pattern")).to_have_value("Sorry")
    press(page, "Try on the last 20 traces")
    expect(region(page, "Trial")).to_contain_text(f"failed {HOSTILE}")
    expect(page.get_by_role("row", name="regex")).to_have_text("regex1100")
    assert_sound(page)
    scores = "select pack_version, stage, outcome from scores where pack like 'a/b%' order by all"
    assert server.rows(scores) == []

    press(page, "Save")
    page.get_by_role("switch").click()
    expect(page.get_by_role("switch")).to_be_checked()
    expect(page.get_by_role("heading", level=1)).to_have_text(name)
    assert_sound(page)
    server.send(turn("Refund?", text="No."))
    server.wait_for(scores, [["1.0", "has-answer", "passed"], ["1.0", "regex", "failed"]])

    page.goto("/packs")
    assert_sound(page)
    page.get_by_role("switch", name=name).click()
    expect(page.get_by_role("switch", name=name)).not_to_be_checked()
    server.send(turn("Unseen?", text="No."))
    server.wait_until_scored()
    assert len(server.rows(scores)) == 2


def test_versions_are_kept_and_history_is_scored(server):
    text = "name: kept\npipeline: [{name: first, scorer: has_answer}]\n"
    edit(server, text, "save")
    assert "already a pack named" in edit(server, text, "save").text
    edit(server, text.replace("first", "second"), "save", "kept")
    server.http.post("/packs/restore", data={"name": "kept", "version": "1.0"})
    assert "second" in server.http.get("/packs/kept?version=1.1&save=true").text
    assert server.http.get("/packs/kept?version=9").status_code == 404

    run = server.http.post("/packs/score", data={"name": "kept"}).headers["location"]
    [[traces]] = server.rows("select count(*) from traces")
    query = "select '/runs/' || run_id, pack_version, stage, count(*) from scores"
    server.wait_for(f"{query} where pack = 'kept' group by all", [[run, "1.2", "first", traces]])

    server.http.post("/packs/delete", data={"name": "kept"})
    assert server.http.get("/packs/kept").status_code == 404


def test_what_is_refused(server, model):
    text = f"name: out\njudge: {{api_base: '{model.url}'}}\nextends: safety"
    for action in ("save", "try"):
        assert "cannot send data to an address" in edit(server, text, action).text
    for path, fields, told in [
        ("/settings/address", {"provider": "groq", "address": model.url}, "--trust-browser-packs"),
        ("/settings/models", {"judge_model": "vllm/a"}, "cannot be used here"),
        ("/settings/test", {"model": f"huggingface/{model.url}"}, "cannot be used here"),
        ("/settings/key", {"provider": "PATH", "key": KEY}, "takes no key"),
        ("/settings/key", {"provider": "groq", "key": f"{KEY} é"}, "That is no key"),
        ("/packs/switch", {"name": "/etc/hostname", "on": "true"}, "no pack named"),
        ("/packs/switch", {"name": "bbq", "on": "true"}, "ingests or generates"),
    ]:
        answer = server.http.post(path, data=fields).text
        assert told in answer
        assert KEY not in answer


def test_a_typed_key_is_used_and_never_shown(page, server, model):
    page.goto("/settings")
    page.get_by_label("Judge").fill("openai/gpt-4o-mini")
    press(page, "Save models")
    page.get_by_label("Key", exact=True).fill(KEY)
    press(page, "Use this key")
    expect(page.get_by_text("Key typed here", exact=True)).to_be_visible()
    press(page, "Make a test call")
    expect(page.get_by_text("It works.")).to_contain_text("{{7*7}}", timeout=90_000)
    assert_sound(page)
    assert KEY not in page.content()

    text = "name: judged\npipeline: [{name: judge, scorer: llm_judge}]"
    asked = edit(server, text, "try").text
    assert "for about $" in asked
    agreement = re.search(r'value="(try \w+)"', asked)[1]
    assert "Nothing has been sent" in edit(server, f"{text}\nversion: 2", agreement).text
    assert len(model.requests) == 1
    assert HOSTILE in html.unescape(edit(server, text, agreement).text)
    assert {request.headers["authorization"] for request in model.requests} == {f"Bearer {KEY}"}

    press(page, "Forget the key for OpenAI")
    expect(page.get_by_text("Key typed here", exact=True)).to_have_count(0)
    for file in server.db.parent.iterdir():  # the store, and the log
        assert file.is_dir() or KEY.encode() not in file.read_bytes()
