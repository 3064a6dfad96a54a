import gc
import os
import signal
from contextlib import closing

import pytest
from hypothesis import HealthCheck, settings

from spanscore.store.local import LocalStore
from spanscore.tokens import Role
from tests import forking

# A background job starts with Ctrl-C ignored, which the commands under test would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)

for role in Role:  # a developer's own tokens would lock the tests' servers
    os.environ.pop(role.variable, None)

gc.set_threshold(50_000)  # as the command does: most of what is made here is imports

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


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_setupnodes():
    forking.parent()


def pytest_collection_modifyitems(items):
    """The slow files first, so that no worker is left alone with a long one at the end."""
    slow = (
        *("test_scale.py", "test_limits.py", "evals/cluster/", "evals/live/", "web/", "cli/"),
        *("demo/", "integrations/", "privacy/", "store/", "evals/"),
    )
    items.sort(key=lambda item: [not item.nodeid.startswith(f"tests/{one}") for one in slow])
    gc.freeze()
