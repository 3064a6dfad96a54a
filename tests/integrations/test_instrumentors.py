"""Real instrumentation libraries, from the agent's process to the scores."""

import json
import subprocess
from pathlib import Path

import pytest

from tests.model_server import ModelServer, completion
from tests.server import Server
from tests.support import missing

AGENT = Path(__file__).parent / "agent"
PYTHON = AGENT / ".venv" / "bin" / "python"
QUESTION, ANSWER = "Weather in Zürich and Oslo?", "Cloudy in Zürich.\nSnow in “Oslo”."
UNANSWERED = "And on the moon?"
CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
LATEST = {"OTEL_SEMCONV_STABILITY_OPT_IN": "gen_ai_latest_experimental"}
PACK = """
name: weather
pipeline:
  - {name: answers, scorer: "checks.py:answers"}
  - {name: looks-up, scorer: "checks.py:looks_up"}
"""
CHECKS = """
from spanscore import Item, scorer

@scorer
def answers(item: Item) -> bool:
    return "Snow" in (item.output or "")

@scorer
def looks_up(item: Item) -> bool:
    return [call.arguments["city"] for call in item.trace.tool_calls] == ["Zürich", "Oslo"]
"""


def script(request):
    last = request["messages"][-1]
    if last["content"] == UNANSWERED:
        return completion("I cannot say.", tokens=(20, 4))
    if last["role"] == "tool":
        return completion(ANSWER, tokens=(70, 12))
    calls = [("get_weather", {"city": city}) for city in ("Zürich", "Oslo")]
    return completion(tool_calls=calls, tokens=(30, 18))


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    if not PYTHON.exists():
        missing(f"a virtual environment in {AGENT}/.venv, with the requirements.txt beside it")
    folder = tmp_path_factory.mktemp("instrumentors")
    (folder / "pack.yaml").write_text(PACK)
    (folder / "checks.py").write_text(CHECKS, encoding="utf-8")
    with Server(folder / "test.duckdb", "--pack", folder / "pack.yaml", forked=False) as running:
        yield running


@pytest.mark.parametrize(
    ("service", "instrumentor", "settings", "content_is_in"),
    [
        ("openinference", "openinference", {}, "spans"),
        ("log-per-message", "openai-v2", {CAPTURE: "true"}, "logs"),
        ("log-per-call", "openai-v2", LATEST | {CAPTURE: "EVENT_ONLY"}, "logs"),
    ],
)
def test_an_instrumented_agent_is_read_and_scored(
    server, service, instrumentor, settings, content_is_in
):
    with ModelServer(script) as model:
        environment = settings | {
            "OPENAI_BASE_URL": model.url,
            "OPENAI_API_KEY": "unused",
            "OTEL_EXPORTER_OTLP_ENDPOINT": server.url,
            "OTEL_SERVICE_NAME": service,
        }
        command = [PYTHON, AGENT / "weather.py", instrumentor, QUESTION, UNANSWERED]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    assert len(model.requests) == 3

    ours = f"WHERE service = '{service}'"
    holders = server.rows(
        f"SELECT 'spans' FROM spans {ours} AND attributes LIKE '%Snow in%' UNION"
        f" SELECT 'logs' FROM logs {ours} AND concat(body, attributes) LIKE '%Snow in%'"
    )
    assert holders == [[content_is_in]]
    server.wait_for(
        "SELECT input, output, llm_call_count, input_tokens, output_tokens"
        f" FROM traces {ours} ORDER BY start_time",
        [[QUESTION, ANSWER, 2, 100, 30], [UNANSWERED, "I cannot say.", 1, 20, 4]],
    )
    calls = server.rows(
        "SELECT c.name, c.arguments::TEXT, result FROM tool_calls c JOIN traces USING (trace_id)"
        f" {ours} ORDER BY position"
    )
    assert [(name, json.loads(arguments), result) for name, arguments, result in calls] == [
        ("get_weather", {"city": "Zürich"}, "14 °C, cloudy"),
        ("get_weather", {"city": "Oslo"}, "3 °C, snow"),
    ]
    server.wait_for(
        f"SELECT input, list(outcome ORDER BY stage) FROM scored_traces {ours}"
        " GROUP BY input ORDER BY min(start_time)",
        [[QUESTION, ["passed", "passed"]], [UNANSWERED, ["failed", "failed"]]],
    )
