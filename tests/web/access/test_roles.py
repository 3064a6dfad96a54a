"""Every route and gRPC method, with each role and with none."""

import base64
import re
import socket
from pathlib import Path
from unittest.mock import MagicMock

import grpc
import pytest
from fastapi.routing import iter_route_contexts
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter as GrpcExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter as HttpExporter
from opentelemetry.sdk.trace import TracerProvider

from spanscore.otlp.signals import SIGNALS
from spanscore.tokens import Role, bearing
from spanscore.web.access.rules import RULES, role_needed
from spanscore.web.app import create_app
from spanscore.web.options import ServerOptions
from tests.web.access.guarded import OLD_ADMIN_TOKEN, OTHER_SITE, PREFIX, TOKENS

# What is meant, said apart from the server's own rules. A new route is an admin's until it is here.
ANYONE = r"GET /(healthz|static.*)|(GET|POST) /sign-(in|out)"
SENDERS = r"POST (/otel|/api/public/otel)?/v1/(traces|logs|metrics)/?"
MEMBERS = (
    r"GET /(connect|alerts|metrics|openapi.json|vendor/.*|sessions|compare|history|diagnose|)",
    r"GET /(dashboards|traces|runs|campaigns|calibration|packs|datasets|review|evaluate)(/.*)?",
    r"GET /stage-form",
    r"POST /(api/labels|review/(import|new|more|start|label)|datasets/(add|remove))",
    r"POST /(evaluate(/.*)?|runs/\{run_id\}/(cancel|resume))",
)


def real_routes():
    """Of every router on the way in, and of the application at the end of it."""
    bench = MagicMock(options=ServerOptions(Path("unused.duckdb"), []))
    layer, found = create_app(bench, MagicMock(), MagicMock(), "instance"), set()
    while layer:
        for route in iter_route_contexts(getattr(layer, "routes", [])):
            methods = route.methods or {"GET" if route.path == "/static" else "POST"}
            found |= {(method, route.path) for method in methods - {"HEAD"}}
        layer = next(filter(None, map(vars(layer).get, ("default", "_app", "app"))), None)
    return found


def meant_for(route):
    if re.fullmatch(ANYONE, route):
        return {None, *Role}
    if re.fullmatch(SENDERS, route):
        return {Role.INGEST, Role.ADMIN}
    is_members = any(re.fullmatch(pattern, route) for pattern in MEMBERS)
    return {Role.MEMBER, Role.ADMIN} if is_members else {Role.ADMIN}


def test_every_route_with_each_role_and_with_none(server):
    routes, wrong = real_routes(), []
    assert routes >= {*RULES, ("POST", "/_store/{method}"), ("POST", "/v1/logs")}
    for method, route in sorted(routes - {("POST", "/sign-in")}):
        path = re.sub(r"\{.*?\}", "x", route) + "/base.css" * (route == "/static")
        for role, client in server.clients.items():
            reply = client.request(method, path)
            is_refused = "Authorization: Bearer TOKEN" in reply.text and reply.is_client_error
            got = reply.status_code if is_refused or reply.is_server_error else "let in"
            if got != (
                "let in" if role in meant_for(f"{method} {route}") else 403 if role else 401
            ):
                wrong.append((method, route, role, got))
    assert wrong == []


def test_a_route_that_nobody_classified_is_an_admins():
    assert role_needed("GET", "/new") is role_needed("DELETE", "/traces") is Role.ADMIN


@pytest.mark.parametrize(
    "path", ["/sql/", f"{PREFIX}/sql", "/%73ql", "/sql%0A", "/sql%2F", "//sql"]
)
def test_another_spelling_of_a_path_is_no_way_in(server, path):
    assert server.member.get(server.url + path).status_code in (403, 404)
    assert server.nobody.get(server.url + path).status_code == 401


@pytest.mark.parametrize("signal", SIGNALS, ids=lambda signal: signal.path)
def test_every_grpc_method_with_each_role_and_with_none(server, signal):
    def code(token):
        try:
            export(b"", metadata=tuple(bearing(token).items()), timeout=30)
        except grpc.RpcError as error:
            return error.code().name, "SPANSCORE_INGEST_TOKEN" in error.details()
        return "OK"

    trust = grpc.ssl_channel_credentials(server.cert.read_bytes())
    with grpc.secure_channel(server.grpc, trust, [("grpc.enable_http_proxy", 0)]) as channel:
        export = channel.unary_unary(f"/{signal.grpc_service}/Export")
        assert code(None) == code("a-guess") == ("UNAUTHENTICATED", True)
        assert code(TOKENS[Role.MEMBER]) == ("PERMISSION_DENIED", True)
        assert code(TOKENS[Role.INGEST]) == code(TOKENS[Role.ADMIN]) == "OK"


