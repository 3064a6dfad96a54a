import json
import re

from rich.cells import cell_len

from spanscore.analysis.reports.blocks import Details, Heading, Report, Table, Text
from spanscore.cli.reporting import deliver
from tests.analysis.reports.hostile import HOSTILE, everywhere


def printed(capsys, *blocks):
    deliver(Report("Title", "more", blocks, {}), as_json=False)
    return capsys.readouterr().out


def test_control_codes_are_spelled_out(capsys):
    deliver(everywhere(HOSTILE + "\ud800"), as_json=False)
    out = capsys.readouterr().out
    assert r"\x1b[2J" in out
    assert not re.search("[\x00\x1b\u202e\ud800]", out)


def test_a_long_table_is_cut_with_a_note(capsys):
    out = printed(capsys, Table(["n"], [[f"row{n}"] for n in range(100)], more=5))
    assert out.endswith("row39\n…and 65 more.\n")


def test_long_cells_wrap_to_fit(capsys):
    out = printed(capsys, Table(["a", "b", "n"], [["word " * 50, "語" * 100, "7"]], [2]))
    assert max(map(cell_len, out.splitlines())) <= 120
    assert (out.count("word"), out.count("語")) == (50, 100)


def test_columns_with_no_room_are_counted(capsys):
    out = printed(capsys, Table([f"column{n:02}" for n in range(30)], [["x"] * 30]))
    assert max(map(len, out.splitlines())) <= 120
    assert f"No room for {30 - out.count('x')} more columns" in out


def test_details_and_their_heading_are_left_out(capsys):
    blocks = [Heading("Items"), Details("one", [Text("inner")]), Heading("End"), Text("bye")]
    assert printed(capsys, *blocks) == "Title: more\n\nEnd\nbye\n"


def test_json_is_the_data_alone_and_a_file_has_the_appendix(capsys, tmp_path):
    files = [tmp_path / "r.json", tmp_path / "r.pdf"]
    deliver(Report("t", "", [], {"a": 1}, {"b": 2}), as_json=True, files=files)
    out, err = capsys.readouterr()
    assert json.loads(out) == {"a": 1}
    assert json.loads(files[0].read_text()) == {"a": 1, "b": 2}
    assert f"Wrote {tmp_path / 'r.html'}. For a PDF" in err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["r.html", "r.json"]


def test_an_id_is_not_broken_while_prose_can_wrap(capsys):
    row = ["20260302-091500-3fa1c9", *["some words that can wrap"] * 6]
    out = printed(capsys, Table(list("abcdefg"), [row]))
    assert row[0] in out
    assert max(map(len, out.splitlines())) <= 120
