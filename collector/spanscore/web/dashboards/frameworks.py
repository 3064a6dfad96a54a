"""How to connect each framework. docs/frameworks.md has the same facts, and their checks."""

from typing import NamedTuple

ENDPOINT = ("OTEL_EXPORTER_OTLP_ENDPOINT={}", "OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf")
_GENAI_CONTENT = (
    "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY",
    "OTEL_SEMCONV_STABILITY_OPT_IN=gen_ai_latest_experimental",
)
_EXPORTER = "Your application’s tracer provider needs an OTLP exporter."
_LONG_CHATS = "Long chats need a higher OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT."
_TURNS_ON = "The last line turns on prompts and replies, which most checks need."
_TURN_ON = "The last two lines turn on prompts and replies, which most checks need."
_UNCHECKED = "spanscore reads its documented attributes, and was not checked on a real trace of it."


class Framework(NamedTuple):
    name: str
    variables: tuple[str, ...] = ENDPOINT  # {} stands for the collector's address
    code: str | None = None
    notes: tuple[str, ...] = (_EXPORTER,)


_ALL = (
    *(
        Framework(name, notes=("Instrument it with OpenInference.", _EXPORTER, _LONG_CHATS))
        for name in (
            "OpenAI, Anthropic",
            "LangGraph",
            "LlamaIndex",
            "OpenAI Agents",
            "smolagents, Agno",
        )
    ),
    Framework("OpenInference", notes=(_EXPORTER, _LONG_CHATS)),
    Framework(
        "OpenTelemetry",
        (*ENDPOINT, *_GENAI_CONTENT),
        notes=("For its own instrumentation of OpenAI and LangChain.", _EXPORTER, _TURN_ON),
    ),
    Framework("pydantic-ai", code="Agent.instrument_all()"),
    Framework("Google ADK", (*ENDPOINT, *_GENAI_CONTENT), notes=(_EXPORTER, _TURN_ON)),
    Framework("Strands Agents", code="StrandsTelemetry().setup_otlp_exporter()", notes=()),
    Framework("Vercel AI SDK", notes=("Turn the SDK’s telemetry on.", _EXPORTER)),
    Framework("OpenLLMetry", ("TRACELOOP_BASE_URL={}",), notes=()),
    Framework(
        "Langfuse",
        ("LANGFUSE_BASE_URL={}",),
        notes=("Any public key will do, and with no token any secret key.",),
    ),
    Framework("MLflow", ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT={}/v1/traces", ENDPOINT[1]), notes=()),
    Framework(
        "LangSmith", (*ENDPOINT, "LANGSMITH_TRACING=true", "LANGSMITH_TRACING_MODE=otel"), notes=()
    ),
    Framework("LiteLLM", code='litellm.callbacks = ["otel"]', notes=()),
    Framework(
        "Haystack",
        (*ENDPOINT, "HAYSTACK_CONTENT_TRACING_ENABLED=true"),
        "tracing.enable_tracing(OpenTelemetryTracer(…))",
        (_EXPORTER, _TURNS_ON),
    ),
    Framework(
        "Microsoft Agent Framework",
        (*ENDPOINT, "ENABLE_SENSITIVE_DATA=true"),
        "configure_otel_providers()",
        (_TURNS_ON,),
    ),
    Framework(
        "Logfire",
        code="logfire.configure(send_to_logfire=False)",
        notes=("Its scrubber removes session ids, unless a callback of yours keeps them.",),
    ),
    Framework(
        "Claude Code",
        (
            *ENDPOINT,
            "CLAUDE_CODE_ENABLE_TELEMETRY=1",
            "CLAUDE_CODE_ENHANCED_TELEMETRY_BETA=1",
            "OTEL_TRACES_EXPORTER=otlp",
            "OTEL_LOG_USER_PROMPTS=1",
        ),
        notes=("The last line turns on prompts. Replies and tool arguments are not read.",),
    ),
    Framework(
        "AutoGen, CrewAI, Koog",
        notes=("Instrument it with OpenInference, OpenLIT or Langfuse.", _EXPORTER),
    ),
    Framework("OpenLIT, Mastra", notes=(_EXPORTER, _UNCHECKED)),
    Framework(
        "Spring AI",
        code="spring.ai.tools.observations.include-content=true",
        notes=("Prompts and replies need an ObservationFilter of your own.", _UNCHECKED),
    ),
    Framework(
        "Something else",
        notes=(
            "Set input.value and output.value on the span around your agent, and "
            "gen_ai.operation.name (invoke_agent, chat or execute_tool) on each step.",
            _EXPORTER,
        ),
    ),
)
FRAMEWORKS = {framework.name: framework for framework in _ALL}
