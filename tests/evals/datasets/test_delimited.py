import gzip
import os
import subprocess
import sys
import threading

import pytest

from spanscore.errors import DataError
from spanscore.evals.datasets import read_items
from spanscore.evals.item import Item

CLEAN = 'id,input,output,expected_output\n007,"Où, ça?",NA,1.10\n8,b,,4\n'
ITEMS = [
    Item(id="007", input="Où, ça?", output="NA", expected_output="1.10"),
    Item(id="8", input="b", expected_output="4"),
]
SEMICOLONS = "id;input;output;expected_output\n007;Où, ça?;NA;1.10\n8;b;;4\n"
SAVED_AS = {
    "clean": CLEAN,
    "semicolons": SEMICOLONS,
    "pipes": SEMICOLONS.replace(";", "|"),
    "sep line": "sep=~\n" + SEMICOLONS.replace(";", "~"),
    "bom and crlf": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "cr": CLEAN.replace("\n", "\r"),
    "unicode text": SEMICOLONS.replace(";", "\t").encode("utf-16"),
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "header case": CLEAN.replace("id,input,output,expected_", "ID,Input , OUTPUT,Expected-"),
    "blank rows": "\n,,,\n" + CLEAN.replace("\n", "\n\n , ,,\n"),
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "rows end in a comma": CLEAN.replace("1.10", "1.10,").replace(",4", ",4,"),
    "title": "[Draft] Evals, March, v2, a, b;;;\nInput;;;\nPrompt;v2\n\n" + SEMICOLONS,
    "title with a quote": '"Best of" March\n' + CLEAN,
    "fenced": f"```csv\n{CLEAN}```\n",
    "spaces": 'id, input, output, expected_output\n007, "Où, ça?", NA, 1.10\n8, b, , 4',
    "aliases": CLEAN.replace("input,output,expected_output", "Question,Response,Ground Truth"),
}


@pytest.mark.parametrize("content", SAVED_AS.values(), ids=SAVED_AS)
def test_a_file_as_people_save_it_gives_the_clean_result(read, content):
    assert read(content) == (ITEMS, [])


def test_cells_stay_as_written(read):
    huge = "x" * 300_000
    (item,), _ = read(f'input,output,expected_output\n" a\r\n\n""b"" ",{huge},\'=1\n')
    assert (item.input, item.output, item.expected_output) == (' a\r\n\n"b" ', huge, "'=1")


def test_other_columns_are_typed_only_where_nothing_is_lost(read):
    cells = {"FALSE": False, "True": True, "4": 4, "-0.5": -0.5, "": None}
    cells |= {text: text for text in ["007", "1.10", "NA", "+1", "1e3", "9" * 30, "[1]", "-0"]}
    items, _ = read("input,My Tag\n" + "".join(f"q,{cell}\n" for cell in cells))
    assert repr([item.metadata for item in items]) == repr([{"My Tag": v} for v in cells.values()])


def test_metadata_is_unwrapped_and_unnamed_cells_are_kept(read):
    (item,), _ = read(',input,Metadata a,metadata,expected_tools\n0,q,[1],"{""b"":2}","[""t""]"\n')
    assert item.metadata == {"a": [1], "b": 2, "expected_tools": ["t"], "column 1": 0}


