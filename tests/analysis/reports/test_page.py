import io
import math
import re

import pytest
from playwright.sync_api import sync_playwright
from pypdf import PdfReader

from spanscore.analysis.reports.blocks import Chart, Details, Mark, Passage, Report, Table
from spanscore.analysis.reports.files import write_report
from spanscore.analysis.reports.page import blocks_as_html
from spanscore.analysis.reports.page.charts import drawn
from spanscore.analysis.reports.run import run_report
from spanscore.evals.item import Item
from tests.analysis.reports.hostile import HOSTILE, everywhere
from tests.analysis.reports.runs import run_as_told
from tests.support import chromium

TAGS = "[...document.querySelectorAll('*')].map(e => [e.localName, e.getAttributeNames()].join())"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium())


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a report. Afterwards, nothing else was asked for and the console is silent."""
    contexts, events = [], []

    def open_(report, **options):
        path = tmp_path / f"{len(contexts)}.html"
        write_report(report, path)
        contexts.append(browser.new_context(offline=True, **options))
        page = contexts[-1].new_page()
        page.on("request", lambda asked: asked.url == path.as_uri() or events.append(asked.url))
        for event in ("console", "dialog", "pageerror"):
            page.on(event, lambda happened: events.append(happened))
        page.goto(path.as_uri())
        return page

    yield open_
    for context in contexts:
        context.close()
    assert events == []


def test_hostile_text_stays_text_even_without_the_policy(opened):
    plain = opened(everywhere("plain " * 20))
    page = opened(everywhere(HOSTILE + "\ud800"), bypass_csp=True)
    assert page.evaluate(TAGS) == plain.evaluate(TAGS)
    assert page.title().startswith("\"'></title>")
    assert "<script>document.title='ran'</script>" in page.locator("pre").first.inner_text()
    assert page.locator("script, img, a, [style]").count() == 0


def test_the_policy_allows_our_style_and_no_script(browser, tmp_path):
    path = tmp_path / "report.html"
    write_report(everywhere("plain"), path)
    path.write_text(path.read_text().replace("<main>", "<script>document.title='ran'</script>"))
    with browser.new_page() as page:
        page.goto(path.as_uri())
        assert page.title() == "plain · spanscore"
        assert page.evaluate("getComputedStyle(document.body).margin") == "0px"


def test_a_run_with_hostile_data_fits_a_dark_phone(opened, store, tmp_path):
    items = [Item(id=HOSTILE, input=HOSTILE, output="fail", expected_output="x" * 500)]
    report = run_report(store, run_as_told(store, tmp_path, items))
    page = opened(report, viewport={"width": 360, "height": 700}, color_scheme="dark")
    page.locator("summary").last.click()
    assert page.get_by_text("x" * 500).is_visible()
    assert page.locator("script, img").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(15, 18, 24)"


def test_print_has_what_is_folded_or_scrolled(opened):
    lines = "\n".join(f"line{n}" for n in range(150))
    wide = Table([f"prompt{n}" for n in range(24)], [[f"cell{n}" for n in range(24)]])
    blocks = [wide, Details("outer", [Details("inner", [Passage("Prompt", lines)])])]
    page = opened(Report("t", "", blocks, {}))
    assert not page.locator("pre").is_visible()
    text = "".join(one.extract_text() for one in PdfReader(io.BytesIO(page.pdf())).pages)
    assert len(re.findall(r"line\d+", text)) == 150
    assert "cell23" in "".join(text.split())


@pytest.mark.parametrize("width", [360, 800])
def test_a_charts_labels_never_overlap(opened, width):
    charts = [
        Chart(kind, "c", {"s": [Mark(f"{n:0{digits}}", n / 200) for n in range(count)]})
        for kind in ("bars", "lines")
        for count in (1, 10, 200)
        for digits in (3, 10, 80)
    ]
    page = opened(Report("t", "", charts, {}), viewport={"width": width, "height": 700})
    edges = page.evaluate(
        """[...document.querySelectorAll('.chart')].map(chart => [...chart.querySelectorAll('text')]
        .map(text => text.getBoundingClientRect()).filter(box => box.width)
        .flatMap(box => [box.left, box.right]))"""
    )
    assert len(edges) == len(charts)
    for own in edges:
        assert own
        assert [0, *own, width] == sorted([0, *own, width])


def test_links_lead_somewhere_only_where_there_are_pages():
    blocks = everywhere('a"b').blocks
    assert "<a " not in blocks_as_html(blocks)
    assert '<a href="/run/a&#34;b">' in blocks_as_html(blocks, lambda to: f"/{to.kind}/{to.id}")


def test_marks_are_placed_on_a_scale_that_has_zero():
    drawing = drawn(Chart("intervals", "", {"": [Mark("a", 0.1, (0.05, 0.4))]}, "points"))
    assert [tick.text for tick in drawing.ticks] == ["0", "+10", "+20", "+30", "+40"]
    [point] = drawing.series[0].points
    assert (drawing.zero, point.low, point.at, point.high) == (0, 12.5, 25, 100)


def test_series_line_up_by_label_and_a_line_breaks_at_an_unknown_value():
    values = {"a": 0, "b": 1, "c": math.nan, "d": 0.5}
    series = {"short": [Mark("d", 1)], "long": [Mark(*pair) for pair in values.items()]}
    short, long = drawn(Chart("lines", "", series)).series
    assert (short.line, long.line) == ("M87.5 0", "M12.5 100L37.5 0M87.5 50")


@pytest.mark.parametrize(
    "values", [[0], [1e-300], [-1.7e308, -1e299, 1e299], [-5, -2], [math.inf, 3]]
)
def test_any_values_stay_inside_the_chart(values):
    drawing = drawn(Chart("bars", "", {"": [Mark("a", value) for value in values]}, "number"))
    places = [point.at for point in drawing.series[0].points if point.at is not None]
    assert places
    assert all(0 <= place <= 100 for place in places)


def test_a_chart_of_nothing_is_left_out():
    assert "<figure" not in blocks_as_html([Chart("lines", "c", {"s": [Mark("a", None)], "t": []})])


def test_in_print_long_names_wrap_and_figures_do_not(opened):
    table = Table(["W" * 90] * 2 + ["mean"] * 9, [["W" * 90] * 2 + ["0.974"] * 9], range(2, 11))
    page = opened(Report("t", "", [table], {}), viewport={"width": 690, "height": 900})
    page.emulate_media(media="print")
    assert page.evaluate("document.documentElement.scrollWidth") == 690
    lines = """cell => {
        const range = new Range(); range.selectNodeContents(cell)
        return range.getClientRects().length }"""
    assert page.locator("td.number").first.evaluate(lines) == 1
