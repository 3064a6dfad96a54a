import pytest

from tests.web.access.guarded import OLD_ADMIN_TOKEN, TOKENS, Guarded
from tests.web.support import turn


@pytest.fixture(scope="session")
def shared_server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("guarded")
    with Guarded(folder) as server:
        server.send([*turn("Where is my order?"), *turn("And now?", error="timed out")])
        server.wait_for("SELECT count(DISTINCT trace_id) FROM scores", [[2]])
        yield server
        for client in server.clients.values():
            client.close()
    assert "Traceback" not in server.output
    kept = b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())
    assert [token for token in (*TOKENS.values(), OLD_ADMIN_TOKEN) if token.encode() in kept] == []
