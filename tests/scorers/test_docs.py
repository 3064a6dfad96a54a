import re

import pytest

from spanscore import Item, Sql
from spanscore.evals.packs import builtin_packs, load_pack, parse_pack
from spanscore_scorers.expected_calls import ExpectedCall
from spanscore_scorers.order import Rule
from tests.evals.support import agent
from tests.scorers.support import calling, session_of
from tests.support import ROOT

SCORERS = (ROOT / "docs" / "scorers.md").read_text(encoding="utf-8")
PACKS = (ROOT / "docs" / "built-in-packs.md").read_text(encoding="utf-8")
PACKS += (ROOT / "docs" / "benchmarks.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("name", builtin_packs())
def test_each_built_in_pack_is_documented_with_its_stages(name):
    section = PACKS.split(f"## `{name}`\n")[1].split("\n#")[0]
    table = section.split("| Stage |")[1].split("\n\n")[0]
    assert re.findall(r"^\| `(.*?)`", table, re.M) == [s.name for s in load_pack(name).stages]


def test_the_keys_inside_options_are_documented():
    keys = [*ExpectedCall.model_fields, *Rule.model_fields]
    assert [key for key in keys if f"`{key}`" not in SCORERS] == []


@pytest.mark.parametrize("stages", re.findall(r"```yaml\n(.*?)```", SCORERS, re.DOTALL))
def test_the_example_stages_load(stages):
    assert parse_pack(f"name: example\npipeline:\n{stages}", None).stages


def test_the_example_scorers_work():
    page = (ROOT / "docs" / "plugins.md").read_text(encoding="utf-8")
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names := {})
    assert not names["polite"](Item(output="Obviously."))
    clean, retried = calling("a1 b1"), calling("a1! a1 a2 a3")
    assert [names["stops_at_an_error"](item) for item in (clean, retried)] == [True, False]
    assert [names["varied"](item, Sql(item)) for item in (clean, retried)] == [True, False]
    chats = [session_of([agent("Hello.")], [agent(text)]) for text in ("Bye.", "Hello.")]
    assert [names["never_repeats_itself"](chat) for chat in chats] == [True, False]
