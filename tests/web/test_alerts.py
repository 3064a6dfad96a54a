"""Alerts from a real server: on its pages, and at a webhook that is down at first."""

import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from playwright.sync_api import expect

from tests.agents import write_pack
from tests.server import Server, eventually, spanscore
from tests.web.support import HOSTILE, assert_sound, region, turn

SERVICE = f"<!channel> {HOSTILE}"


class Receiver(HTTPServer):
    """It holds its port from the start, and refuses connections until it is opened."""

    def __init__(self):
        posts = self.posts = []

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["content-length"])))
                posts.append((self.path, body))
                self.send_response(500 if len(posts) == 1 else 204)
                self.end_headers()

            def log_message(self, *arguments):
                pass

        super().__init__(("127.0.0.1", 0), Handler, bind_and_activate=False)
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 0)
        self.server_bind()
        self.url = f"http://127.0.0.1:{self.server_port}"

    def open(self):
        self.server_activate()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def taken(self, path):
        return [body for at, body in self.posts[1:] if at == path]


@pytest.fixture
def receiver(monkeypatch):
    with Receiver() as receiver:
        monkeypatch.setenv("HOOK", f"{receiver.url}/slack-secret")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        yield receiver
        if receiver.posts:
            receiver.shutdown()


def test_a_receiver_that_is_down_gets_the_alert_later_even_after_a_crash(
    browser, receiver, tmp_path, db
):
    rule = {
        "type": "drift",
        "stage": "no-errors",
        "baseline": 0.01,
        "by": "service",
        "per": "trace",
    }
    rules = [
        {"name": "errors", **rule, "webhook": f"{receiver.url}/generic-secret"},
        {"name": "to-slack", **rule, "webhook": "${HOOK}", "format": "slack"},
    ]
    pack = write_pack(
        tmp_path, json.dumps({"name": "p", "extends": "agent-health", "alerts": rules})
    )
    own = {"service": SERVICE, "resource": json.dumps({"service.name": SERVICE})}
    spans = [span._replace(**own) for _ in range(12) for span in turn("Why?", error="Down")]
    with Server(db, "--pack", pack) as first:
        first.send(spans)
        eventually(lambda: first.output.count("is not delivered yet"), 2)
        first.kill()
        told = first.output
    with Server(db, "--pack", pack) as server, browser.new_context(base_url=server.url) as context:
        page = context.new_page()
        page.goto("/")
        page.get_by_role("link", name="Alert: p/errors").click()
        expect(region(page, "Firing")).to_contain_text("The webhook does not answer")
        expect(region(page, "Firing")).to_contain_text(SERVICE)
        assert_sound(page)
        receiver.open()
        eventually(
            lambda: [len(receiver.taken(f"/{to}-secret")) for to in ("generic", "slack")], [1, 1]
        )
        [generic], [slack] = receiver.taken("/generic-secret"), receiver.taken("/slack-secret")
        assert (generic["status"], generic["service"]) == ("firing", SERVICE)
        assert generic["message"].startswith("no-errors has failed 100.0% of the time since")
        assert server.http.get(generic["example_urls"][0]).status_code == 200
        assert "<!channel>" not in slack["text"] + slack["blocks"][1]["text"]["text"]
        assert slack["blocks"][0]["text"]["type"] == "plain_text"

        card = page.get_by_role("article").filter(has_text="to-slack")
        failing = card.get_by_role("link", name="The failing traces").get_attribute("href")
        assert server.http.get(failing).text.count("Why?") >= 12
        page.on("dialog", lambda dialog: dialog.accept())
        card.get_by_role("button", name="Resolve").click()
        expect(region(page, "Resolved")).to_contain_text("It was resolved by hand.")
        eventually(lambda: receiver.taken("/slack-secret")[-1]["text"][:9], "Resolved:")
        assert server.rows("SELECT count(*), count(resolved_at) FROM alerts") == [[2, 1]]
        tried = json.loads(
            spanscore("alerts", pack, "--rule", "errors", "--json", "--db", db).stdout
        )
        assert [one["message"] for one in tried["rules"]["errors"]["alerts"]] == [
            generic["message"]
        ]
        spanscore("project", "export", tmp_path / "all", "--format", "csv", "--db", db)
        told += server.output + page.content()
    assert "-secret" not in told + "".join(f.read_text() for f in (tmp_path / "all").iterdir())
