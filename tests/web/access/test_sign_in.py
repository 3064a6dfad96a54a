import pytest
from playwright.sync_api import expect

from spanscore.tokens import Role
from spanscore.web.access.guesses import FREE_GUESSES, SECONDS_A_GUESS, Guesses
from spanscore.web.access.keyring import Keyring
from spanscore.web.access.sessions import LIFE_SECONDS, Sessions
from tests.web.access.guarded import AS_A_PAGE, PREFIX, TOKENS
from tests.web.support import assert_sound


def test_a_member_signs_in_comes_to_the_page_that_they_asked_for_and_signs_out(browser, server):
    with browser.new_context(base_url=server.url, ignore_https_errors=True) as context:
        page, requests = context.new_page(), []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(f"{PREFIX}/traces?q=my+order")
        page.get_by_label("Token").fill(TOKENS[Role.INGEST])
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text("only sends telemetry")
        assert_sound(page)
        page.get_by_label("Token").fill(f" {TOKENS[Role.MEMBER]} ")
        page.keyboard.press("Enter")
        expect(page.get_by_role("searchbox")).to_have_value("my order")
        expect(page.get_by_role("link", name="Settings")).to_have_count(0)

        [cookie] = context.cookies()
        assert (cookie["httpOnly"], cookie["secure"], cookie["sameSite"]) == (True, True, "Lax")
        assert cookie["path"] == PREFIX
        assert TOKENS[Role.MEMBER] not in cookie["value"]
        copied = {"cookie": f"{cookie['name']}={cookie['value']}"}
        assert server.nobody.get("/runs", headers=copied).headers["cache-control"] == "no-store"
        assert server.nobody.get("/sql", headers=copied | AS_A_PAGE).status_code == 403

        page.get_by_role("button", name="Sign out").click()
        expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
        assert context.cookies() == []
        assert "signed out" in page.evaluate("fetch('runs').then((reply) => reply.text())")
        assert server.nobody.get("/runs", headers=copied).status_code == 401
    assert [url for url in requests if not url.startswith(f"{server.url}{PREFIX}/")] == []


@pytest.mark.parametrize(
    "next",
    [
        *("https://other.example", "//other.example", "/\\other.example", "/\t/other.example"),
        *("/../../other", "/%2E%2e/other", "@other.example", "/runs\r\nSet-Cookie: a=b", ""),
    ],
)
def test_signing_in_leads_to_no_other_site(server, next):
    with server.client() as browser:
        reply = browser.post("/sign-in", data={"token": TOKENS[Role.ADMIN], "next": next})
    assert reply.headers["location"] == f"{PREFIX}/"


def test_the_pages_of_the_public_address_may_post_whatever_host_the_proxy_gives(server):
    for host in ("proxy.example", "127.0.0.1"):
        headers = {"host": host, "origin": "https://proxy.example"}
        assert server.nobody.post("/sign-out", headers=headers).status_code == 303
    assert "ENDPOINT=https://proxy.example/team/evals\n" in server.member.get("/connect").text


def test_one_who_guesses_has_to_wait_and_others_do_not(server):
    def status(token, address):
        headers = {"x-forwarded-for": f"{token}, {address}"}
        with server.client() as browser:
            return browser.post("/sign-in", data={"token": token}, headers=headers).status_code

    assert {status(f"guess-{n}", "192.0.2.1") for n in range(FREE_GUESSES)} == {401}
    assert status(TOKENS[Role.ADMIN], "192.0.2.1") == 429
    assert status(TOKENS[Role.ADMIN], "192.0.2.2") == 303


def test_waiting_earns_another_guess():
    now = 0
    guesses = Guesses(lambda: now)
    for _ in range(FREE_GUESSES):
        assert guesses.seconds_to_wait("here") == 0
        guesses.note_wrong("here")
    now = guesses.seconds_to_wait("here")
    assert (now, guesses.seconds_to_wait("here")) == (SECONDS_A_GUESS, 0)
    guesses.note_wrong("here")
    assert guesses.seconds_to_wait("here") == SECONDS_A_GUESS


def test_a_session_outlives_a_restart_but_not_its_token_or_its_time():
    def server(*member_tokens, now=1000):
        return Sessions(Keyring({Role.ADMIN: ["a"], Role.MEMBER: member_tokens}), lambda: now)

    session = server("old").begin("old")
    assert server("new", "old").role_of(session) is Role.MEMBER
    assert server("new").role_of(session) is None
    assert server("old", now=1000 + LIFE_SECONDS).role_of(session) is None
    assert server("old").role_of(f"9{session}") is None
