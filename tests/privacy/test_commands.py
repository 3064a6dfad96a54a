"""With no server: the rules that a store has, or that the environment gives."""

import io
import json
import os
from dataclasses import replace
from unittest.mock import patch

import pytest
from openpyxl import Workbook

from spanscore import Item, Trace, evaluate
from spanscore.analysis.uploads.cells import Cells
from spanscore.errors import DataError
from spanscore.store.privacy import in_force
from spanscore.store.sharing import open_store
from spanscore.trace.privacy import Privacy
from spanscore.trace.records import Batch
from tests.agents import rows, write_pack, write_traces
from tests.command import command
from tests.judging import asking_pack
from tests.model_server import ModelServer, completion
from tests.privacy.support import BY_KEY, BY_PATTERN, PATTERN, RULES, SAID, SIGN, holders, leaky
from tests.web.evaluate.conftest import Workroom

NO_CONTENT = Privacy(keeps_content=False)
EXACT = "{name: p, pipeline: [{name: same, scorer: exact_match}]}"
ROW = {"id": BY_PATTERN, "input": SAID, "output": SAID, "expected_output": "No", "password": BY_KEY}
AGENT = f"""
    from opentelemetry import trace

    def answer(text):
        assert "{SIGN}" in text, "the user's own code gets the row as it is"
        attributes = {{"openinference.span.kind": "AGENT", "input.value": text}}
        with trace.get_tracer("t").start_as_current_span("agent", attributes=attributes):
            if "fail" in text:
                raise ValueError(text)
            return text
"""


@pytest.fixture(autouse=True)
def _own_environment():
    with patch.dict(os.environ):
        yield


def give(db, rules):
    with open_store(db) as store:
        return in_force(store, rules)


def left_in(db, secret=SIGN):
    with open_store(db) as store:
        return holders(store, secret)


def stored(db, query):
    with open_store(db) as store:
        return rows(store, query)


def write_rows(folder, *listed):
    (folder / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in listed))
    return folder / "rows.jsonl"


def test_rules_stay_with_a_store_until_they_are_reset(db):
    first = give(db, RULES)
    asked = Privacy(["pin"])
    later = give(db, asked)
    assert (later.keys, later.patterns, later.salt) == (("password", "pin"), (PATTERN,), first.salt)
    assert "--reset-privacy" in later.in_words(asked)
    reset = give(db, asked := replace(asked, replaces=True))
    assert (reset.in_words(asked), reset.salt) == ("Privacy: redacted keys: pin.", first.salt)


def test_with_no_rules_the_secret_is_stored(db, tmp_path):
    command("replay", write_traces(tmp_path / "t.jsonl", *leaky()), "--db", db)
    assert {"spans", "logs", "traces", "tool_calls"} <= set(left_in(db))


@pytest.mark.parametrize(
    ("words", "source"), [(["replay"], "store"), (["run", "agent-health"], "environment")]
)
def test_a_trace_file(db, tmp_path, words, source):
    if source == "store":
        give(db, RULES)
    else:
        os.environ.update(SPANSCORE_REDACT_KEY="pin, password", SPANSCORE_REDACT_PATTERN=PATTERN)
    done = command(*words, write_traces(tmp_path / "t.jsonl", *leaky()), "--db", db)
    assert SIGN not in str(done)
    assert left_in(db) == []
    assert stored(db, "SELECT output FROM traces") == [["My key is [REDACTED] today."]]


@pytest.mark.parametrize("rules", [RULES, NO_CONTENT])
def test_references_and_imported_labels(db, tmp_path, rules):
    give(db, rules)
    references = tmp_path / "references.csv"
    references.write_text(f"input,expected_output\nHi,{SAID}\n{SAID},unused\n")
    data = write_rows(tmp_path, {"id": "a", "input": "Hi", "output": "Hello"})
    done = command("run", write_pack(tmp_path, EXACT), data, "--references", references, "--db", db)
    assert "no item for 1 row" in str(done)
    note = SAID if rules.redacts else "Reviewers' notes are kept."
    (tmp_path / "labels.csv").write_text(f"item_id,rater,label,note\na,ann,fail,{note}\n")
    command("labels", "import", tmp_path / "labels.csv", "--run", "latest", "--db", db)
    assert stored(db, "SELECT note FROM labels") == [[rules.redact(note)]]
    assert left_in(db) == []


