"""What one server does for a whole store: scoring, retention, forwarding and alerts.

A file's only server has these duties. Of a lake's servers, the coordinator does.
"""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from typing import NamedTuple

from prometheus_client import CollectorRegistry

from spanscore.analysis.alerts.watcher import Watcher
from spanscore.analysis.forwarding import Forwarder
from spanscore.evals import reextraction
from spanscore.evals.live.catalogue import Catalogue
from spanscore.evals.live.scoring import LiveScoring
from spanscore.evals.live.settings import Settings
from spanscore.store.direct import DirectStore
from spanscore.store.retention import Sweeper
from spanscore.web import links
from spanscore.web.options import ServerOptions

log = logging.getLogger(__name__)

SCORING_GRACE_SECONDS = 4


class Duties(NamedTuple):
    scoring: LiveScoring
    packs: Catalogue
    settings: Settings
    alerts: Watcher


@contextmanager
def on_duty(
    store: DirectStore, options: ServerOptions, registry: CollectorRegistry, origin: str
) -> Iterator[Duties]:
    """`origin` goes before the links in alerts."""
    if outdated := reextraction.advice(store):
        log.warning(outdated)
    with ExitStack() as parts:
        settings = Settings(store, confined=not options.trusts_browser_packs)
        scoring = LiveScoring(store, options.limits, enabled=options.scores)
        parts.callback(scoring.stop, SCORING_GRACE_SECONDS)
        packs = Catalogue(store, scoring, options.packs, options.browser_overrides)
        parts.callback(packs.close)
        parts.enter_context(closing(Sweeper(store, options.retention, registry)))
        forwarder = parts.enter_context(closing(Forwarder(store, options.forwarding, registry)))
        scoring.health.include(forwarder.warnings)
        alerts = Watcher(store, packs.live, partial(_address_of_alert, origin))
        parts.callback(alerts.close)
        yield Duties(scoring, packs, settings, alerts)


def _address_of_alert(origin: str, trace_id: str | None) -> str:
    return origin + (links.url("/traces", trace_id) if trace_id else links.url("/alerts"))
