"""Dashboards that users write or save."""

import re

import pytest

from spanscore.web.dashboards.catalogue import BUILT_IN, Catalogue, key_of
from spanscore.web.dashboards.filling import fill
from spanscore.web.dashboards.spec import Panel, as_yaml, parse
from spanscore.web.dashboards.time_range import MINUTE
from tests.support import ROOT
from tests.web.dashboards.stores import add
from tests.web.support import HOSTILE

SOUND = "  - {title: Sound, type: figures, sql: 'SELECT 9007199254740993 AS n;'}\n"
FILE = f"title: Mine\npanels:\n{SOUND}"


@pytest.mark.parametrize(
    ("rest", "error"),
    [
        ("type: bars, sql: SELECT nonsense FROM shown_traces", "nonsense"),
        ("type: bars, sql: DELETE FROM internal.spans", "read-only"),
        ("type: bars, sql: \"SELECT 'noon' AS time, 1 AS n\"", "time: input should be a valid"),
        ("type: bars, sql: SELECT now()", "needs a time, then"),
        ("type: lines, sql: \"SELECT now(), 'many' AS n\"", "n: input should be a valid number"),
        ("type: lines, sql: 'SELECT now(), range FROM range(2000)'", "over 1,000 rows"),
        ("type: lines, sql: 'SELECT now(), range AS series, 1 FROM range(99)'", "over 24 series"),
        ("type: outcomes, sql: SELECT 1 AS passed", "failed: field required"),
        ("type: rates, sql: SELECT 'x' AS t", "time: input should be a valid"),
        ("type: traces, sql: SELECT 1 AS n", "trace_id: field required"),
        ("type: categories, sql: SELECT 1", "a number in the second"),
        ("type: figures, sql: FROM range(2)", "from one row"),
        ("type: table, sql: 'SELECT 1 AS a, 2 AS a'", "same name"),
        ("type: table, sql: 'SELECT 1, {colour: 1} AS link'", "A link is true, or"),
        ("type: table, sql: SELECT $colour", "colour"),
        ("type: line, sql: SELECT 1", "did you mean 'lines'?"),
        ("type: table, sql: SELECT 1, widht: full", "unknown key 'widht'"),
        ("type: table", "'sql' is missing"),
    ],
)
def test_a_broken_panel_names_its_line_and_spares_the_rest(source, rest, error):
    dashboard = parse(f"{FILE}  - {{title: Broken, {rest}}}\n", "mine.yaml", "mine")
    sound, broken = fill(dashboard, source)
    assert broken.error.startswith("mine.yaml:4: ")
    assert error in broken.error
    assert sound.content[0][:2] == ("n", "9,007,199,254,740,993")


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (b"", "bad.yaml:1: the file is empty; a dashboard needs"),
        (b"- one", "bad.yaml:1: a dashboard needs a title"),
        (b"title: A\npanels:\n\t- x", "bad.yaml:3: YAML does not allow a tab"),
        (b"title: A\npanels: []\nrange: 5m", "bad.yaml:3: range cannot be '5m'"),
        (b"title: A\npanels: &all [*all]", "bad.yaml:2: values are nested"),
        (b"#" * 2_000_000, "a dashboard may be at most 1 MB"),
        (FILE.encode("utf-16"), "bad.yaml is not UTF-8"),
    ],
    ids=range(7),
)
def test_a_broken_file_spares_the_rest_and_is_read_again(store, tmp_path, content, problem):
    (tmp_path / "bad.yaml").write_bytes(content)
    (tmp_path / "good.YML").write_text(
        FILE.replace("figures", "Figures"), "utf-8-sig", newline="\r\n"
    )
    catalogue = Catalogue(store, tmp_path)
    found = catalogue.all()
    assert list(found) == [*BUILT_IN, "bad", "good"]
    assert problem in found["bad"].problem
    assert [placed.problem for placed in found["good"].panels] == [None]

    (tmp_path / "bad.yaml").write_text(FILE)
    assert catalogue.all()["bad"].title == "Mine"


def test_a_file_takes_the_place_of_the_built_in_dashboard_of_its_name(store, tmp_path):
    (tmp_path / "overview.yaml").write_text(FILE)
    assert Catalogue(store, tmp_path).all()["overview"].title == "Mine"


def test_saved_panels_gather_by_title_and_the_last_takes_its_dashboard_along(store):
    catalogue = Catalogue(store, None)
    one, two = (Panel(title=HOSTILE, type="table", sql=f"SELECT\n  {n}\n") for n in (1, 2))
    [name] = {catalogue.add("Mine", one), catalogue.add("mine", two), catalogue.add("Mine", two)}
    assert [placed.panel for placed in catalogue.all()[name].panels] == [one, two]
    assert [placed.panel for placed in parse(as_yaml("1", [one]), "", "").panels] == [one]

    assert [catalogue.remove(name, key_of(panel)) for panel in (one, one, two)] == [
        True,
        True,
        False,
    ]
    assert name not in catalogue.all()


def test_the_documented_dashboard_works(store, source):
    [example] = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/dashboards.md").read_text(), re.S)
    refund = {"openinference.span.kind": "LLM", "llm.cost.total": 0.25, "input.value": "A refund?"}
    add(store, [MINUTE], refund)
    cost, services = fill(parse(example, "refunds.yaml", "refunds"), source)
    assert cost.content["series"][0]["points"][0]["label"] == "$0.250"
    assert services.content[0][:4] == ("shop", "1", None, {"service": "shop", "q": "refund"})
