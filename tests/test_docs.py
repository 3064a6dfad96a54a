import re
import shlex
import shutil
from functools import cache

import pytest
from markdown_it import MarkdownIt

from tests.command import command
from tests.support import ROOT
from tests.surface import commands

MANUAL = sorted((ROOT / "docs").glob("*.md"))
PAGES = [ROOT / "README.md", ROOT / "examples" / "README.md", *MANUAL]


@cache
def tokens(page):
    blocks = MarkdownIt("commonmark").enable("table").parse(page.read_text(encoding="utf-8"))
    return [token for block in blocks for token in (block, *(block.children or ()))]


def links(page):
    addresses = (token.attrGet("href") or token.attrGet("src") for token in tokens(page))
    return [address for address in addresses if address and "://" not in address]


def anchors(page):
    """As GitHub makes them."""
    found = tokens(page)
    headings = (found[n + 1].content for n, one in enumerate(found) if one.type == "heading_open")
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def code(page):
    return [token.content for token in tokens(page) if token.type in ("fence", "code_inline")]


def command_lines(page):
    """The words after `spanscore`, up to a comment, a pipe or the like."""
    for text in code(page):
        for line in re.findall(r"(?:^|[$|] )spanscore (.*)", text, re.MULTILINE):
            yield shlex.split(re.split(r" +[#|>] |; ", line)[0])


def test_every_link_leads_somewhere():
    broken = []
    for page in PAGES:
        for link in links(page):
            file, _, anchor = link.partition("#")
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {link}")
    assert broken == []


def test_the_readmes_table_leads_to_every_page():
    table = PAGES[0].read_text(encoding="utf-8").partition("\n## Docs\n")[2]
    assert [page.name for page in MANUAL if f"(docs/{page.name})" not in table] == []


def test_every_file_of_the_repository_that_is_named_is_there():
    ours = r"(?<![\w/.-])(?:benchmarks|collector|examples|tests)/[\w/.-]*\w"
    named = {path for page in PAGES for text in code(page) for path in re.findall(ours, text)}
    assert "examples/traces.json" in named
    assert [path for path in named if not (ROOT / path).exists()] == []


def test_every_command_and_option_that_is_shown_exists():
    options = {name: {o for p in one.params for o in p.opts} for name, one in commands().items()}
    shown = [(page.name, words) for page in PAGES for words in command_lines(page)]
    assert len(shown) > 50
    unknown = []
    for page, words in shown:
        known = options.get(" ".join(words[:2]), options.get(words[0]))
        flags = {word for word in words if re.fullmatch(r"--?[a-z-]*[a-z]", word)} - {"--help"}
        if known is None or not flags <= known:
            unknown.append(f"{page}: {shlex.join(words)}")
    assert unknown == []


def test_every_command_and_option_is_in_the_reference():
    manual = (ROOT / "docs/commands.md").read_text(encoding="utf-8")
    for name, one in commands().items():
        assert re.search(f"## (.*, )?`{name}", manual), name
        options = [o for parameter in one.params for o in parameter.opts if o.startswith("--")]
        assert [option for option in options if f"`{option}" not in manual] == []


@pytest.fixture
def beside_the_examples(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)


@pytest.mark.usefixtures("beside_the_examples")
def test_the_readmes_commands_score_the_examples():
    """Other tests run the gate and the campaign, and a real model's price is slow to load."""
    wanted = re.compile(r"^(?!.*openai/).*examples/(traces|answers)\.").match
    lines = [words for words in command_lines(PAGES[0]) if wanted(shlex.join(words))]
    assert len(lines) >= 3
    for words in lines:
        assert "passed" in command(*words).stdout


@pytest.mark.usefixtures("beside_the_examples")
def test_the_python_example_runs():
    exec(next(text for text in code(ROOT / "docs/python.md") if "\n" in text), names := {})
    assert names["run"].items == 16
