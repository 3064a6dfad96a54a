"""What is checked at start, and how commands reach a server that has tokens and TLS."""

import asyncio
import json
import socket
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from spanscore.errors import SpanscoreError
from spanscore.store.sharing import ServerNote, hold, open_store
from spanscore.tokens import Role
from spanscore.web.access.settings import Access
from spanscore.web.listening import known_at
from spanscore.web.options import ServerOptions
from spanscore.web.server import running
from tests.server import spanscore
from tests.support import ROOT
from tests.web.access.guarded import OLD_ADMIN_TOKEN, PREFIX, PUBLIC_URL, TOKENS, certificate

TRACES = ROOT / "examples" / "traces.json"


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "0", "192.0.2.1", "localhost.example"])
def test_off_loopback_it_does_not_start_without_a_token(db, monkeypatch, host):
    async def start():
        async with running(ServerOptions(db, [], host=host, port=0, grpc_port=None)):
            pass

    monkeypatch.setattr(socket, "create_server", lambda *_, **__: pytest.fail("it would listen"))
    with pytest.raises(SpanscoreError, match="Set SPANSCORE_TOKEN"):
        asyncio.run(start())
    assert list(db.parent.iterdir()) == []


@pytest.mark.parametrize(
    ("variables", "told"),
    [
        ({"TOKEN": "sesame one"}, "SPANSCORE_TOKEN is no token"),
        ({"INGEST_TOKEN": ","}, "SPANSCORE_INGEST_TOKEN is no token"),
        ({"TOKEN": "a,sesame", "INGEST_TOKEN": "sesame"}, "Two roles have the same token"),
        ({"MEMBER_TOKEN": "sesame"}, "Set SPANSCORE_TOKEN too"),
    ],
)
def test_unfit_tokens_are_refused_and_not_shown(monkeypatch, variables, told):
    for name, value in variables.items():
        monkeypatch.setenv(f"SPANSCORE_{name}", value)
    with pytest.raises(SpanscoreError, match=told) as refusal:
        Access()
    assert "sesame" not in str(refusal.value)


def test_an_ingest_token_alone_closes_all_else(monkeypatch, caplog):
    monkeypatch.setenv("SPANSCORE_INGEST_TOKEN", "sesame")
    monkeypatch.setenv("SPANSCORE_TOKEN", " ")
    access = Access()
    access.check_binding("0.0.0.0")
    assert not access.keyring.is_open
    assert access.keyring.role_of("") is None
    assert "only takes telemetry in" in caplog.text
    assert "short enough to guess" in caplog.text
    assert "sesame" not in caplog.text + repr(access)


@pytest.mark.parametrize(
    "options",
    [
        *({"public_url": url} for url in ("a.example/x", "https://u:p@a.example", "http://a/?q")),
        *({"allowed_origins": [url]} for url in ("*", "null", "https://a.example/app")),
    ],
)
def test_unfit_addresses_are_refused(options):
    with pytest.raises(SpanscoreError, match="such as https://"):
        Access(**options)


def test_addresses_are_read_as_a_browser_would_write_them(db):
    access = Access(None, None, "HTTPS://A.example:443/Evals/", ["http://B.example:80/"])
    assert (access.prefix, access.origins) == ("/Evals", ["http://b.example"])
    assert known_at(ServerOptions(db, [], access=access), 4318) == "https://a.example"


def test_unfit_certificates_are_refused(tmp_path):
    (cert, key), (_, other_key) = certificate(tmp_path), certificate(tmp_path, "other")
    locked = tmp_path / "locked.key"
    locking = ["openssl", "pkey", "-aes128", "-passout", "pass:sesame", "-in", key, "-out", locked]
    subprocess.run(locking, check=True)
    for files, told in {
        (cert, None): "needs both",
        (cert, other_key): "not a certificate and its own key",
        (key, cert): "not a certificate and its own key",
        (cert, locked): "has a passphrase",
        (cert, tmp_path / "absent"): "Cannot read",
    }.items():
        with pytest.raises(SpanscoreError, match=told):
            Access(*files)
    (both := tmp_path / "both.pem").write_text(key.read_text() + cert.read_text())
    assert Access(both, both).certificate == cert.read_text().strip()