def test_a_dataset_its_judge_and_the_cache(db, tmp_path):
    give(db, RULES)
    cache, results = tmp_path / "cache.jsonl", tmp_path / "results.csv"
    with ModelServer(lambda request: completion(SAID)) as model:
        words = ["run", asking_pack(tmp_path, model.url), write_rows(tmp_path, ROW), "--db", db]
        dry = command(*words, "--dry-run")
        command(*words, "--cache", cache, "--export", results, "--yes", expect=3)
    for text in (str(dry), str(model.requests), cache.read_text(), results.read_text()):
        assert "[REDACTED]" in text
        assert SIGN not in text
    assert left_in(db) == []


def test_a_trace_that_is_older_than_the_rules_is_redacted_for_a_judge(db, tmp_path):
    command("replay", write_traces(tmp_path / "t.jsonl", *leaky()), "--db", db)
    give(db, RULES)
    with ModelServer(lambda request: completion("yes")) as model:
        command("run", asking_pack(tmp_path, model.url), "--yes", "--db", db)
    [request] = model.requests
    assert request.body["messages"][-1]["content"] == "My key is [REDACTED] today."


def test_what_a_scorer_adds_is_redacted_too(db, tmp_path):
    give(db, RULES)
    checks = f"""
        from spanscore import Judge, Score

        async def asks(item, judge: Judge):
            await judge.ask("{SAID}", read=str)
            return Score(True, reason="{SAID}", details={{"password": "{BY_KEY}"}})
    """
    with ModelServer(lambda request: completion("yes")) as model:
        pack = asking_pack(tmp_path, model.url)
        write_pack(tmp_path, pack.read_text(), checks)
        assert evaluate(pack, Item(output="a"), db=db).totals.passed == 1
    assert [one.body["messages"][-1]["content"] for one in model.requests] == [RULES.redact(SAID)]
    assert left_in(db) == []


@pytest.mark.parametrize("rules", [RULES, NO_CONTENT])
def test_a_targets_answers_errors_and_spans(db, tmp_path, rules):
    give(db, rules)
    pack = EXACT.replace("name: p", "name: p, target: {function: 'checks.py:answer'}")
    data = write_rows(tmp_path, ROW | {"id": "a"}, ROW | {"id": "b", "input": f"fail {SAID}"})
    command("run", write_pack(tmp_path, pack, AGENT), data, "--db", db, expect=3)
    assert stored(db, "SELECT outcome FROM scores ORDER BY item_id") == [["failed"], ["error"]]
    assert stored(db, "SELECT count(*) FROM spans") == [[2]]
    assert left_in(db) == []


def test_two_secrets_are_not_taken_for_equal(db, tmp_path):
    give(db, RULES)
    pairs = [(SAID, SAID), (SAID, SAID.replace("0", "1")), (SAID, "No"), ("a [REDACTED]",) * 2]
    items = [Item(output=output, expected_output=expected) for output, expected in pairs]
    run = evaluate(write_pack(tmp_path, EXACT), items, db=db)
    outcomes = [one.results[0].outcome for one in run.scored]
    assert outcomes == ["passed", "skipped", "failed", "skipped"]


def expecting(match, **arguments):
    call = {"name": "log_in", "arguments": arguments, "match": match}
    return {"scorer": "trajectory", "config": {"expected": [call]}}


@pytest.mark.parametrize(
    ("stage", "outcome"),
    [
        ({"scorer": "no_secrets"}, "skipped"),
        (expecting("exact", user="ann", password="a"), "skipped"),
        (expecting("exact", user="ann", password="[REDACTED]"), "skipped"),
        (expecting("exact", user="bob", password="a"), "failed"),
        (expecting("exact", password="a"), "failed"),
        (expecting("partial", password="a"), "skipped"),
        (expecting("partial", user="ann"), "passed"),
    ],
)
def test_a_check_is_skipped_if_it_turns_on_what_was_redacted(tmp_path, stage, outcome):
    pack = write_pack(tmp_path, json.dumps({"name": "p", "pipeline": [{"name": "s", **stage}]}))
    [scored] = evaluate(pack, Trace(RULES.applied_to(Batch(*leaky())))).scored
    assert [result.outcome for result in scored.results] == [outcome]


