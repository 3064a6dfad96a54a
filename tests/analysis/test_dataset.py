"""Stored traces as cases, and those cases in a run."""

import json
import re

import pytest

from spanscore import evaluate, load_items, load_traces
from spanscore.analysis.dataset.cases import case_of
from spanscore.analysis.dataset.choosing import Verdicts
from spanscore.evals.datasets import write_table
from tests.agents import agent, tool, trace_id, write_pack, write_traces
from tests.command import command
from tests.support import RECORDED, span

PACK = """
    name: polite
    pipeline:
      - {name: polite, scorer: checks.py:polite}
      - {name: answers, scorer: has_answer}
"""
CHECKS = """
    from spanscore import Score

    def polite(item):
        if item.output == "Crash":
            raise ValueError("broken")
        return Score(item.output != "Go away", reason="It is rude.", blame=item.trace.root)
"""
AGENT = """
    from opentelemetry import trace

    def answer(question):
        tracer = trace.get_tracer("shop")
        with tracer.start_as_current_span("agent", attributes={"openinference.span.kind": "AGENT"}):
            name = "cancel" if "refund" in question else "lookup"
            tool = {"openinference.span.kind": "TOOL", "tool.name": name, "input.value": '{"id":1}'}
            tracer.start_span(name, attributes=tool).end()
        return "Done."
"""


def turn(number, question, answer="Done.", call="lookup", *, tool_status="UNSET", **fields):
    more = {"input.value": question, "session.id": f"chat-{number}"}
    start = number * 1000
    return [
        agent(number, answer, more=more, start=start, end=start + 100, **fields),
        tool(number, call, start=start + 10, status=tool_status),
    ]


@pytest.fixture
def scored(tmp_path, db):
    def score(*turns, pack=PACK):
        traces = write_traces(tmp_path / "traces.jsonl", [one for some in turns for one in some])
        evaluate(write_pack(tmp_path, pack, CHECKS), traces, db=db)

    return score


def cases(db, *options):
    done = command("dataset", *options, "--db", db)
    return list(map(json.loads, done.stdout.splitlines())), done.stderr


def ids(db, *options):
    return [int(case["id"], 16) for case in cases(db, *options)[0]]


def test_a_failure_keeps_what_happened_and_expects_nothing(scored, db):
    scored(turn(1, "Where is it?"), turn(2, "A refund?", "Go away", "cancel"))
    [case], said = cases(db, "--failed")
    assert case == {
        "id": trace_id(2),
        "input": "A refund?",
        "expected_output": None,
        "expected_tools": None,
        "messages": None,
        "observed_outcome": "failed",
        "observed_output": "Go away",
        "observed_tools": [{"name": "cancel", "arguments": {"id": 1}}],
        "failures": [
            {"pack": "polite", "stage": "polite", "reason": "It is rude.", "span_id": f"{1:016x}"}
        ],
        "trace_id": trace_id(2),
        "session_id": "chat-2",
    }
    assert "expect nothing yet" in said
    assert (
        "rules out --failed"
        in command("dataset", "--failed", "--expect", "--db", db, expect=2).stderr
    )


def test_only_good_traces_become_expectations(scored, db):
    scored(
        turn(1, "Same"),
        turn(2, "Same", "Go away"),
        turn(3, "Scorer errs", "Crash"),
        turn(4, "Root fails", status="ERROR"),
        turn(5, "Tool fails", tool_status="ERROR"),
    )
    [case], said = cases(db, "--expect")
    assert (case["id"], case["expected_output"]) == (trace_id(1), "Done.")
    assert case["expected_tools"] == [{"name": "lookup", "arguments": {"id": 1}}]
    assert all(trace_id(number) in said for number in (2, 3, 4, 5))
    assert ids(db, "--expect", "--stage", "answers") == [1]


def test_good_traces_catch_a_regression_of_a_real_target(scored, tmp_path, db):
    scored(turn(1, "Where is it?"), turn(2, "A refund?", call="refund"))
    command("dataset", "--expect", "-o", tmp_path / "cases.csv", "--db", db)
    pack = """
        name: again
        target: {function: checks.py:answer}
        pipeline: [{name: calls, scorer: trajectory}, {name: same, scorer: exact_match}]
    """
    (tmp_path / "test").mkdir()
    run = evaluate(write_pack(tmp_path / "test", pack, AGENT), tmp_path / "cases.csv")
    outcomes = {id_: [row.outcome for row in rows] for id_, rows in run.results.items()}
    assert outcomes == {trace_id(1): ["passed", "passed"], trace_id(2): ["failed", "passed"]}


def test_traces_are_chosen_newest_first_by_all_that_is_given(scored, db):
    scored(turn(1, "a", "Go away"), turn(2, "b"), turn(3, "c", " "), turn(4, "d", status="ERROR"))
    scored(turn(5, "e"), pack="{name: other, pipeline: [{name: x, scorer: has_answer}]}")
    assert ids(db) == [5, 4, 3, 2, 1]
    assert ids(db, "--failed") == [4, 3, 1]
    assert ids(db, "--failed", "--stage", "polite") == [1]
    assert ids(db, "--pack", "other") == [5]
    assert ids(db, "--where", "input < 'c'", "--failed") == [1]
    assert ids(db, trace_id(1), trace_id(3)) == [1, 3]
    assert ids(db, "--since", "2999-01-01") == []
    assert ids(db, "--limit", "2") == [5, 4]
    assert "3 more traces, past --limit" in cases(db, "--limit", "2")[1]
    for option in ("--pack", "--stage"):
        assert (
            "did you mean 'polite'"
            in command("dataset", option, "polit", "--db", db, expect=2).stderr
        )


