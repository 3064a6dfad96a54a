import csv
import io
import re
import zipfile

import pytest
from openpyxl import Workbook, load_workbook
from openpyxl.chart import BarChart, Reference
from openpyxl.styles import Font, PatternFill

from spanscore.analysis.uploads.cells import Taken
from spanscore.analysis.uploads.verdicts import suffix, write_verdicts

SHEET = "xl/worksheets/sheet2.xml"
REASON = "=1+1 <b>&\x01 é😀"
SCRIPTED = """
name: p
judge: {model: mock, replies: {Lyon: '{"score": 0, "reasoning": "=1+1 <b>&\\u0001 é😀"}'}}
pipeline: [{name: right, scorer: llm_judge}]
"""


@pytest.fixture
def graded(room, tmp_path):
    def graded(name, content, **choices):
        choices = choices or {"how": "file", "pack_text": SCRIPTED}
        [upload] = room.bring({name: content}, **choices)
        run_id = room.run(upload).run_id
        taken = Taken.load(room.uploads.run_folder(upload, run_id))
        path = tmp_path / f"back{suffix(upload, taken)}"
        write_verdicts(room.uploads, upload, run_id, taken, path)
        return path

    return graded


def workbook(edit):
    book = Workbook()
    book.active.append(["Notes", "=1+1"])
    sheet = book.create_sheet("Cases")
    rows = [["A title"], [], ["Question", "Response", "n"], ["a", "Paris", 1], [], [None, "x"]]
    for row in [*rows, ["b", "Lyon", "=C4+1"]]:
        sheet.append(row)
    sheet["C3"].font = Font(bold=True)
    for blank in ("E4", "Z4"):
        sheet[blank].fill = PatternFill("solid", "FFFF00")
    sheet.column_dimensions["A"].width = 50
    (chart := BarChart()).add_data(Reference(sheet, 3, 4, 3, 7))
    sheet.add_chart(chart, "K2")
    book.save(saved := io.BytesIO())
    with zipfile.ZipFile(saved) as old, zipfile.ZipFile(edited := io.BytesIO(), "w") as new:
        for name in old.namelist():
            xml = re.sub(rb"C4\+1</f><v ?/?>(</v>)?", b"C4+1</f><v>2</v>", old.read(name))
            new.writestr(name, edit(xml) if name == SHEET else xml)
    return edited.getvalue()


def prefixed(xml):
    return re.sub(rb"<(/?)(?=\w)", rb"<\1x:", xml).replace(b"xmlns=", b"xmlns:x=", 1)


@pytest.mark.parametrize("edit", [bytes, prefixed])
def test_a_workbook_comes_back_whole_with_verdicts_on_the_right_rows(graded, edit):
    path = graded("cases.xlsx", own := workbook(edit))
    sheet = load_workbook(path, data_only=True)["Cases"]
    rows = [[cell.value for cell in row] for row in sheet["C3:F7"]]
    assert rows[0] == ["n", "Verdict", "Reason", "Score"]
    assert [row[1] for row in rows[1:]] == ["passed", None, "not graded", "failed"]
    assert "input is empty" in rows[3][2]
    assert rows[4] == [2, "failed", REASON.replace("\x01", "_x0001_"), 0]
    assert (sheet["E7"].data_type, sheet["D3"].font.bold) == ("s", True)
    assert (sheet["Z4"].fill.fgColor.rgb, sheet.column_dimensions["A"].width) == ("00FFFF00", 50)
    with zipfile.ZipFile(io.BytesIO(own)) as old, zipfile.ZipFile(path) as new:
        assert [name for name in old.namelist() if old.read(name) != new.read(name)] == [SHEET]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_csv_file_comes_back_as_it_was_laid_out(graded, encoding):
    text = 'A title\n\nQuestion;Response;Reason\n"two\nlines";=Paris;007\nx;y;z;stray\nb;Lyon;\n'
    back = graded("cases.txt", text.encode(encoding)).read_bytes()
    lines = io.StringIO(back.decode(encoding).lstrip("\ufeff"), newline="")
    rows = list(csv.reader(lines, delimiter=";"))
    assert rows[:2] == [["A title"], []]
    assert rows[2][2:] == ["Reason", "", "Verdict 2", "Reason 2", "Score 2"]
    assert rows[3][:5] == ["two\nlines", "'=Paris", "007", "", "passed"]
    assert rows[4][3:5] == ["stray", "not graded"]
    assert rows[5] == ["b", "Lyon", "", "", "failed", f"'{REASON}", "0.0"]


def test_each_of_several_stages_has_its_own_columns(graded):
    path = graded("a.csv", "input,output\nq,4111 1111 1111 1111\n", how="pack", pack="data-leaks")
    [row] = csv.DictReader(path.read_text("utf-8-sig").splitlines())
    verdicts = [row[name] for name in ("no-secrets: verdict", "no-personal-data: verdict")]
    assert (row["Verdict"], verdicts) == ("failed", ["passed", "failed"])
    assert row["Reason"] == f"no-personal-data: {row['no-personal-data: reason']}"


def test_exact_comparison_with_a_model_answer(graded):
    rows = "Who?;the  BUYER;The Buyer\nWhose?;Buyer's;Buyer\u2019s\n"
    path = graded("a.csv", "Question;AI answer;Model answer\n" + rows, how="exact")
    _, same, other = csv.reader(path.read_text("utf-8-sig").splitlines(), delimiter=";")
    assert (same[3], other[3]) == ("passed", "failed")
    assert other[4].endswith("That is right single quotation mark against apostrophe.")
