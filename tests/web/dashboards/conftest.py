from contextlib import closing

import pytest
from prometheus_client import CollectorRegistry

from spanscore.otlp.tally import Tally
from spanscore.store.local import LocalStore
from spanscore.web.dashboards.filling import Source
from spanscore.web.dashboards.scope import Scope
from spanscore.web.dashboards.time_range import HOUR, TimeRange
from spanscore.web.dashboards.vitals import Vitals
from tests.web.dashboards.stores import NOW


@pytest.fixture
def store():
    with closing(LocalStore(None)) as store:
        yield store


@pytest.fixture
def source(store):
    with closing(Vitals(Tally(CollectorRegistry()), store)) as vitals:
        yield Source(store, vitals, Scope(TimeRange.covering(NOW - HOUR, NOW), {}))