def test_the_start_says_how_to_send_and_shows_no_token(server):
    assert "Access: tokens for ingest, member, admin." in server.output
    assert f"OTEL_EXPORTER_OTLP_ENDPOINT={PUBLIC_URL}\n" in server.output
    assert "OTEL_EXPORTER_OTLP_HEADERS=Authorization=Bearer%20TOKEN\n" in server.output


def ask(db, url=None):
    with open_store(db, url) as store:
        return store.query("SELECT 1")[0].to_pylist()


@pytest.mark.parametrize("by_url", [False, True])
def test_a_command_needs_the_admin_token(server, monkeypatch, by_url):
    url = server.url + PREFIX if by_url else None
    if by_url:
        with pytest.raises(SpanscoreError, match=r"not trusted.*SSL_CERT_FILE"):
            ask(server.db, url)
        monkeypatch.setenv("SSL_CERT_FILE", str(server.cert))
    with pytest.raises(SpanscoreError, match="SPANSCORE_TOKEN is not set"):
        ask(server.db, url)
    monkeypatch.setenv("SPANSCORE_TOKEN", TOKENS[Role.MEMBER])
    with pytest.raises(SpanscoreError, match="SPANSCORE_TOKEN is not its admin token"):
        ask(server.db, url)
    monkeypatch.setenv("SPANSCORE_TOKEN", OLD_ADMIN_TOKEN)
    assert ask(server.db, url) == [1]


def test_a_second_server_needs_no_token_to_learn_of_the_first(server):
    with pytest.raises(SpanscoreError, match="Another server already holds"):
        hold(server.db)


def test_a_note_that_was_changed_gets_no_token(server, monkeypatch):
    monkeypatch.setenv("SPANSCORE_TOKEN", OLD_ADMIN_TOKEN)
    note = ServerNote(**json.loads(server.db.with_suffix(".duckdb.server").read_text()))
    assert note.token() == OLD_ADMIN_TOKEN
    assert note._replace(url="https://other.example").token() is None


@pytest.mark.parametrize("by_grpc", [False, True])
def test_replay_sends_with_the_ingest_token(server, monkeypatch, by_grpc):
    to = f"grpcs://{server.grpc}" if by_grpc else server.url + PREFIX
    monkeypatch.setenv("SSL_CERT_FILE", str(server.cert))
    assert "SPANSCORE_INGEST_TOKEN" in spanscore("replay", TRACES, "--to", to, expect=2).stderr
    monkeypatch.setenv("SPANSCORE_INGEST_TOKEN", TOKENS[Role.INGEST])
    assert "Sent " in spanscore("replay", TRACES, "--to", to).stdout


def test_replay_shows_no_token_to_another_backend(monkeypatch):
    class Backend(BaseHTTPRequestHandler):
        def do_POST(self):
            heard.append(str(self.headers))
            self.rfile.read(int(self.headers["content-length"]))
            self.send_error(401)

    heard = []
    monkeypatch.setenv("SPANSCORE_TOKEN", "sesame")
    with HTTPServer(("127.0.0.1", 0), Backend) as backend:
        threading.Thread(target=backend.serve_forever, args=[0.01]).start()
        try:
            spanscore("replay", TRACES, "--to", f"http://127.0.0.1:{backend.server_port}", expect=2)
        finally:
            backend.shutdown()
    assert len(heard) == 1
    assert "sesame" not in heard[0]


def test_a_server_with_a_token_keeps_its_store_from_other_users(shared_server):
    files = shared_server.db.parent.glob(f"{shared_server.db.name}*")
    modes = {file.suffix: file.stat().st_mode & 0o077 for file in files if file.suffix != ".log"}
    assert modes.keys() >= {".duckdb", ".server"}
    assert set(modes.values()) == {0}