def test_only_a_missing_output_column_is_a_gap(read):
    assert "no output column" in read("input\nq\n")[0][0].output_gap
    assert read("input,output\nq,\n")[0] == [Item(id="1", input="q")]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("x,Hello, you,hi", "has 4 cells and the header has 3; put double quotes"),
        ("x,Hello, you,", "has 4 cells"),
        ("x,alone", "has 2 cells"),
        ('x,"open,hi', "is not closed"),
        ('x,"Hi" he said,hi', "text follows a closing quote"),
        ("x, ,hi", "the input is empty"),
        ("a,again,hi", "'a' is already used at data:2"),
        ("id,input,output", "repeats the header"),
    ],
)
@pytest.mark.parametrize("last", ["c", '"c"'])
def test_a_bad_row_is_reported_by_line_and_the_rest_is_read(read, row, cause, last):
    items, (problem,) = read(f'id,input,output\na,"two\nlines",1\n{row}\nb,b,2\n,{last},3\n')
    assert [(item.id, item.output) for item in items] == [("a", "1"), ("b", "2"), ("4", "3")]
    assert problem.startswith("data:4: ")
    assert cause in problem


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "data: has no rows"),
        ("input,output\n\n", "data: has no rows"),
        ("input,output\n,a\n", "no rows that can be used"),
        ("Title\ninptu,b\nq,a\n", "did you mean 'inptu'. Its columns are 'inptu', 'b'"),
        ("input\ncafé\n".encode("cp1252"), "data:2: this is not UTF-8.*CSV UTF-8"),
        ("text,intent\nhi,greeting\nwhy?,question\nbye,end\n", "columns are 'text', 'intent'"),
        ("input,a,a\nq,1,2\n", "2 columns are named 'a'"),
        ("question,prompt\na,b\n", "'question' or 'prompt' could be the input"),
        ("question,answer\na,b\n", "--field output=answer"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "cut short"),
        (gzip.compress(b"\n" * 2**20, mtime=0) * 65, "unpacks to over 64 MiB"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "save it as .xlsx"),
        ("input,output\n" + 'x","y\n' * 500, "Too many rows"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_file_that_cannot_be_used_names_the_cause(read, content, message):
    with pytest.raises(DataError, match=message):
        read(content)


@pytest.mark.parametrize("header", ["answer,ground_truth", "response,answer"])
def test_an_answer_is_whichever_part_is_left(read, header):
    (item,), _ = read(f"question,{header}\nq,said,right\n")
    assert (item.output, item.expected_output) == ("said", "right")


def test_a_row_that_reads_like_a_header_is_data(read):
    items, _ = read("input,kind\nquestion,response\n")
    assert [item.input for item in items] == ["question"]


def test_columns_can_be_mapped(read):
    content = "Notes\nKey,Ask,output,v2,answer\nk,q,old,new,1\n"
    (item,), _ = read(content, id="key", input="ask", output="v2", metadata={"n": "answer"})
    assert item == Item(id="k", input="q", output="new", metadata={"output": "old", "n": 1})
    with pytest.raises(DataError, match="no column 'v22'; did you mean 'v2'"):
        read(content, input="Ask", output="v22")


def test_a_reference_file_needs_no_input(read):
    (item,), _ = read("id,expected\nt1,yes\n", require_input=False)
    assert (item.id, item.input, item.expected_output) == ("t1", None, "yes")


def test_a_pipe_is_read_and_a_missing_file_is_named(tmp_path):
    with pytest.raises(DataError, match="pipe: cannot be read: No such file"):
        list(read_items(tmp_path / "pipe", on_problem=pytest.fail))
    os.mkfifo(tmp_path / "pipe")
    threading.Thread(target=(tmp_path / "pipe").write_text, args=[CLEAN], daemon=True).start()
    assert list(read_items(tmp_path / "pipe", on_problem=pytest.fail)) == ITEMS


def test_reading_csv_imports_no_library_of_another_format(tmp_path):
    (tmp_path / "a.csv").write_text(CLEAN)
    code = (
        "import sys; from spanscore.evals.datasets import read_items;"
        "list(read_items('a.csv', on_problem=print));"
        "print({'openpyxl', 'markdown_it', 'pyarrow.parquet'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path).strip() == b"set()"


def test_a_single_column_keeps_its_bare_commas(read):
    items, problems = read('input\nIf I leave, is "rent" due?\nIs it £1,250?\nq,stray\n')
    assert [item.input for item in items] == ['If I leave, is "rent" due?', "Is it £1,250?"]
    assert [problem[:28] for problem in problems] == ["data:4: this row has 2 cells"]


def test_totals_and_notes_are_reported_and_not_scored(read):
    rows = "Total,5,5\nTotal fee,,5\nNote: is it due?,No,\n,,\nTotal,40,\nNote: privileged,,\n"
    items, problems = read("input,output,expected\n" + rows)
    assert [item.input for item in items] == ["Total", "Total fee", "Note: is it due?"]
    assert [problem.partition(";")[0] for problem in problems] == [
        f"data:{line}: this is taken for a total or a note" for line in (6, 7)
    ]


@pytest.mark.parametrize(
    "content",
    [
        "Titel;\nFrage;Antwort\nFrist?;30 Tage\nWie hoch ist es?;£1,250,000,000\nWer?;Er\n",
        'Frage;Antwort\nFrist?;"' + "a, b, c\n" * 9 + '"\nWie hoch ist es?;5\nWer?;Er\n',
        "Frage;Antwort;\nFrist?;30 Tage;\nWie hoch ist es?;500;prüfen\nWer?;Er;\n",
        ",Frage,Antwort\n1,Frist?,30 Tage\n2,Wie hoch ist es?,500\n3,Wer?,Er\n",
    ],
)
def test_headings_that_mean_nothing_to_us_are_still_the_header(read, content):
    items, problems = read(content, require_input=False)
    assert ([item.metadata["Frage"] for item in items], problems) == (
        ["Frist?", "Wie hoch ist es?", "Wer?"],
        [],
    )
