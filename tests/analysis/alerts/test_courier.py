"""Letters to webhooks that hang, refuse or move."""

import json
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from spanscore.analysis.alerts.courier import Courier
from spanscore.evals.packs.alert import Alert
from spanscore.store.api import Changes
from spanscore.store.rows import AlertRow
from tests.server import eventually


@pytest.fixture
def receiver(monkeypatch):
    """It answers with the status in the path. With none, it hangs until the test is over."""
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    over = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["content-length"])))
            server.posts.append((self.path, body["name"], body["status"]))
            if self.path == "/":
                over.wait()
            self.send_response(int(self.path[1:] or 200))
            self.send_header("location", "/200")
            self.end_headers()

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.posts, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        over.set()
        server.shutdown()


@pytest.fixture
def courier(store):
    with closing(Courier(store, str)) as courier:
        yield courier


def serve(courier, **hooks):
    rules = [Alert(name=name, type="silence", webhook=hook) for name, hook in hooks.items()]
    courier.follow({("p", rule.name): rule for rule in rules})


def fire_and_resolve(store, courier, name):
    fired = AlertRow(name, "p", name, "silence", None, None, "Quiet.", "{}", 1, 2)
    ended = fired._replace(resolved_ns=3, resolution="Over.")
    store.save(Changes(saved=courier.letters(fired) + courier.letters(ended)))
    courier.wake()


def test_a_hanging_webhook_holds_up_no_other_and_a_mended_one_gets_all_in_order(
    store, courier, receiver
):
    serve(courier, hangs=f"{receiver.url}/", moved=f"{receiver.url}/307")
    fire_and_resolve(store, courier, "hangs")
    eventually(lambda: len(receiver.posts), 1)
    fire_and_resolve(store, courier, "moved")
    told = "The webhook answers with status 307. Give the address that it redirects to."
    eventually(courier.undelivered, {"moved": told})
    assert (courier.problem(("p", "hangs")), courier.problem(("p", "moved"))) == (None, told)
    assert {status for *_, status in receiver.posts} == {"firing"}
    serve(courier, moved=f"{receiver.url}/204")
    eventually(
        lambda: [post[1:] for post in receiver.posts if post[0].startswith("/20")],
        [("moved", "firing"), ("moved", "resolved")],
    )


def test_a_broken_setting_is_shown_and_does_not_end_the_posting(
    store, courier, receiver, monkeypatch, tmp_path
):
    with monkeypatch.context() as broken:
        broken.setenv("SSL_CERT_FILE", str(tmp_path / "missing.pem"))
        serve(courier, rule=f"{receiver.url}/200")
        fire_and_resolve(store, courier, "rule")
        eventually(lambda: "cannot be called" in (courier.problem(("p", "rule")) or ""), True)
    eventually(lambda: [status for *_, status in receiver.posts], ["firing", "resolved"])
