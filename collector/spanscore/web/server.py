"""The collector's process: starts its parts in order, and drains them in reverse."""

import asyncio
import gc
import logging
import re
import signal
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, closing, contextmanager
from functools import partial
from typing import NamedTuple

import uvicorn
from prometheus_client import CollectorRegistry, Gauge
from starlette.types import ASGIApp

from spanscore.analysis.alerts.watcher import Watcher
from spanscore.errors import SpanscoreError
from spanscore.evals import reextraction
from spanscore.evals.live.catalogue import Catalogue
from spanscore.evals.live.lanes import live_packs
from spanscore.evals.live.scoring import LiveScoring
from spanscore.evals.live.settings import Settings
from spanscore.evals.runs.background import Background
from spanscore.otlp.grpc import start_grpc
from spanscore.otlp.intake import Intake
from spanscore.store import sharing
from spanscore.store.writer import Writer
from spanscore.web import links
from spanscore.web.app import create_app
from spanscore.web.dashboards.vitals import Vitals
from spanscore.web.options import ServerOptions
from spanscore.web.workbench import Workbench

log = logging.getLogger(__name__)

REQUEST_GRACE_SECONDS = 4
SCORING_GRACE_SECONDS = 4

# Longer than exporters keep an idle connection, so that none writes to one that is closing.
_KEEP_ALIVE_SECONDS = 120
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_THIS_MACHINE = {"0.0.0.0": "127.0.0.1", "::": "::1"}


class Addresses(NamedTuple):
    http: str
    grpc: str | None
    packs: list[str]  # that score what is sent there


@asynccontextmanager
async def running(options: ServerOptions) -> AsyncIterator[Addresses]:
    """A collector that accepts spans for the length of the block."""
    async with AsyncExitStack() as parts:
        if not options.db.exists():  # a start that fails should leave no empty store behind
            live_packs(options.packs)
            _listen(options.host, options.port).close()
        store = parts.enter_context(closing(sharing.hold(options.db)))
        listener = parts.enter_context(_listen(options.host, options.port))
        port = listener.getsockname()[1]
        url = _url(options.host, port)
        instance = parts.enter_context(sharing.announced(options.db, url))
        if outdated := reextraction.advice(store):
            log.warning(outdated)
        settings = Settings(store, confined=not options.trusts_browser_packs)
        scoring = LiveScoring(store, options.limits)
        parts.callback(scoring.stop, SCORING_GRACE_SECONDS)
        packs = Catalogue(store, scoring, options.packs, options.browser_overrides)
        parts.callback(packs.close)
        writer = parts.enter_context(closing(Writer(store)))

        registry = CollectorRegistry()
        backlog = Gauge("spanscore_backlog_traces", "Traces still to score.", registry=registry)
        backlog.set_function(store.backlog)
        intake = Intake(writer.commit, registry=registry)
        grpc_url = None
        if options.grpc_port is not None:
            grpc = await start_grpc(intake, options.host, options.grpc_port)
            parts.push_async_callback(grpc.stop, REQUEST_GRACE_SECONDS)
            grpc_url = _url(options.host, grpc.port)
        background = Background(options.db, options.limits.daily_caps)
        vitals = parts.enter_context(closing(Vitals(intake.tally, store)))
        alerts = Watcher(store, packs.live, partial(_address_of_alert, _known_at(options, port)))
        parts.callback(alerts.close)
        bench = Workbench(
            options, store, intake, scoring, background, vitals, packs, settings, alerts
        )
        app = create_app(bench, store, registry, instance)
        await parts.enter_async_context(_serving(app, listener))
        parts.push_async_callback(asyncio.to_thread, background.close)  # while it can still save
        gc.freeze()  # what has been made so far stays, and need not be looked at again
        yield Addresses(url, grpc_url, [pack.name for pack in scoring.packs])


async def until_signalled() -> None:
    """Wait for SIGINT or SIGTERM. A second one ends the process at once, which loses nothing."""
    loop, signalled = asyncio.get_running_loop(), asyncio.Event()
    for number in _STOP_SIGNALS:
        signal.signal(number, lambda *_: loop.call_soon_threadsafe(signalled.set))
    await signalled.wait()
    for number in _STOP_SIGNALS:
        signal.signal(number, signal.SIG_DFL)


class _HttpServer(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Signals are left to `until_signalled`: uvicorn would raise them again before we drain."""
        yield


@asynccontextmanager
async def _serving(app: ASGIApp, listener: socket.socket) -> AsyncIterator[None]:
    config = uvicorn.Config(
        app,
        lifespan="off",
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        ws="none",
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=REQUEST_GRACE_SECONDS,
    )
    logging.getLogger("uvicorn.error").addFilter(_explain_invalid_request)
    server = _HttpServer(config)
    serving = asyncio.create_task(server.serve([listener]))
    try:
        yield
    finally:
        server.should_exit = True
        await serving


def _explain_invalid_request(record: logging.LogRecord) -> bool:
    if record.msg == "Invalid HTTP request received.":
        record.msg = (
            "A request was not plain HTTP. A gRPC exporter needs the gRPC port (4317 by default) "
            "or OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf, and the address starts with http://."
        )
    return True


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except (TypeError, UnicodeError):
        raise SpanscoreError(f"{host!r} is no address or host name. Try 127.0.0.1.") from None
    except OSError as error:
        raise SpanscoreError(
            f"Cannot listen on {host} port {port}: {(error.strerror or '').partition(' (')[0]}. "
            "Stop the program that has that port, or choose another with --port."
        ) from None
    # Connections inherit this. Without it, a reply's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _known_at(options: ServerOptions, port: int) -> str:
    """For links that are opened on other machines."""
    name = next(filter(None, options.allowed_hosts), None)
    if name is None:
        return _url(options.host, port)
    has_port = re.fullmatch(r"([^:]+|\[.+\]):\d+", name)
    return f"http://{name}" if has_port else _url(name.strip("[]"), port)


def _address_of_alert(base: str, trace_id: str | None) -> str:
    return base + (links.url("/traces", trace_id) if trace_id else links.url("/alerts"))


def _url(host: str, port: int) -> str:
    host = _THIS_MACHINE.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
