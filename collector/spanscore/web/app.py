"""Everything that the HTTP port serves, put together."""

from functools import partial
from importlib.metadata import version

from fastapi import Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, PlainTextResponse, Response
from fastapi.security import HTTPBearer
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest
from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.routing import Route, Router
from starlette.types import ASGIApp

from spanscore.errors import NotFound, SpanscoreError, StoreError
from spanscore.otlp import http
from spanscore.otlp.refusals import RETRY_AFTER_SECONDS, Cause, Refusal
from spanscore.store.direct import DirectStore
from spanscore.web import admin, api, progress, stage_forms
from spanscore.web.access import sign_in
from spanscore.web.access.gate import Gate
from spanscore.web.access.sessions import Sessions
from spanscore.web.access.visitor import Forbidden
from spanscore.web.alerts import routes as alerts
from spanscore.web.calibration import routes as calibration
from spanscore.web.console import routes as console
from spanscore.web.dashboards import routes as dashboards
from spanscore.web.elsewhere import to_coordinator
from spanscore.web.evaluate import routes as evaluate
from spanscore.web.guard import SameSiteGuard
from spanscore.web.mounting import Mounted
from spanscore.web.packs import routes as packs
from spanscore.web.rendering import add_static_files
from spanscore.web.responses import wants_page
from spanscore.web.review import routes as review
from spanscore.web.runs import routes as runs
from spanscore.web.settings import routes as settings
from spanscore.web.traces import routes as traces
from spanscore.web.workbench import ForCoordinator, Workbench

MAX_API_BODY_BYTES = 2 << 20

_AREAS = (dashboards, alerts, traces, console, runs, review, calibration, stage_forms)
_COORDINATORS_AREAS = (evaluate, progress, packs, settings)
_STATUSES = {Forbidden: 403, NotFound: 404, StoreError: 503, SpanscoreError: 400}
_TITLES = {403: "Only an admin can do that", 404: "Not found", 503: "The store is out of reach"}
_RETRY = {"Retry-After": str(RETRY_AFTER_SECONDS)}
_UNREADABLE_BODIES: dict[type, str] = {
    RecursionError: "The body is nested too deeply.",
    UnicodeDecodeError: "The body is not JSON in UTF-8.",
    ValueError: "A number in the body has thousands of digits.",
}
_WRONG_PATH = (
    "Traces go to /v1/traces, and logs to /v1/logs. An exporter adds that path to "
    "OTEL_EXPORTER_OTLP_ENDPOINT, but not to OTEL_EXPORTER_OTLP_TRACES_ENDPOINT."
)


def create_app(
    bench: Workbench, store: DirectStore, registry: CollectorRegistry, instance: str
) -> ASGIApp:
    intake, options = bench.intake, bench.options
    access, sessions = options.access, Sessions(options.access.keyring)
    app = FastAPI(
        title="spanscore",
        version=version("spanscore"),
        servers=[{"url": access.prefix or "/"}],
        redirect_slashes=False,
        # These pages load their scripts from a CDN.
        docs_url=None,
        redoc_url=None,
        # The shell that starts a collector often has OTEL_* set for the agent.
        telemetry={"auto_configure": False, "tracing": False, "metrics": False, "logs": False},
    )
    # It only describes the token. The gate is what asks for one.
    bearer = Depends(HTTPBearer(scheme_name="token", auto_error=False))
    app.include_router(api.router(bench), dependencies=[bearer])
    app.include_router(sign_in.router(options, sessions), include_in_schema=False)
    for area in _AREAS:
        app.include_router(area.router(bench), include_in_schema=False)
    on_duty = Depends(partial(Workbench.require_duties, bench))
    for area in _COORDINATORS_AREAS:
        app.include_router(area.router(bench), include_in_schema=False, dependencies=[on_duty])
    add_static_files(app)

    def refusal(request: Request, message: str, status: int) -> Response:
        if wants_page(request):
            return bench.problem(_TITLES.get(status, "That cannot be done"), message, status)
        return JSONResponse({"error": message}, status)

    @app.get(
        "/healthz",
        response_class=PlainTextResponse,
        responses={503: {"description": "The store is a lake, and is out of reach."}},
    )
    async def healthz() -> Response:
        """200 once the collector accepts spans."""
        if bench.lookout.outage:
            return PlainTextResponse("The store is out of reach.", 503, _RETRY)
        return PlainTextResponse("ok")

    @app.get(
        "/metrics",
        response_class=PlainTextResponse,
        dependencies=[bearer],
        responses={"4XX": {"description": "A member's or the admin's token is needed."}},
    )
    def metrics() -> Response:
        """The collector's own counters, for Prometheus."""
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)

    @app.exception_handler(SpanscoreError)
    def explain(request: Request, error: SpanscoreError) -> Response:
        status = next(code for kind, code in _STATUSES.items() if isinstance(error, kind))
        response = refusal(request, str(error), status)
        response.headers.update(_RETRY if status == 503 else {})
        return response

    @app.exception_handler(ForCoordinator)
    def refer(request: Request, error: ForCoordinator) -> Response:
        return to_coordinator(bench, request)

    @app.exception_handler(404)
    @app.exception_handler(405)
    def explain_route(request: Request, error: HTTPException) -> Response:
        if request.method == "POST" and not request.url.path.startswith("/api/"):
            intake.tally.refused(Refusal(Cause.WRONG_METHOD, _WRONG_PATH))
            return JSONResponse({"error": _WRONG_PATH}, error.status_code, error.headers)
        if wants_page(request):
            return refusal(request, "There is no page at this address.", 404)
        return JSONResponse({"error": error.detail}, error.status_code, error.headers)

    @app.exception_handler(HTTPException)
    def explain_body(request: Request, error: HTTPException) -> Response:
        told = _UNREADABLE_BODIES.get(type(error.__cause__), error.detail)
        return refusal(request, told, error.status_code)

    @app.exception_handler(RequestValidationError)
    def explain_request(request: Request, error: RequestValidationError) -> Response:
        problems = (f"{'.'.join(map(str, one['loc']))}: {one['msg']}" for one in error.errors())
        mend = "/openapi.json describes each route; a body is JSON, sent as application/json."
        mend *= request.url.path.startswith("/api/")
        return refusal(request, f"{'; '.join(problems)}. {mend}".strip(), 400)

    # OTLP and the private route have limits and errors of their own, so they come before the app.
    private = admin.route(store, instance)
    gate = Gate(
        _before(RequestBodyLimitMiddleware(app, MAX_API_BODY_BYTES), [private]),
        [private, *app.routes],
        bench,
        sessions,
        not_found=lambda request: explain_route(request, HTTPException(404)),
    )
    guard = SameSiteGuard(
        _before(gate, http.routes(intake, access.keyring.admit_sender)),
        host=options.host,
        allowed_hosts=options.allowed_hosts,
        public_origin=access.public_origin,
        allowed_origins=access.origins,
    )
    return Mounted(guard, access.prefix)


def _before(app: ASGIApp, routes: list[Route]) -> ASGIApp:
    return Router(routes, default=app, redirect_slashes=False)
