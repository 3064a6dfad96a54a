import os
import signal
from contextlib import closing

import pytest
from hypothesis import HealthCheck, settings

from spanscore.store.local import LocalStore
from spanscore.tokens import Role

# A background job starts with Ctrl-C ignored, which the commands under test would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)

for role in Role:  # a developer's own tokens would lock the tests' servers
    os.environ.pop(role.variable, None)

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture
def db(tmp_path):
    return tmp_path / "test.duckdb"


@pytest.fixture
def store(db):
    with closing(LocalStore(db)) as opened:
        yield opened


def pytest_collection_modifyitems(items):
    """The slow folders first, so that no worker is left alone with a long file at the end."""
    slow = ("tests/web/", "tests/evals/live/", "tests/cli/", "tests/integrations/", "tests/demo/")
    items.sort(key=lambda item: not item.nodeid.startswith(slow))
