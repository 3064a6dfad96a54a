import io
import zipfile
from datetime import date, time, timedelta

import pytest
from openpyxl import Workbook

from spanscore.errors import DataError


def saved(book, change=lambda content: content):
    book.save(plain := io.BytesIO())
    with zipfile.ZipFile(plain) as source, zipfile.ZipFile(file := io.BytesIO(), "w") as copy:
        for name in source.namelist():
            copy.writestr(name, change(source.read(name)))
    return file.getvalue()


def workbook(**sheets):
    book = Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    return book


def test_the_first_sheet_that_has_the_columns_is_read(read):
    book = workbook(
        About=[["id", "meaning"], ["x", "y"]],
        Old=[["input"], ["hidden"]],
        Cases=[["March"], [], [None, "Input", "Output", "ok"], [None, "q", 4.0, False], [], [1]],
    )
    book["Old"].sheet_state = "hidden"
    (item,), (problem,) = read(saved(book))
    assert (item.id, item.input, item.output, item.metadata) == ("1", "q", "4", {"ok": False})
    assert problem.startswith("data:6: sheet 'Cases': the input is empty")


SHOWN = [
    (0.1 + 0.2, "General", "0.3"),
    (123456789012345, "General", "123456789012345"),
    (True, "General", "TRUE"),
    (7, "000", "007"),
    (1.1, "0.00", "1.10"),
    (2.5, "0", "3"),
    (0.5, "0.##", "0.5"),
    (0.125, "0.0%", "12.5%"),
    (-1234.5, '"$"#,##0.00', "-$1,234.50"),
    (-1234.5, "#,##0.00_);[Red](#,##0.00)", "(1,234.50)"),
    (5, "#,##0.00\\ [$€-407]", "5.00 €"),
    (12345, "0.00E+00", "1.23E+04"),
    (5551234, "000\\-0000", "555-1234"),
    (0.75, "# ?/?", "0.75"),
    (4, "@", "4"),
    ("a_x000D__xD83D__xDE00_", "General", "a\r😀"),
    (date(2026, 3, 4), "mm-dd-yy", "2026-03-04"),
    (date(2026, 3, 4), "dd/mm/yyyy", "04/03/2026"),
    (date(2026, 3, 4), "[$-409]mmmm\\ d\\,\\ yyyy;@", "March 4, 2026"),
    (time(14, 5), "h:mm AM/PM", "2:05 PM"),
    (timedelta(hours=26, minutes=3), "[h]:mm:ss", "26:03:00"),
]


def test_values_are_read_as_the_sheet_shows_them(read):
    book = workbook(Cases=[["input"], *([value] for value, _, _ in SHOWN)])
    for row, (_, number_format, _) in enumerate(SHOWN, 2):
        book["Cases"].cell(row, 1).number_format = number_format
    assert [item.input for item in read(saved(book))[0]] == [text for *_, text in SHOWN]


def test_a_formula_gives_its_saved_value_or_a_message(read):
    book = workbook(Cases=[["input", "output"], ["a", "=1+1"], ["b", "=2+2"], ["c"]])
    book["Cases"]["B4"].number_format = "0.0"
    content = saved(book, lambda xml: xml.replace(b"<f>1+1</f><v />", b"<f>1+1</f><v>2</v>"))
    items, (problem,) = read(content)
    assert [(item.input, item.output) for item in items] == [("a", "2"), ("c", None)]
    assert "B3 is a formula with no saved value" in problem


def test_workbooks_that_cannot_be_used(read):
    content = saved(workbook(Cases=[["inptu", "output"], ["a", "b"]]))
    with zipfile.ZipFile(bomb := io.BytesIO(content), "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings2.xml", b" " * 65 * 2**20)
    for bad, message in [
        (content, "did you mean 'inptu'"),
        (saved(workbook()), "has no rows"),
        (content[:-99], "it is damaged"),
        (saved(workbook(A=[["input"]]), lambda xml: xml.replace(b"</row>", b"")), "it is damaged"),
        (bomb.getvalue(), "unpacks to over 64 MiB"),
    ]:
        with pytest.raises(DataError, match=message):
            read(bad)


def test_merged_cells_are_read_as_they_look(read):
    book = workbook(
        Cases=[
            ["id", "Question", "Assistant", None, "Contract"],
            [None, None, "Response", "Expected"],
            ["Part 1"],
            ["a", "Deposit?", "Yes", "Yes", "Lease"],
            [None, "Guarantor?", "No"],
            [None, None, None, None, None, "see § 4"],
        ]
    )
    in_header = ["A1:A2", "B1:B2", "C1:D1", "E1:E2"]
    for cells in [*in_header, "A3:E3", "A4:A5", "D4:D6", "E4:E5", "B5:B6", "C5:C6"]:
        book["Cases"].merge_cells(cells)
    items, (heading, repeat) = read(saved(book))
    assert [(i.id, i.input, i.output, i.expected_output, i.metadata) for i in items] == [
        ("a", "Deposit?", "Yes", "Yes", {"Contract": "Lease"}),
        ("3", "Guarantor?", "No", "Yes", {"Contract": "Lease"}),
    ]
    assert heading.startswith("data:3: sheet 'Cases': this is one merged cell")
    assert repeat.startswith("data:6: sheet 'Cases': its texts are merged with the row above")