def test_a_failed_session_counts_against_its_turns(scored, db):
    pack = """
        name: talk
        select: {level: session}
        pipeline: [{name: says, scorer: exact_match, config: {expected_output: Done.}}]
    """
    scored(turn(1, "a"), turn(2, "b", "No."), pack=pack)
    assert ids(db, "--failed") == [2]
    assert ids(db, "--expect") == [1]


def test_every_trace_that_gives_no_case_is_reported(scored, db):
    scored(turn(1, "Same  thing"), turn(2, "Same thing\n"), turn(3, " "), [span(1, trace=4)])
    [case], said = cases(db)
    assert case["id"] == trace_id(2)
    for number, reason in {1: "same input", 3: "input", 4: "no input"}.items():
        [line] = [line for line in said.splitlines() if trace_id(number) in line]
        assert reason in line


def test_earlier_turns_come_from_every_frameworks_prompts():
    recorded = sorted(RECORDED.glob("*.truth.json"))
    truths = {t["trace_id"]: t for path in recorded for t in json.loads(path.read_text())["traces"]}
    traces = [trace for path in RECORDED.glob("*.otlp.jsonl") for trace in load_traces(path)]
    traces = [trace for trace in traces if trace.trace_id in truths]
    made = [case_of(trace, Verdicts()) for trace in traces if trace.input and not trace.input_gap]
    second = [case for case in made if truths[case.id]["scenario"] == "session_turn2"]
    told = [case for case in second if case.metadata["messages"]]
    assert len(told) == len(second) - 1 > 20  # the LlamaIndex agent sent its model no history
    for case in told:
        first, *_, last = messages = case.metadata["messages"]
        assert first["role"] == "user"
        assert first["content"].startswith(("Hi, I'm Søren.", "Add item 0"))
        assert last == {"role": "user", "content": truths[case.id]["input"]}
        assert {message["role"] for message in messages} <= {"user", "assistant"}
    assert not [case.id for case in made if case not in second and case.metadata["messages"]]


@pytest.mark.parametrize("suffix", [".jsonl", ".json", ".csv", ".tsv", ".xlsx", ".parquet"])
def test_each_format_reads_back_the_same_and_takes_only_what_is_new(scored, tmp_path, db, suffix):
    scored(turn(1, '=1+1, "é"\n- two', "- 007"), turn(2, "b"))
    path = tmp_path / f"cases{suffix}"
    options = "--expect", "-o", path, "--db", db
    command("dataset", trace_id(1), *options)
    [case] = load_items(path)
    assert (case.input, case.expected_output, case.output) == ('=1+1, "é"\n- two', "- 007", None)
    assert case.metadata["expected_tools"] == [{"name": "lookup", "arguments": {"id": 1}}]
    assert case.metadata["trace_id"] == trace_id(1)

    before = path.read_bytes()
    assert "exists already" in command("dataset", *options, expect=2).stderr
    if suffix == ".xlsx":
        assert "would lose" in command("dataset", "--append", *options, expect=2).stderr
    assert path.read_bytes() == before
    if suffix != ".xlsx":
        command("dataset", "--append", *options)
        assert "Wrote nothing" in command("dataset", "--append", *options).stderr
        old, new = load_items(path)
        assert (old, new.id) == (case, trace_id(2))


def test_appending_keeps_what_people_wrote(scored, tmp_path, db):
    scored(turn(1, "a"), turn(2, "b"))
    lines = tmp_path / "cases.jsonl"
    lines.write_text('{"input":  "a", "note": "mine"}')
    said = command("dataset", "--append", "-o", lines, "--db", db).stderr
    assert lines.read_text().startswith('{"input":  "a", "note": "mine"}\n')
    assert [case.input for case in load_items(lines)] == ["a", "b"]
    assert "same input already" in said

    table = tmp_path / "cases.csv"
    columns = ["input", "expected_output", "metadata_observed_outcome", "owner"]
    write_table(table, columns, [["a", "Mended.", "failed", "support"]])
    command("dataset", "--append", "-o", table, "--db", db)
    edited, added = load_items(table)
    assert (edited.expected_output, edited.metadata["owner"]) == ("Mended.", "support")
    assert added.input == "b"


@pytest.mark.parametrize(
    ("name", "text", "why"),
    [
        ("a.jsonl", '{"question": "q", "expected": "e"}\n', "read otherwise"),
        ("a.jsonl", '{"input": "q"}\n{"input": \n', "not valid JSON"),
        ("a.csv", "Our cases\ninput;note\nq;n\n", "did not write it"),
    ],
)
def test_a_file_that_appending_would_harm_is_left_alone(scored, tmp_path, db, name, text, why):
    scored(turn(1, "a"))
    (tmp_path / name).write_text(text)
    refused = command("dataset", "--append", "-o", tmp_path / name, "--db", db, expect=2)
    assert re.search(why, refused.stderr)
    assert (tmp_path / name).read_text() == text
