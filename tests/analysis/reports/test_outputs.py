import json
from pathlib import Path

import pytest
from junitparser import Error, Failure, JUnitXml, Skipped

from spanscore.analysis.reports.outputs import check_run_reports, write_run_reports
from spanscore.errors import DataError, PackError
from spanscore.evals.item import Item
from spanscore.evals.packs import load_pack
from tests.agents import trace_id, write_pack
from tests.analysis.reports.hostile import HOSTILE
from tests.analysis.reports.runs import run, run_as_told
from tests.command import command


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")


@pytest.fixture
def reporting(tmp_path):
    def load(block, template=""):
        for name in ("mine.j2", "mine.html.j2"):
            (tmp_path / name).write_text(template)
        text = f"{{name: p, pipeline: [{{name: s, scorer: exact_match}}], reporting: {block}}}"
        return load_pack(write_pack(tmp_path, text, name="reporting.yaml")).reporting

    return load


def files():
    return sorted(str(path) for path in Path().rglob("*") if path.is_file())


def junit(store, run_id):
    write_run_reports(store, run_id, junit=Path("junit.xml"))
    return list(JUnitXml.fromfile("junit.xml"))


def kinds(suite):
    return {case.name: [type(result) for result in case.result] for case in suite}


def test_junit_has_a_case_for_each_item_and_check(shop):
    items, gate = junit(*shop)
    told = {1: [], 2: [Failure], 3: [], 4: [Error], 6: [Failure]}
    assert kinds(items) == {trace_id(number): kind for number, kind in told.items()}
    assert (items.name, items.tests, items.failures, items.errors) == ("shop", 5, 2, 1)
    broken = list(items)[1]
    assert broken.time == 0.1
    assert f"span 3 ({3:016x}) in the trace {trace_id(2)}" in broken.result[0].text
    assert kinds(gate) == {"pass rate": [], "nothing newly broken": [Failure]}


def test_junit_takes_any_characters_and_joins_an_items_tries(store, tmp_path):
    items = [
        Item(id=HOSTILE, input=HOSTILE + "\ud800", output="pass,error,fail"),
        Item(id="b", output="skip"),
    ]
    [suite] = junit(store, run_as_told(store, tmp_path, items, repeats=3))[:1]
    assert list(kinds(suite).values()) == [[Failure], [Skipped]]
    first = next(iter(suite))
    assert first.name.endswith("]]>\n\n# e\n\\x1b[2J\\x00\\u202e\\uffff")
    assert first.result[0].message.startswith("Passed 1 of 3 tries. s: \"'></title>")
    assert "\nerror: s: " in first.result[0].text


def test_junit_does_not_let_a_run_that_scored_nothing_look_passed(store, tmp_path):
    _, gate = junit(store, run_as_told(store, tmp_path, [Item(output="skip")]))
    assert kinds(gate) == {"conclusion": [Error]}


def test_the_summary_is_short_and_added_to_what_is_there(shop):
    Path("summary.md").write_text("Earlier step")
    write_run_reports(*shop, summary=Path("summary.md"))
    text = Path("summary.md").read_text()
    assert text.startswith("Earlier step\n\n## shop 1.0\n")
    assert "❌ **FAILED**" in text
    assert f"broke **{trace_id(2)} (“Question 2?”)**: In tools-work, at the span" in text
    assert "Question 1" not in text


@pytest.mark.parametrize("letters", [1, 3000])
def test_the_summary_fits_a_comment_whatever_the_data(store, tmp_path, letters):
    stages = [{"name": f"{'語' * letters}{n}", "scorer": "exact_match"} for n in range(40)]
    pack = write_pack(tmp_path, json.dumps({"name": "p", "pipeline": stages}))
    items = [Item(id=f"{n}{'語' * 900}", output="語" * 900, expected_output="b") for n in range(6)]
    run_id = run(store, pack, items=items, gate={"min_pass_rate": 1})
    write_run_reports(store, run_id, summary=Path("summary.md"))
    assert Path("summary.md").stat().st_size < 65_536
    assert "0 of 6 items passed" in Path("summary.md").read_text()


@pytest.mark.parametrize(
    ("block", "written", "start"),
    [
        ("{format: html}", "spanscore-report.html", "<!doctype"),
        ("{format: pdf}", "spanscore-report.html", "<!doctype"),
        ("{format: json, output_path: out/}", "out/spanscore-report.json", "{"),
        ("{output_path: reports/new/r.md}", "reports/new/r.md", "# shop"),
        ("{output_path: r.PDF}", "r.html", "<!doctype"),
        ("{format: html, output_path: r.md}", "r.html", "<!doctype"),
        ("{template: mine.j2, output_path: r.txt}", "r.txt", "mine"),
        ("{template: mine.html.j2}", "spanscore-report.html", "mine"),
    ],
)
def test_a_pack_says_where_its_report_goes(shop, reporting, block, written, start):
    check_run_reports(reporting=reporting(block, "mine"))
    assert list(Path().iterdir()) == []
    [note] = write_run_reports(*shop, reporting=reporting(block, "mine"))
    assert files() == [written]
    assert Path(written).read_text().startswith(start)
    assert note.startswith(f"Wrote {written}.")
    assert ("For a PDF" in note) == ("pdf" in block.lower())