def test_with_no_content_rows_are_scored_and_not_kept(db, tmp_path):
    give(db, NO_CONTENT)
    data = write_rows(tmp_path, ROW | {"id": "a"}, ROW | {"id": "b", "expected_output": SAID})
    command("run", write_pack(tmp_path, EXACT), data, "--db", db)
    assert stored(db, "SELECT outcome FROM scores ORDER BY item_id") == [["failed"], ["passed"]]
    assert stored(db, "SELECT count(DISTINCT subject) FROM items") == [[2]]
    assert left_in(db) == []


def test_with_no_content_an_aggregator_keeps_only_its_figures(db, tmp_path):
    give(db, NO_CONTENT)
    checks = """
        def said(scored):
            [(item, _)] = scored
            return {"all": [item.output], "times": {item.output: 1}, "mean": 0.5, "kind": "short"}
    """
    pack = EXACT.replace("name: p", "name: p, aggregators: [{name: 'checks.py:said'}]")
    item = Item(output=SAID, expected_output="No")
    [shown] = evaluate(write_pack(tmp_path, pack, checks), item, db=db).aggregates.values()
    assert shown["all"] == [SAID]
    assert left_in(db) == []
    [[kept]] = stored(db, "SELECT summary ->> 'aggregates' FROM runs")
    assert list(json.loads(kept).values()) == [shown | {"all": ["[REDACTED]"], "times": {}}]


def test_an_aggregators_error_does_not_quote_an_item(db, tmp_path):
    give(db, NO_CONTENT)
    checks = """
        def said(scored):
            raise ValueError(scored[0][0].output)
    """
    pack = EXACT.replace("name: p", "name: p, aggregators: [{name: 'checks.py:said'}]")
    item = Item(output=SAID, expected_output="No")
    run = evaluate(write_pack(tmp_path, pack, checks), item, db=db)
    assert list(run.aggregates.values()) == [{"error": "ValueError"}]
    assert left_in(db) == []


def test_references_find_a_redacted_trace_by_its_id_and_never_by_a_guess(db, tmp_path):
    give(db, RULES)
    command("replay", write_traces(tmp_path / "t.jsonl", *leaky()), "--db", db)
    words = ["--references", references := tmp_path / "references.csv", "--db", db]
    pack, unjoined = write_pack(tmp_path, EXACT), "has no row for 1 item"
    references.write_text(f"input,expected_output\n{SAID},No\n")
    assert unjoined in str(command("run", pack, *words, expect=3))
    references.write_text(f"trace_id,expected_output\n{1:032x},No\n")
    assert unjoined not in str(command("run", pack, *words))


def workbook():
    book, file = Workbook(), io.BytesIO()
    book.active.append(list(ROW))
    book.active.append(list(ROW.values()))
    book.properties.title = SAID
    book.save(file)
    return file.getvalue()


UPLOADS = {
    "a.csv": lambda: f"{';'.join(ROW)}\n{';'.join(ROW.values())}\n".encode("utf-16"),
    "a.json": lambda: json.dumps([ROW], indent=2),
    "a.jsonl": lambda: f"{json.dumps(ROW)}\n",
    "a.xlsx": workbook,
}


@pytest.fixture
def room(tmp_path):
    room = Workroom(tmp_path)
    yield room
    room.store.close()


def kept_files(room):
    return "".join(path.read_text() for path in room.uploads.root.rglob("*") if path.is_file())


@pytest.mark.parametrize("name", UPLOADS)
def test_an_upload_is_kept_as_a_redacted_copy(room, name):
    in_force(room.store, RULES)
    stages = [{"name": "same", "scorer": "exact_match"}]
    [upload] = room.bring({name: UPLOADS[name]()}, how="scorers", stages=stages)
    assert room.run(upload).totals.failed == 1
    Cells(room.uploads, room.uploads.get(upload.id)).correct({("output", "a"): SAID}, [])
    text = kept_files(room)
    assert "My key is [REDACTED] today." in text
    assert SIGN not in text
    assert holders(room.store) == []


def test_with_no_content_only_traces_can_be_uploaded(room, tmp_path):
    in_force(room.store, NO_CONTENT)
    with pytest.raises(DataError, match="takes only trace files"):
        room.bring({"a.jsonl": json.dumps(ROW)})
    assert not kept_files(room)
    [upload] = room.bring({"t.jsonl": write_traces(tmp_path / "t", *leaky()).read_text()})
    assert room.run(upload).totals.failed == 1
    text = kept_files(room)
    assert "log_in" in text
    assert BY_KEY not in text
    assert holders(room.store, BY_KEY) == []
