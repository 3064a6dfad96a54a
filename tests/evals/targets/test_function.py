import pytest

from spanscore import SpanscoreError, evaluate
from spanscore.store import results
from spanscore.store.sharing import open_store
from tests.evals.targets.agents import (
    FUNCTION,
    WORK,
    all_pass,
    cases,
    errors,
    lack,
    outcomes,
    write,
)

PROVIDER = """
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor, ConsoleSpanExporter

    def provider():
        made = TracerProvider(resource=Resource({"service.name": "own"}))
        made.add_span_processor(BatchSpanProcessor(ConsoleSpanExporter(out=open(os.devnull, "w"))))
        return made
"""


def test_item_and_trace_are_scored_and_stored_together(tmp_path, db):
    pack = write(tmp_path, FUNCTION, "answer = lambda text: work(text)")
    items = all_pass(pack, "look", "look refund", db=db)
    assert [item.trace.input for item in items] == ["look", "look refund"]
    assert items[0].target_call[3:] == (pytest.approx(0.21), 1_000_000, 100_000)
    query = "SELECT item_id, complete, tool_call_count FROM items JOIN traces USING (trace_id)"
    with open_store(db) as store:
        stored = results.rows(store.query(f"{query} ORDER BY 1"))
    assert list(map(tuple, stored)) == [("look", True, 1), ("look refund", True, 2)]


@pytest.mark.parametrize(
    "code",
    [
        "async def answer(text):\n await asyncio.sleep(0)\n return work(text)",
        "def answer(text):\n yield from work(text)",
        "async def answer(text):\n for letter in work(text): yield letter",
        "def answer(text):\n work(text)",
        "def answer(text):\n tools(text)\n with step('chat', 'LLM', **{'output.value': 'x'}): pass"
        "\n return f'did {text}'",
        "from opentelemetry import context\n"
        "def answer(text):\n context.attach(context.Context())\n return work(text)",
        "from concurrent.futures import ThreadPoolExecutor\n"
        "answer = lambda text: ThreadPoolExecutor().submit(work, text).result()",
    ],
    ids=["async", "stream", "async stream", "silent", "no root", "own root", "own thread"],
)
def test_however_it_answers(tmp_path, code):
    all_pass(write(tmp_path, FUNCTION, code), "a", "b c", "d")


@pytest.mark.parametrize(
    "code",
    [
        "trace.set_tracer_provider(provider()); answer = lambda text: work(text)",
        "def answer(text): trace.set_tracer_provider(provider()); return work(text)",
        "def answer(text): return work(text, provider().get_tracer('private'))",
    ],
    ids=["at import", "in the call", "never global"],
)
def test_its_own_provider_is_used_and_is_not_waited_for(tmp_path, code):
    [item] = all_pass(write(tmp_path, FUNCTION, f"{PROVIDER}\n    {code}"), "look")
    assert item.trace.service == "own"


def test_an_empty_answer_is_not_made_up_for_by_the_trace(tmp_path):
    pack = write(tmp_path, FUNCTION, "answer = lambda text: work(text)[:0]")
    assert outcomes(evaluate(pack, cases("a"))) == [["passed", "failed"]]


def test_content_in_log_records_is_read(tmp_path):
    code = """
        from opentelemetry import logs

        def answer(text):
            with tracer.start_as_current_span("chat", attributes={"gen_ai.operation.name": "chat"}):
                body = {"index": 0, "finish_reason": "stop", "message": {"content": "logged"}}
                logs.get_logger("agent").emit(event_name="gen_ai.choice", body=body)
    """
    assert evaluate(write(tmp_path, FUNCTION, code), cases("a")).scored[0].item.output == "logged"


def test_it_is_handed_what_it_asks_for(tmp_path):
    target = {**FUNCTION, "prompt": "Be {{ settings.mode }}.", "settings": {"mode": "kind"}}
    code = "def answer(text, item, prompt, mode, *, model, settings, other=1):\n"
    code += " return [text, item.id, prompt, mode, model, settings, other]"
    [(item, _)] = evaluate(write(tmp_path, target, code), cases("a"), model="m").scored
    assert item.output == '["a", "a", "Be kind.", "kind", "m", {"mode": "kind"}, 1]'
    assert item.target_call[:2] == ("Be kind.", "inline")


def test_a_module_beside_the_pack_and_a_path_to_the_answer(tmp_path):
    pack = write(tmp_path, {"function": "shop_bot.main:answer", "answer": "$.said[-1].text"})
    (tmp_path / "shop_bot").mkdir()
    code = "\nanswer = lambda text: {'said': [{}, {'text': work(text)}]}"
    (tmp_path / "shop_bot" / "main.py").write_text((tmp_path / "agent.py").read_text() + code)
    all_pass(pack, "look")


@pytest.mark.parametrize(
    ("code", "told"),
    [
        ("def answr(text): ...", "did you mean 'answr'"),
        ("import absent_library", "failed to load: ModuleNotFoundError"),
        ("def answer(): ...", "the input as its first argument"),
        ("def answer(text, mode): ...", "Set target.settings.mode"),
        ("def answer(text, prompt): ...", "Set target.prompt"),
    ],
)
def test_one_that_cannot_be_called_stops_the_run(tmp_path, code, told):
    with pytest.raises(SpanscoreError, match=told):
        evaluate(write(tmp_path, FUNCTION, code), cases("a"))


