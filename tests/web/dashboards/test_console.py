import pytest

from spanscore.store.api import Changes
from spanscore.web.console import results, schema
from spanscore.web.console.examples import EXAMPLES
from spanscore.web.console.routes import Draft
from spanscore.web.dashboards.filling import fill
from spanscore.web.dashboards.frameworks import FRAMEWORKS
from spanscore.web.dashboards.relations import RELATIONS
from spanscore.web.dashboards.spec import as_yaml, parse
from spanscore.web.dashboards.time_range import MINUTE
from tests.support import ROOT
from tests.web.dashboards.stores import add, score


def test_every_example_finds_rows_and_makes_a_panel(store, source):
    add(store, [MINUTE], {"openinference.span.kind": "LLM"})
    add(store, [MINUTE], {"openinference.span.kind": "TOOL"}, first=2, parent_span_id="f" * 16)
    store.save(Changes(scores=[score(1, "failed")]))
    panels = [Draft(sql=sql).panel(source.query(sql, 10)) for sql in EXAMPLES.values()]
    filled = fill(parse(as_yaml("Examples", panels), "", ""), source)
    assert [(each.error, bool(each.content)) for each in filled] == [(None, True)] * len(EXAMPLES)
    assert {panel.type for panel in panels} == {"table", "outcomes", "categories", "bars"}
    assert panels[0].units == {"duration_ms": "ms"}


def test_values_are_shown_as_they_are_stored(source):
    result = source.query(
        "SELECT 9007199254740993 AS a, 0.123456789 AS a, NULL, [1], '\\xff'::BLOB", 9
    )
    [row] = results.as_table(result).rows
    assert [cell.value for cell in row] == [
        "9007199254740993",
        "0.123456789",
        "NULL",
        "[1]",
        "/w==",
    ]


def test_every_table_is_described_and_the_dashboards_own_are_documented(source):
    relations = schema.describe(source)
    assert [one.name for one in relations if not (one.about and one.columns)] == []
    manual = (ROOT / "docs/dashboards.md").read_text()
    assert [name for name in RELATIONS if f"`{name}`" not in manual] == []


@pytest.mark.parametrize("framework", FRAMEWORKS.values(), ids=FRAMEWORKS)
def test_the_first_run_page_gives_the_settings_of_the_manual(framework):
    manual = (ROOT / "docs/frameworks.md").read_text()
    settings = [variable.format("http://localhost:4318") for variable in framework.variables]
    assert [one for one in [*settings, framework.code or ""] if one not in manual] == []
