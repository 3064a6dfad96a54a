"""The collector's process: starts its parts in order, and drains them in reverse."""

import asyncio
import gc
import signal
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, closing
from pathlib import Path
from typing import NamedTuple

from prometheus_client import CollectorRegistry

from spanscore.evals.live.lanes import live_packs
from spanscore.evals.runs.background import Background
from spanscore.otlp.intake import Intake
from spanscore.store import sharing
from spanscore.store.writer import Writer
from spanscore.web import links
from spanscore.web.app import create_app
from spanscore.web.dashboards.vitals import Vitals
from spanscore.web.duties import on_duty
from spanscore.web.listening import (
    REQUEST_GRACE_SECONDS,
    grpc_receiver,
    known_at,
    listen,
    serving,
    url_at,
)
from spanscore.web.lookout import Lookout
from spanscore.web.metrics import add_metrics
from spanscore.web.options import ServerOptions
from spanscore.web.tuning import tune_for_serving
from spanscore.web.workbench import Workbench

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class Addresses(NamedTuple):
    http: str
    grpc: str | None
    coordinator: str | None  # of a lake, if one is alive
    packs: list[str]  # that this server scores with
    privacy: str  # the rules in force, in words


@asynccontextmanager
async def running(options: ServerOptions) -> AsyncIterator[Addresses]:
    """A collector that accepts spans for the length of the block."""
    db, access, limits = options.db, options.access, options.limits
    access.check_binding(options.host)
    links.serve_under(access.prefix)
    tune_for_serving()
    async with AsyncExitStack() as parts:
        if not sharing.exists(db):  # a start that fails should leave no empty store behind
            live_packs(options.packs)
            listen(options.host, options.port).close()
        store = parts.enter_context(closing(sharing.hold(db)))
        store.warm_up()
        listener = parts.enter_context(listen(options.host, options.port))
        port = listener.getsockname()[1]
        url, origin, instance = url_at(options, port), known_at(options, port), ""
        if isinstance(db, Path):
            instance = parts.enter_context(sharing.announced(db, url, access.certificate))
        if options.has_duties:
            parts.enter_context(store.coordinating(origin + access.prefix))

        registry, lookout, duties = CollectorRegistry(), Lookout(store, options.privacy), None
        store.screen = lookout.screened
        if options.has_duties:
            duties = parts.enter_context(on_duty(store, options, registry, origin))
        parts.enter_context(lookout.watching())

        writer = parts.enter_context(closing(Writer(store)))
        intake = Intake(writer.commit, registry=registry, prepare=lookout.admissible)
        add_metrics(registry, store, duties.scoring if duties else None, intake)
        grpc_url = None
        if options.grpc_port is not None:
            grpc = await grpc_receiver(intake, options)
            parts.push_async_callback(grpc.stop, REQUEST_GRACE_SECONDS)
            grpc_url = url_at(options, grpc.port)

        background = Background(db, limits.daily_caps, limits.scorer_timeout)
        vitals = parts.enter_context(closing(Vitals(intake.tally, store)))
        bench = Workbench(options, store, intake, lookout, background, vitals, duties)
        app = create_app(bench, store, registry, instance)
        await parts.enter_async_context(serving(app, listener, options))
        parts.push_async_callback(asyncio.to_thread, background.close)  # while it can still save
        gc.freeze()  # what has been made so far stays, and need not be looked at again
        yield Addresses(
            url,
            grpc_url,
            lookout.coordinator.url if lookout.coordinator else None,
            [pack.name for pack in duties.scoring.packs] if duties else [],
            lookout.privacy.in_words(options.privacy),
        )


async def until_signalled() -> None:
    """Wait for SIGINT or SIGTERM. A second one ends the process at once, which loses nothing."""
    loop, signalled = asyncio.get_running_loop(), asyncio.Event()
    for number in _STOP_SIGNALS:
        signal.signal(number, lambda *_: loop.call_soon_threadsafe(signalled.set))
    await signalled.wait()
    for number in _STOP_SIGNALS:
        signal.signal(number, signal.SIG_DFL)