@pytest.mark.parametrize(
    ("code", "told"),
    [
        ("def answer(text): 1 / 0", "raised ZeroDivisionError: division by zero (agent.py, line"),
        ("def answer(text): sys.exit(4)", "raised SystemExit: 4"),
        ("async def answer(text): sys.exit(4)", "raised SystemExit: 4"),
        ("async def answer(text): raise asyncio.CancelledError", "CancelledError"),
        ("def answer(text): raise OSError(os.environ['SHOP_KEY'])", "OSError: [hidden]"),
        ("def answer(text): return 'x' * 3_000_000", "over 2 MB"),
        ("def answer(text):\n while True: yield 'x' * 1000", "over 2 MB"),
        ("def answer(text): return object()", "Have it return text"),
    ],
)
def test_a_fault_is_an_error_on_the_item(tmp_path, monkeypatch, code, told):
    monkeypatch.setenv("SHOP_KEY", "made-up-secret")
    assert told in errors(write(tmp_path, FUNCTION, code), "a")[0]


@pytest.mark.parametrize(
    "code",
    [
        "def answer(text): time.sleep(30 * (text == 'slow')); return work(text)",
        "async def answer(text): await asyncio.sleep(30 * (text == 'slow')); return work(text)",
    ],
)
def test_a_timeout_harms_no_other_item(tmp_path, code):
    run = evaluate(write(tmp_path, {**FUNCTION, "timeout": 0.5}, code), cases("slow", "a"))
    assert outcomes(run) == [["error", "error"], ["passed", "passed"]]
    assert "no answer in 0.5 s. Mend it, or raise target.timeout" in run.results["slow"][0].reason


def test_the_trace_of_a_crash_is_kept(tmp_path):
    pack = write(tmp_path, FUNCTION, "answer = lambda text: work(text, between=lambda: 1 / 0)")
    [(item, _)] = evaluate(pack, cases("look")).scored
    assert (item.output, item.trace.error, item.trace.tool_calls[0].name) == (None, True, "look")


def test_without_spans_only_the_stages_that_need_them_err(tmp_path):
    stages = [
        {"scorer": "trajectory"},
        {"scorer": "no_errors", "span_kind": "TOOL"},
        {"scorer": "has_answer", "run_if": "trace.tool_calls"},
        {"scorer": "agent.py:counts"},
        {"scorer": "grounded"},
        {"scorer": "no_loops", "optional": True},
        {"scorer": "has_answer", "run_if": "input == 'other'"},
        {"scorer": "agent.py:abstains"},
        {"scorer": "exact_match"},
        {"scorer": "llm_judge", "config": {"criteria": "It is kind."}},
    ]
    code = """
        from spanscore import Score
        answer = lambda text: f"did {text}"
        counts = lambda item: len(item.trace.spans) > 0
        abstains = lambda item: Score.skip("Not today.")
    """
    named = [{"name": f"s{n}", **stage} for n, stage in enumerate(stages)]
    run = evaluate(write(tmp_path, FUNCTION, code, named, judge="mock"), cases("a"))
    assert outcomes(run) == [["error"] * 5 + ["skipped"] * 3 + ["passed"] * 2]
    assert all(r.reason.startswith("No spans came from the target.") for r in run.results["a"][:5])


def test_a_root_that_never_ends_gets_the_mend(tmp_path):
    code = """
        def answer(text):
            with trace.use_span(tracer.start_span("agent")):
                tools(text)
            return f"did {text}"
    """
    assert "but not the outermost one" in lack(write(tmp_path, FUNCTION, code))


LOSES_CONTEXT = """
    together = threading.Barrier({calls})

    def answer(text):
        with step("agent", "AGENT", **{{"input.value": text, "output.value": "Done."}}):
            together.wait(10)
            thread = threading.Thread(target=tools, args=[text])
            thread.start(), thread.join(), together.wait(10)
        return f"did {{text}}"
"""


def test_spans_without_context_join_the_only_call_under_way(tmp_path):
    [item] = all_pass(write(tmp_path, FUNCTION, LOSES_CONTEXT.format(calls=1)), "look refund")
    assert {span.trace_id for span in item.trace._records.spans} == {item.trace.trace_id}


def test_spans_that_may_be_another_items_are_never_guessed_at(tmp_path):
    run = evaluate(write(tmp_path, FUNCTION, LOSES_CONTEXT.format(calls=2)), cases("a", "b"))
    assert outcomes(run) == [["error", "passed"]] * 2
    assert "or use --concurrency 1" in run.results["a"][0].reason


@pytest.mark.parametrize(
    ("package", "function", "imports"),
    [
        ("shop_a", "src/shop_a/main.py:answer", "from .tools import work"),
        ("shop_b", "src/shop_b/main.py:answer", "from shop_b.tools import work"),
        ("shop_c", "shop_c.main:answer", "from .tools import work"),
        ("json", "src/json/main.py:answer", WORK),  # a name that is taken
    ],
    ids=["relative", "absolute", "module", "taken"],
)
def test_an_agent_may_be_part_of_a_package(tmp_path, package, function, imports):
    (folder := tmp_path / "src" / package).mkdir(parents=True)
    (folder / "__init__.py").touch()
    (folder / "tools.py").write_text(WORK)
    (folder / "main.py").write_text(f"{imports}\ndef answer(text): return work(text)")
    all_pass(write(tmp_path, {"function": function}), "look")