def test_markdown_with_no_path_leaves_no_file(shop, reporting):
    notes = write_run_reports(*shop, reporting=reporting("{format: markdown, template: detailed}"))
    assert files() == []
    assert "--report FILE.md" in notes[0]


@pytest.mark.parametrize(
    ("asked", "told"),
    [
        ({"files": [Path("r.docx")]}, r"must end in \.html, \.md, \.json or \.pdf"),
        ({"files": [Path("data.json")]}, "a file that this command reads"),
        ({"files": [Path("data.json/r.md")]}, "cannot be written"),
        ({"files": [Path(f"{'r' * 300}.md")]}, "cannot be written"),
        ({"summary": Path("./data.json")}, "a file that this command reads"),
        ({"junit": Path()}, "not a plain file"),
        ({"files": [Path("r.md")], "summary": Path("r.md")}, "two reports"),
    ],
)
def test_a_bad_path_shows_before_the_run(asked, told):
    Path("data.json").write_text("[]")
    with pytest.raises(DataError, match=told):
        check_run_reports(**asked, inputs=[Path("data.json").absolute()])


def test_a_pack_cannot_write_over_an_input(reporting):
    Path("data.csv").touch()
    with pytest.raises(DataError, match="reads"):
        check_run_reports(reporting=reporting("{output_path: data.csv}"), inputs=[Path("data.csv")])


@pytest.mark.parametrize(
    ("suffix", "shown", "expected"),
    [
        ("html", "item.input", "&lt;b&gt;{{ 7 * 7 }}\\x1b"),
        ("md", "item.input", "<b>{{ 7 * 7 }}\\x1b"),
        ("md", "item.input | markdown", "\\<b\\>{{ 7 \\* 7 }}\\\\x1b"),
        ("md", "item.expected_output", ""),
        ("json", "item.scores | map(attribute='stage') | list | tojson", '["s"]'),
    ],
)
def test_a_template_gets_the_run_and_its_items(store, tmp_path, reporting, suffix, shown, expected):
    run_id = run_as_told(store, tmp_path, [Item(input="<b>{{ 7 * 7 }}\x1b", output="pass")])
    text = (
        "{{ run.items }} {{ run.pass_rate | percent }} {% for item in items %}{{ X }}{% endfor %}"
    )
    block = f"{{template: mine.j2, output_path: r.{suffix}}}"
    write_run_reports(store, run_id, reporting=reporting(block, text.replace("X", shown)))
    assert Path(f"r.{suffix}").read_text() == f"1 100.0% {expected}"


def test_a_template_can_hold_the_built_in_report(shop, reporting):
    text = "<style>{{ style }}</style>Ours{{ report }}"
    write_run_reports(*shop, reporting=reporting("{template: mine.html.j2}", text))
    page = Path("spanscore-report.html").read_text()
    assert '[data-outcome="passed"]' in page
    assert '<div class="report">' in page


@pytest.mark.parametrize(
    ("line", "told"),
    [
        ("{% for %}", "Expected an expression"),
        ("{{ itmes }}", "unknown variable 'itmes'; did you mean 'items'"),
        ("{{ run.pass_rat }}", "did you mean 'pass_rate'"),
        ("{{ run | precent }}", "No filter named 'precent'"),
        ("{% include 'other.txt' %}", "cannot use other files"),
    ],
)
def test_a_templates_mistake_shows_before_the_run(reporting, line, told):
    with pytest.raises(PackError, match=f"^mine.j2:2: .*{told}"):
        check_run_reports(reporting=reporting("{template: mine.j2}", f"fine\n{line}"))


@pytest.mark.parametrize(
    ("line", "told"),
    [
        ("{{ items[0].inptu }}", "inptu"),
        ("{{ items.__class__.__mro__ }}", "unsafe"),
        ("{{ items.clear() }}", "unsafe"),
        ("{{ 'x' * 10 ** 9 }}", "too large"),
    ],
)
def test_a_later_mistake_names_its_line_and_costs_no_other_file(shop, reporting, line, told):
    asked = reporting("{template: mine.j2}", f"fine\n{line}")
    with pytest.raises(PackError, match=f"^mine.j2:2: .*{told}"):
        write_run_reports(*shop, files=[Path("r.md")], junit=Path("j.xml"), reporting=asked)
    assert files() == ["j.xml", "r.md"]


def test_check_finds_a_mistake_in_the_packs_template(tmp_path):
    (tmp_path / "t.j2").write_text("{{ run.pas_rate }}")
    pack = "{name: p, pipeline: [{name: s, scorer: has_answer}], reporting: {template: t.j2}}"
    refusal = command("check", write_pack(tmp_path, pack), expect=2).stderr
    assert "did you mean 'pass_rate'" in refusal


def test_a_history_is_not_written_over_its_pack(tmp_path):
    (pack := tmp_path / "pack.json").write_text('{"name": "p"}')
    assert "this command reads" in command("history", pack, "--report", pack, expect=2).stderr
