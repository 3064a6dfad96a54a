"""The collector's process: starts its parts in order, and drains them in reverse."""

import asyncio
import gc
import logging
import signal
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, closing
from functools import partial
from typing import NamedTuple

from prometheus_client import CollectorRegistry

from spanscore.analysis.alerts.watcher import Watcher
from spanscore.analysis.forwarding import Forwarder
from spanscore.evals import reextraction
from spanscore.evals.live.catalogue import Catalogue
from spanscore.evals.live.lanes import live_packs
from spanscore.evals.live.scoring import LiveScoring
from spanscore.evals.live.settings import Settings
from spanscore.evals.runs.background import Background
from spanscore.otlp.intake import Intake
from spanscore.store import sharing
from spanscore.store.privacy import in_force
from spanscore.store.retention import Sweeper
from spanscore.store.screening import screened
from spanscore.store.writer import Writer
from spanscore.web import links
from spanscore.web.app import create_app
from spanscore.web.dashboards.vitals import Vitals
from spanscore.web.listening import (
    REQUEST_GRACE_SECONDS,
    grpc_receiver,
    known_at,
    listen,
    serving,
    url_at,
)
from spanscore.web.metrics import add_metrics
from spanscore.web.options import ServerOptions
from spanscore.web.tuning import tune_for_serving
from spanscore.web.workbench import Workbench

log = logging.getLogger(__name__)

SCORING_GRACE_SECONDS = 4

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class Addresses(NamedTuple):
    http: str
    grpc: str | None
    packs: list[str]  # that score what is sent there
    privacy: str  # the rules in force, in words


@asynccontextmanager
async def running(options: ServerOptions) -> AsyncIterator[Addresses]:
    """A collector that accepts spans for the length of the block."""
    options.access.check_binding(options.host)
    links.serve_under(options.access.prefix)
    tune_for_serving()
    async with AsyncExitStack() as parts:
        if not options.db.exists():  # a start that fails should leave no empty store behind
            live_packs(options.packs)
            listen(options.host, options.port).close()
        store = parts.enter_context(closing(sharing.hold(options.db)))
        store.settle_in()
        listener = parts.enter_context(listen(options.host, options.port))
        port = listener.getsockname()[1]
        url = url_at(options, port)
        instance = parts.enter_context(
            sharing.announced(options.db, url, options.access.certificate)
        )
        if outdated := reextraction.advice(store):
            log.warning(outdated)
        privacy = in_force(store, options.privacy)
        store.screen = partial(screened, privacy)
        settings = Settings(store, confined=not options.trusts_browser_packs)
        scoring = LiveScoring(store, options.limits, enabled=options.scores)
        parts.callback(scoring.stop, SCORING_GRACE_SECONDS)
        packs = Catalogue(store, scoring, options.packs, options.browser_overrides)
        parts.callback(packs.close)
        writer = parts.enter_context(closing(Writer(store)))

        registry = CollectorRegistry()
        parts.enter_context(closing(Sweeper(store, options.retention, registry)))
        forwarder = parts.enter_context(closing(Forwarder(store, options.forwarding, registry)))
        scoring.health.include(forwarder.warnings)
        intake = Intake(
            writer.commit,
            registry=registry,
            prepare=lambda batch: privacy.applied_to(forwarder.without_own_scores(batch)),
        )
        add_metrics(registry, store, scoring, intake)
        grpc_url = None
        if options.grpc_port is not None:
            grpc = await grpc_receiver(intake, options)
            parts.push_async_callback(grpc.stop, REQUEST_GRACE_SECONDS)
            grpc_url = url_at(options, grpc.port)
        background = Background(
            options.db, options.limits.daily_caps, options.limits.scorer_timeout
        )
        vitals = parts.enter_context(closing(Vitals(intake.tally, store)))
        alerts = Watcher(store, packs.live, partial(_address_of_alert, known_at(options, port)))
        parts.callback(alerts.close)
        bench = Workbench(
            options, store, intake, scoring, background, vitals, packs, settings, alerts
        )
        app = create_app(bench, store, registry, instance)
        await parts.enter_async_context(serving(app, listener, options))
        parts.push_async_callback(asyncio.to_thread, background.close)  # while it can still save
        gc.freeze()  # what has been made so far stays, and need not be looked at again
        yield Addresses(
            url, grpc_url, [pack.name for pack in scoring.packs], privacy.in_words(options.privacy)
        )


async def until_signalled() -> None:
    """Wait for SIGINT or SIGTERM. A second one ends the process at once, which loses nothing."""
    loop, signalled = asyncio.get_running_loop(), asyncio.Event()
    for number in _STOP_SIGNALS:
        signal.signal(number, lambda *_: loop.call_soon_threadsafe(signalled.set))
    await signalled.wait()
    for number in _STOP_SIGNALS:
        signal.signal(number, signal.SIG_DFL)


def _address_of_alert(base: str, trace_id: str | None) -> str:
    return base + (links.url("/traces", trace_id) if trace_id else links.url("/alerts"))
