import pytest
from playwright.sync_api import expect, sync_playwright

from tests.server import Server
from tests.support import chromium

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    """For one module, since Playwright's event loop would be in the way of other tests."""
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium())


@pytest.fixture(scope="module")
def shared_server(tmp_path_factory):
    """A module that needs other options has a fixture of this name itself."""
    with Server(tmp_path_factory.mktemp("pages") / "store.duckdb") as server:
        yield server


@pytest.fixture
def server(shared_server, request, tmp_path):
    """One server for a module, except for a test that asks for an empty one."""
    if getattr(request, "param", None) == "empty":
        with Server(tmp_path / "store.duckdb") as server:
            yield server
    else:
        yield shared_server


@pytest.fixture
def page(browser, server):
    """A page that must log no error, and ask nothing of anyone but the server."""
    with browser.new_context(base_url=server.url, timezone_id="Asia/Tokyo") as context:
        context.set_default_timeout(90_000)  # a click may wait for litellm to be imported
        page, problems, requests = context.new_page(), [], []
        page.on("console", lambda line: line.type == "error" and problems.append(line.text))
        page.on("pageerror", lambda error: problems.append(error))
        page.on("request", lambda request: requests.append(request.url))
        yield page
    assert problems == []
    assert [url for url in requests if not url.startswith(f"{server.url}/")] == []