@pytest.mark.parametrize("by_grpc", [False, True])
def test_the_sdks_exporters_send_by_tls_with_a_token(server, monkeypatch, by_grpc):
    def exported(role):
        header = f"Authorization=Bearer%20{TOKENS[role]}"
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", header)
        exporter = (GrpcExporter if by_grpc else HttpExporter)()
        span = TracerProvider().get_tracer("test").start_span(f"{role} {by_grpc}")
        span.end()
        try:
            return exporter.export([span]).name
        finally:
            exporter.shutdown()

    endpoint = f"https://{server.grpc}" if by_grpc else server.url + PREFIX
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint)
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_CERTIFICATE", str(server.cert))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    for name in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"):  # which the HTTP one would prefer
        monkeypatch.delenv(name, raising=False)
    assert (exported(Role.INGEST), exported(Role.MEMBER)) == ("SUCCESS", "FAILURE")
    stored = server.rows(f"SELECT name FROM spans WHERE name LIKE '% {by_grpc}'")
    assert stored == [[f"ingest {by_grpc}"]]


@pytest.mark.parametrize(
    ("header", "status"),
    [
        (f"bearer  {OLD_ADMIN_TOKEN}", 200),
        (f"Bearer {TOKENS[Role.ADMIN][:-1]}", 401),
        (f"Bearer {TOKENS[Role.ADMIN]},{OLD_ADMIN_TOKEN}", 401),
        (TOKENS[Role.ADMIN], 401),
        ("Bearer", 401),
        ("Bearer é".encode(), 401),
        ("Basic é".encode(), 401),
    ],
)
def test_a_token_has_to_be_whole(server, header, status):
    for path, body in (("/api/sql", {"sql": "select 1"}), ("/v1/traces", {})):
        reply = server.nobody.post(path, json=body, headers={"authorization": header})
        assert reply.status_code == status
        assert ("www-authenticate" in reply.headers) == (status == 401)


def test_a_password_will_do_for_telemetry_alone(server):
    basic = {"authorization": b"Basic " + base64.b64encode(f"pk:{OLD_ADMIN_TOKEN}".encode())}
    assert server.nobody.post("/api/public/otel/v1/traces", json={}, headers=basic).is_success
    assert server.nobody.get("/traces", headers=basic).status_code == 401


@pytest.mark.parametrize("path", ["/v1/traces", "/evaluate", "/_store/save", "/api/labels"])
def test_the_refusal_comes_before_the_body(server, path):
    plain = socket.create_connection(("127.0.0.1", server.http.base_url.port), timeout=5)
    with server.tls.wrap_socket(plain, server_hostname="127.0.0.1") as connection:
        head = "Host: localhost\r\nContent-Length: 1000000\r\nExpect: 100-continue"
        connection.sendall(f"POST {path} HTTP/1.1\r\n{head}\r\n\r\n".encode())
        assert connection.recv(12) == b"HTTP/1.1 401"


def test_an_exporter_at_the_wrong_path_is_still_told_so(server):
    assert "Traces go to /v1/traces" in server.ingest.post("/", json={}).text


@pytest.mark.parametrize("path", ["/v1/traces", f"{PREFIX}/api/labels"])
def test_a_listed_site_passes_the_preflight(server, path):
    asking = {
        "access-control-request-method": "POST",
        "access-control-request-headers": "authorization,content-type",
    }
    reply = server.nobody.options(path, headers=asking | {"origin": OTHER_SITE})
    assert reply.headers["access-control-allow-origin"] == OTHER_SITE
    assert reply.headers["access-control-allow-headers"] == "authorization,content-type"
    assert "access-control-allow-credentials" not in reply.headers
    other = server.nobody.options(path, headers=asking | {"origin": f"{OTHER_SITE}.org"})
    assert other.status_code == 403


def test_a_listed_site_needs_a_token_and_gets_no_pages(server):
    origin, query = {"origin": OTHER_SITE}, {"sql": "select 1"}
    reply = server.http.post("/api/sql", json=query, headers=origin)
    assert (reply.status_code, reply.headers["access-control-allow-origin"]) == (200, OTHER_SITE)
    assert server.http.get("/traces", headers=origin).status_code == 403
    with server.client() as browser:
        browser.post(f"{PREFIX}/sign-in", data={"token": OLD_ADMIN_TOKEN})
        assert browser.post(f"{PREFIX}/api/sql", json=query).status_code == 200
        reply = browser.post(f"{PREFIX}/api/sql", json=query, headers=origin)
    assert (reply.status_code, reply.headers["access-control-allow-origin"]) == (401, OTHER_SITE)
