import pytest

from tests.server import Server
from tests.web.runs.shop import build


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    return build(tmp_path_factory.mktemp("runs"))


@pytest.fixture(scope="module")
def shared_server(shop):
    with Server(shop.db, "--pack", "agent-health") as server:
        yield server
