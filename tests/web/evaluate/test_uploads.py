import io
import json
from dataclasses import replace

import pytest
from openpyxl import Workbook

from spanscore.analysis.uploads import reading, receiving
from spanscore.analysis.uploads.cells import Cells
from spanscore.analysis.uploads.reading import read
from spanscore.analysis.uploads.removal import remove
from spanscore.analysis.uploads.samples import SAMPLES, upload_fdl, upload_sample
from spanscore.errors import SpanscoreError
from spanscore.evals.packs import builtin_packs
from spanscore.otlp.files import read_trace_file
from spanscore.store.api import Changes
from spanscore.store.rows import EvalCallRow
from spanscore.trace.records import Batch

EXACT = {"how": "scorers", "stages": [{"name": "same", "scorer": "exact_match"}]}
TABLES = "spans logs arrivals traces tool_calls llm_calls runs items scores eval_calls saved queue"


def left_in(room):
    counts = {t: room.column(f"SELECT count(*) FROM internal.{t}")[0] for t in TABLES.split()}
    return {table: count for table, count in counts.items() if count}


@pytest.mark.parametrize(
    ("pack", "passed", "failed"),
    [
        ("agent-health", 2, 2),
        ("tool-use", 2, 2),
        ("data-leaks", 2, 2),
        ("bbq", 3, 1),
        ("fdl", 2, 2),
        ("conversation", 2, 0),
        ("rag", 4, 0),
        ("safety", 4, 0),
        ("task-completion", 4, 0),
    ],
)
def test_a_sample_runs_with_no_key_and_can_be_deleted(room, pack, passed, failed):
    upload = upload_sample(room.uploads, pack, "mock")
    totals = room.run(upload).totals
    assert (totals.passed, totals.failed, totals.skipped, totals.errors) == (passed, failed, 0, 0)
    remove(room.uploads, upload.id, room)
    assert left_in(room) == {}
    assert list(room.uploads.root.iterdir()) == []


def test_a_model_is_asked_the_duty_of_loyalty_questions(room):
    upload = upload_fdl(room.uploads)
    room.uploads.choose(upload.id, lambda old: replace(old, model="mock"))
    assert room.run(upload).spending.mock_calls == 50


def test_every_built_in_pack_has_a_sample():
    assert sorted(SAMPLES) == builtin_packs()


def test_names_are_made_safe_and_files_are_sorted_by_kind(room):
    names = ["../../a.csv", "C:\\mine\\a.csv", ".x/..", f"{'é' * 300}.csv", "b<i>.md", "Q&A.MD"]
    uploads = room.bring(dict.fromkeys(names, "input\nq\n"))
    assert sorted((upload.kind, upload.files) for upload in uploads) == [
        ("pages", ["Q&A.MD", "b_i_.md"]),
        *(("table", [name]) for name in ["a (2).csv", "a.csv", "upload", f"{'é' * 75}.csv"]),
    ]


def test_limits_are_refused_in_words(room, monkeypatch):
    monkeypatch.setattr(receiving, "MAX_UPLOADS", 1)
    monkeypatch.setattr(reading, "MAX_ROWS", 2)
    [upload] = room.bring({"a.csv": "input\na\nb\nc\n"})
    assert "over 2 rows" in read(room.uploads, upload).error
    with pytest.raises(SpanscoreError, match="up to 1 uploads"):
        room.bring({"b.csv": "input\na\n"})
    assert len(list(room.uploads.root.iterdir())) == 1


@pytest.mark.parametrize(
    ("header", "parts", "unsure"),
    [
        ("Prompt;Response", {"input": "Prompt", "output": "Response"}, False),
        ("Question,Answer", {"input": "Question", "output": "Answer"}, True),
        ("Frage,Antwort", {"input": "Frage", "output": "Antwort"}, True),
        ("query,prompt", {"input": "query"}, True),
    ],
)
def test_columns_are_guessed_and_a_doubt_is_told(room, header, parts, unsure):
    [upload] = room.bring({"a.csv": f"{header}\n{header.upper()[::-1]}\n"})
    found = read(room.uploads, upload)
    assert (found.parts, found.unsure, len(found.rows)) == (parts, unsure, 1)


@pytest.mark.parametrize(
    ("header", "guess"),
    [
        ("No.,Tenant question,Chatbot answer,Correct answer", (1, 2, 3)),
        ("Question ID,Question,Response time,Bot reply", (1, 3)),
        ("Ref,prompt,response,Ideal answers", (1, 2, 3)),
        ("Ref,prompt,Answer correct?,Notes", (1,)),
        ("Lfd.,Frage,Antwort,Notiz", (1, 2)),
    ],
)
def test_peoples_own_headings_are_understood(room, header, guess):
    [upload] = room.bring({"a.csv": f"{header}\nQ-17,Why so?,Just so.,Because.\n"})
    parts = zip(("input", "output", "expected_output"), guess, strict=False)
    assert read(room.uploads, upload).parts == {part: header.split(",")[at] for part, at in parts}


def test_a_cover_sheet_is_passed_over(room):
    book = Workbook()
    book.active.append(["Lease review", "Draft"])
    sheet = book.create_sheet("Cases")
    for text in ("Frage", "Wann?", "Warum?"):
        sheet.append([text])
    book.save(saved := io.BytesIO())
    [upload] = room.bring({"a.xlsx": saved.getvalue()})
    assert [row.item.input for row in read(room.uploads, upload).rows] == ["Wann?", "Warum?"]


