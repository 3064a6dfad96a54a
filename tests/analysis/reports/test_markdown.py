"""Read back with cmark-gfm, the parser that GitHub uses."""

import re
from html.parser import HTMLParser

import cmarkgfm
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from spanscore.analysis.reports.blocks import (
    Chart,
    Conclusion,
    Heading,
    Passage,
    Table,
    Text,
)
from spanscore.analysis.reports.markdown import as_markdown, blocks_as_markdown
from spanscore.analysis.reports.text import one_line
from tests.analysis.reports.hostile import HOSTILE, everywhere

PIECES = [
    *"\\`*_[]()<>|~&#$!-+=:@.1a \n",
    *("---", "1.", "www.a.example", "https://a.example", "a@b.example", "&amp;", "<b>", "[x]"),
]
texts = st.lists(st.sampled_from(PIECES), min_size=1, max_size=8).map("".join).filter(str.strip)


class Rendered(HTMLParser):
    def __init__(self, markdown):
        super().__init__()
        self.tags, self.text, self.outside_code, self._in_code = [], "", "", False
        self.feed(
            cmarkgfm.github_flavored_markdown_to_html(markdown, cmarkgfm.Options.CMARK_OPT_UNSAFE)
        )

    def handle_starttag(self, tag, attributes):
        self._in_code = tag == "code"
        self.tags += [] if self._in_code else [tag]

    def handle_endtag(self, tag):
        self._in_code = False

    def handle_data(self, data):
        self.text += data
        self.outside_code += " " if self._in_code else data


@pytest.mark.parametrize(
    "block",
    [
        Text,
        Heading,
        lambda text: Table(["h"], [[text]]),
        lambda text: Conclusion(text, "failed", [text]),
    ],
)
@given(text=texts)
@example(text=HOSTILE)
def test_any_text_comes_out_as_it_went_in(block, text):
    plain, found = (Rendered(blocks_as_markdown([block(one)])) for one in ("plain", text))
    assert found.tags == plain.tags
    assert found.text == plain.text.replace("plain", one_line(text))


def test_hostile_text_adds_no_element_to_a_report():
    plain, hostile = (Rendered(as_markdown(everywhere(text))) for text in ("plain", HOSTILE))
    assert hostile.tags == plain.tags
    assert "@octocat" in hostile.text
    assert not re.search("@octocat|#12", hostile.outside_code)
    assert not re.search("[\x00\x1b\u202e]", hostile.text)


@pytest.mark.parametrize("text", ["@org/team", "a/b#3", "GH-4", ":tada:", "me@a.example"])
def test_what_github_would_link_is_in_code(text):
    assert blocks_as_markdown([Text(f"see {text} now")]) == f"see `{text}` now"


def test_ordinary_text_is_left_readable():
    text = "-3.5 points for max_cost_usd: $0.02 (95%), 1.5 s."
    assert blocks_as_markdown([Text(text)]) == text


def test_a_passage_keeps_its_lines_and_fences():
    text = "one\n````\n  <two>"
    assert Rendered(blocks_as_markdown([Passage("p", text)])).text == f"p\n{text}\n\n"


def test_a_heading_with_only_a_chart_under_it_is_left_out():
    blocks = [Heading("a"), Chart("bars", "b", {}), Heading("c"), Text("d")]
    assert blocks_as_markdown(blocks) == "## c\n\nd"
