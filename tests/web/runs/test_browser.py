"""The pages of runs in Chromium."""

from playwright.sync_api import expect

from spanscore.web.links import url
from tests.web.runs.shop import NEW, ODD_ID
from tests.web.support import BIG, HOSTILE, assert_sound, region, turn


def test_comparing_two_runs(page, shop):
    page.goto("/runs")
    page.get_by_label("Pack").select_option(HOSTILE)
    expect(page.get_by_role("checkbox")).to_have_count(3)
    compare = page.get_by_role("button", name="Compare", exact=True)
    page.get_by_label(f"Choose {shop.new}").check()
    expect(compare).to_be_disabled()
    page.get_by_label(f"Choose {shop.old}").check()
    assert_sound(page)
    compare.click()

    expect(page.locator(".conclusion")).to_contain_text("Of 4 items: 2 broken and 1 fixed.")
    assert page.url.endswith(url("/compare", a=shop.old, b=shop.new))
    changed = region(page, "Side by side")
    france = changed.get_by_role("article").filter(has_text="france")
    a, b = france.get_by_role("figure").all()
    expect(france.locator("mark")).to_have_text(["Paris", "Lyon"])
    assert a.bounding_box()["y"] == b.bounding_box()["y"]
    expect(changed).to_contain_text(NEW[ODD_ID])
    assert_sound(page)

    changed.get_by_role("link", name="Fixed in B").click()
    expect(changed.locator("figure p")).to_have_text(["Cusco", "Lima"])
    page.get_by_text("Download", exact=True).press("Enter")
    with page.expect_download() as download:
        page.get_by_role("link", name="Report, as Markdown").click()
    assert "2 broken and 1 fixed" in download.value.path().read_text()
    changed.get_by_role("link", name="Item").first.click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Item peru failed")


def test_from_a_scorecard_to_a_judges_reply(page, shop):
    page.goto(url("/runs", shop.new))
    expect(page.get_by_role("heading", level=1)).to_contain_text(HOSTILE)
    page.get_by_text("Download", exact=True).click()
    assert_sound(page)
    page.keyboard.press("Escape")
    expect(page.get_by_role("link", name="JUnit")).to_be_hidden()
    page.locator(".scorecard [data-outcome=failed] a").click()
    page.get_by_role("searchbox").fill("<SCRIPT>")
    page.get_by_label("Stage").select_option("right")
    expect(page.locator("tbody tr")).to_have_count(1)
    assert_sound(page)
    page.locator("tbody a").click()
    page.get_by_text("kind · mock").click()
    expect(page.get_by_role("figure", name="Input")).to_contain_text(f"Say {ODD_ID}, {BIG}")
    expect(page.get_by_role("figure", name="Reply")).to_contain_text("<script>1</script>{{7*7}}")
    assert_sound(page)


def test_the_other_pages_are_sound_on_a_phone(page, shop):
    page.set_viewport_size({"width": 390, "height": 800})
    for address in (
        url("/runs/stopped"),
        url("/compare", b=shop.new),
        url("/compare", a=shop.old, b=shop.rescored),
        url("/campaigns", shop.campaign),
        url("/history", pack=HOSTILE, by="scoring"),
        url("/diagnose", run=[shop.old, shop.new]),
    ):
        page.goto(address)
        assert page.evaluate("document.documentElement.scrollWidth") <= 390, address
        assert_sound(page)


def test_a_live_run_keeps_itself_up_to_date(page, server):
    [[run_id]] = server.rows("SELECT run_id FROM runs WHERE live")
    server.send(turn("One?"))
    server.wait_until_scored()
    page.goto(url("/runs", run_id))
    expect(page.locator(".chart")).to_be_visible()
    server.send(turn("Two?", error="It broke."))
    expect(page.locator(".findings")).to_contain_text("It broke.")
    server.send(turn("Three?", error="Again."))
    server.wait_until_scored()
    page.goto(url("/runs", run_id, "items", outcome="failed", stage="no-errors"))
    expect(page.locator("tbody a")).to_have_text(["Three?", "Two?"])