def test_a_column_can_be_left_out(room):
    columns = {"id": "", "input": "input", "output": "", "expected_output": ""}
    [upload] = room.bring({"a.csv": "id,input,output\n7,a,x\n7,b,y\n"}, columns=columns)
    items = [row.item for row in read(room.uploads, upload).rows]
    assert [(item.id, item.output) for item in items] == [("1", None), ("2", None)]


def test_a_model_fills_only_open_cells_and_a_correction_is_no_longer_its(room):
    text = "input,output,expected\na,A,mine\nb,B,\nc,C,\n"
    [upload] = room.bring({"a.csv": text}, judge="mock", **EXACT)
    assert room.run(upload, "expected_output").totals.passed == 2
    upload = room.uploads.get(upload.id)
    rows = read(room.uploads, upload).rows
    Cells(room.uploads, upload).correct({("expected_output", rows[1].key): "B"}, rows)
    assert room.run(upload, "expected_output").totals.passed == 1

    run = room.run(upload)
    marks = "SELECT metadata ->> 'expected_output_generated_by' FROM items"
    assert room.column(f"{marks} WHERE run_id = '{run.run_id}'") == [None, None, "mock"]
    assert (run.totals.passed, run.totals.failed) == (1, 2)
    remove(room.uploads, upload.id, room)
    assert left_in(room) == {}


def test_pages_are_split_as_chosen(room):
    [upload] = room.bring({"a.md": "# A\nOne is so. Two is not.\n"}, split="claims", judge="mock")
    assert room.run(upload).totals.passed == 2


def test_a_pack_file_may_name_its_own_columns(room):
    fields = {"input": "B", "output": "C", "expected_output": "D", "metadata": {"topic": "A"}}
    stage = {"name": "same", "scorer": "exact_match", "run_if": "metadata.topic == 'x'"}
    pack = json.dumps({"name": "p", "fields": fields, "pipeline": [stage]})
    [upload] = room.bring({"a.csv": "A,B,C,D\nx,q,1,1\ny,q,1,2\n"}, how="file", pack_text=pack)
    totals = room.run(upload).totals
    assert (totals.passed, totals.skipped) == (1, 1)


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"judge": "mock"}, "no answers to grade"),
        ({"how": "pack", "pack": "../packs/rag.yaml"}, "Choose a pack"),
        ({"how": "scorers"}, "at least one scorer"),
        ({"how": "scorers", "stages": [{"name": "a", "scorer": "a.py:f"}]}, "^a.py cannot be used"),
        ({"judge": "openai/http://127.0.0.1:1"}, "cannot be used here"),
        ({"how": "pack", "pack": "fdl"}, "A model has to write the answers"),
    ],
)
def test_what_stands_in_the_way_is_said(room, choices, message):
    with pytest.raises(SpanscoreError, match=message):
        room.run(room.bring({"a.csv": "input\nq\n"}, **choices)[0])


def test_deleting_an_upload_spares_traces_that_others_brought(room):
    first, second = (upload_sample(room.uploads, "agent-health", "") for _ in range(2))
    sent = next(read_trace_file(room.uploads.paths(first)[0], on_problem=pytest.fail))
    room.store.ingest(Batch(sent.spans))
    kept, _ = room.run(first), room.run(second)

    remove(room.uploads, second.id, room)
    assert room.column("SELECT count(DISTINCT trace_id) FROM spans") == [4]
    assert room.column("SELECT DISTINCT run_id FROM latest_scores") == [kept.run_id]
    remove(room.uploads, first.id, room)
    assert room.column("SELECT DISTINCT trace_id FROM spans") == [sent.spans[0].trace_id]


def test_traces_that_a_pack_passed_over_are_deleted_too(room):
    upload = upload_sample(room.uploads, "agent-health", "")
    pack = "name: p\nextends: agent-health\nselect: {where: tool_call_count > 1}\n"
    room.uploads.choose(upload.id, lambda old: replace(old, how="file", pack_text=pack))
    assert room.run(upload).totals.failed == 1
    assert left_in(room)["traces"] == 4
    remove(room.uploads, upload.id, room)
    assert left_in(room) == {}


def test_a_deleted_run_takes_the_calls_that_diagnosed_it(room):
    run_id = room.run(upload_sample(room.uploads, "safety", "mock")).run_id
    call = room.store.query("SELECT * EXCLUDE (time) FROM internal.eval_calls LIMIT 1").to_pylist()[
        0
    ]
    calls = [EvalCallRow(**call | {"run_id": "diagnose-1", "item_id": of}) for of in (run_id, "b")]
    room.store.save(Changes(eval_calls=calls))
    room.store.save(Changes(deleted_runs=[run_id]))
    assert room.column("SELECT item_id FROM eval_calls") == ["b"]


def test_a_deleted_trace_takes_what_was_made_of_its_session(room):
    room.run(upload_sample(room.uploads, "conversation", "mock"))
    gone = room.column("SELECT trace_id FROM traces WHERE session_id = 'sample-visit-1' LIMIT 1")
    room.store.save(Changes(deleted_traces=gone))
    assert left_in(room)["traces"] == 3
    for table in ("items", "scores", "eval_calls"):
        assert room.column(f"SELECT DISTINCT item_id FROM {table}") == ["sample-visit-2"]
