"""From YAML to the form and back, by the fields that the page really has."""

import re
from functools import partial
from html.parser import HTMLParser
from types import SimpleNamespace

import pytest
import yaml
from starlette.datastructures import FormData

from spanscore.evals.packs import builtin_packs
from spanscore.evals.packs.finding import read_pack
from spanscore.evals.packs.rewriting import with_keys
from spanscore.evals.registry import installed_scorers
from spanscore.web.packs import draft, editor
from spanscore.web.rendering import render
from spanscore.web.stage_forms import read_stages
from tests.web.support import BIG, HOSTILE

BENCH = SimpleNamespace(options=SimpleNamespace(judge=None), page=partial(render, notice=None))
AWKWARD = f"""\
# Ours.
name: 007
version: 1.10
extends: agent-health
judge: {{model: [mock, openai/gpt-4o], temperature: 0.5}}
metadata: {{owner: legal, number: {BIG}}}

# What it checks.
pipeline:
  - {{name: no-loops, sample: 0.00001}}
  - name: no
    scorer: contains
    config: {{text: 0700, mode: all, case_sensitive: false}}
  - {{name: spaces, scorer: regex, config: {{pattern: " \\r\\n", unknown: [{BIG}]}}}}
gate: {{min_pass_rate: 0.90}}  # agreed
"""


class Sent(HTMLParser):
    """What a browser would send for a page's form."""

    def __init__(self, text):
        super().__init__()
        self.fields, self.within = [], None
        self.feed(editor._page(BENCH, text, "form", "").body.decode())

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        if "name" in given and tag in ("input", "textarea", "select"):
            self.within = tag
            if given.get("type") != "checkbox" or "checked" in given:
                self.fields.append([given["name"], given.get("value")])
        elif self.within == "select" and ("selected" in given or self.fields[-1][1] is None):
            self.fields[-1][1] = given.get("value")

    def handle_data(self, data):
        if self.within in ("textarea", "select") and self.fields[-1][1] is None:
            is_text = self.within == "textarea"
            self.fields[-1][1] = data.removeprefix("\n") if is_text else data.strip() or None

    def handle_endtag(self, tag):
        self.within = None if tag == self.within else self.within

    def form(self, **changes):
        """`changes` go by the end of a field's name. None leaves a field out."""
        values = ((name, changes.get(name.split(".")[-1], value)) for name, value in self.fields)
        return FormData([(k, re.sub("\r?\n", "\r\n", v)) for k, v in values if v is not None])


@pytest.mark.parametrize("name", builtin_packs())
def test_a_built_in_pack_comes_back_as_it_was(name):
    text = read_pack(name)
    sent = Sent(text)
    assert draft.text_of(sent.form()) == text
    # And from the visible fields alone, as if each had been typed.
    retyped = draft.text_of(sent.form(given=None))
    assert stages_of(retyped) == stages_of(text)


def stages_of(text):
    """With one text spelled as a list of one, which means the same."""
    stages = yaml.safe_load(text)["pipeline"]
    for config in (stage.get("config", {}) for stage in stages):
        config.update({key: [value] for key, value in config.items() if isinstance(value, str)})
    return stages


def test_the_empty_form_of_every_scorer_sets_nothing():
    stages = [{"name": one.name, "scorer": one.name} for one in installed_scorers()]
    assert read_stages(Sent(yaml.dump({"name": "all", "pipeline": stages})).form()) == stages


def test_a_change_touches_only_its_own_key():
    sent = Sent(AWKWARD)
    assert draft.text_of(sent.form()) == AWKWARD
    changed = draft.text_of(sent.form(description=HOSTILE, where="service = 'a'", judge="mock"))
    assert yaml.safe_load(changed) == yaml.safe_load(AWKWARD) | {
        "description": HOSTILE,
        "select": {"where": "service = 'a'"},
        "judge": {"model": "mock", "temperature": 0.5},
    }
    assert [line for line in AWKWARD.splitlines() if line not in changed] == [
        "judge: {model: [mock, openai/gpt-4o], temperature: 0.5}"
    ]

    changed = draft.text_of(sent.form(case_sensitive="true"))
    assert [stage.get("config", stage) for stage in yaml.safe_load(changed)["pipeline"]] == [
        {"name": "no-loops", "sample": 0.00001},
        {"text": "0700", "mode": "all", "case_sensitive": True},
        {"pattern": " \r\n", "unknown": [BIG]},
    ]
    assert "# What it checks.\npipeline:\n" in changed
    assert changed.endswith("gate: {min_pass_rate: 0.90}  # agreed\n")


@pytest.mark.parametrize(
    "text", ["{name: a, version: 1.10, author: a}", "name: &n a\nversion: 1.10\nauthor: *n"]
)
def test_text_that_cannot_be_spliced_is_written_anew(text):
    assert with_keys(text, {"name": "b"}) == "name: b\nversion: 1.10\nauthor: a\n"
