"""A server with every kind of protection on: tokens, TLS, a path of its own and one other site."""

import re
import ssl
import subprocess

import httpx
import pytest

from spanscore.otlp.encode import protobuf_requests
from spanscore.tokens import Role, bearing
from spanscore.trace.records import Batch
from tests.server import Server
from tests.support import program

TOKENS = {role: f"the-{role}-token-0123456789" for role in Role}
OLD_ADMIN_TOKEN = "the-outgoing-token-0123456789"
PUBLIC_URL = "https://proxy.example/team/evals"
PREFIX = "/team/evals"
OTHER_SITE = "https://app.example"
AS_A_PAGE = {"accept": "text/html"}


def certificate(folder, name="server", names="IP:127.0.0.1"):
    cert, key = folder / f"{name}.pem", folder / f"{name}.key"
    words = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=test"
    files = ["-out", cert, "-keyout", key, "-addext", f"subjectAltName={names}"]
    subprocess.run([program("openssl"), *words.split(), *files], check=True, capture_output=True)
    return cert, key


def export_request(spans):
    [(_, request)] = protobuf_requests(Batch(list(spans)))
    return request.SerializeToString()


class Guarded(Server):
    def __init__(self, folder):
        self.cert, key = certificate(folder)
        with pytest.MonkeyPatch.context() as patch:
            for role, token in TOKENS.items():
                patch.setenv(role.variable, token)
            patch.setenv("SPANSCORE_TOKEN", f"{TOKENS[Role.ADMIN]}, {OLD_ADMIN_TOKEN}")
            super().__init__(
                folder / "store.duckdb",
                *("--tls-cert", self.cert, "--tls-key", key, "--public-url", PUBLIC_URL),
                *("--allow-origin", OTHER_SITE, "--trust-browser-packs"),
            )
        self.url = re.search(r"https://127\.0\.0\.1:\d+", self.output)[0]
        self.grpc = re.search(r"gRPC goes to https://(\S+)\.", self.output)[1]
        self.tls = ssl.create_default_context(cafile=self.cert)
        self.clients = {role: self.client(TOKENS.get(role)) for role in (None, *Role)}
        self.nobody, self.ingest, self.member, self.http = self.clients.values()

    def client(self, token=None):
        return httpx.Client(
            base_url=self.url, headers=bearing(token), verify=self.tls, trust_env=False, timeout=60
        )

    def send(self, spans):
        headers = {"content-type": "application/x-protobuf"}
        reply = self.ingest.post("/v1/traces", content=export_request(spans), headers=headers)
        assert reply.status_code == 200, reply.text
