"""The keys of a pack, as written."""

from typing import Annotated, Any, Literal

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from spanscore.evals.config_types import PackFile
from spanscore.evals.packs.alert import Alert
from spanscore.evals.packs.section import Fraction, Section, Text, Texts
from spanscore.evals.packs.task import Task
from spanscore.evals.template import Template
from spanscore.llm.calls import MOCK, Model

SpanKind = Literal[
    "AGENT", "CHAIN", "EMBEDDING", "EVALUATOR", "GUARDRAIL", "LLM", "RERANKER", "RETRIEVER", "TOOL"
]

MAX_REPEATS = 1000


class Select(Section):
    where: Text | None = None
    level: Literal["trace", "span", "session"] = "trace"


class Fields(Section):
    """Where an item's parts are: a dataset's columns, or a trace's attributes."""

    id: Text | None = None
    input: Text | None = None
    output: Text | None = None
    expected_output: Text | None = None
    metadata: dict[str, Text] = {}


class ReferencesSpec(Section):
    file: Text
    by: Text | None = None
    fields: Fields = Fields()


class Minimums(Section):
    min_pass_rate: Fraction | None = None
    min_mean: float | None = None


class StageGate(Minimums):
    min_corrected_pass_rate: Fraction | None = None


class Gate(Minimums):
    min_item_pass_rate: Fraction | None = None
    stages: dict[str, StageGate] = {}
    max_cost_usd: NonNegativeFloat | None = None
    max_mean_cost_usd: NonNegativeFloat | None = None
    max_seconds: PositiveFloat | None = None
    max_p95_seconds: PositiveFloat | None = None
    sql: Texts = []
    margin: Annotated[float, Field(gt=0, lt=1)] | None = None
    rerun: Annotated[int, Field(ge=0, le=MAX_REPEATS)] = 0


class ModelSpec(Section):
    model: Texts = []
    embedding_model: Text | None = None
    api_base: Text | None = None
    api_key: Annotated[str | None, Field(repr=False)] = None
    temperature: Annotated[float, Field(ge=0, le=2)] | None = None
    max_tokens: PositiveInt = 2000
    seed: int | None = None
    timeout: PositiveFloat = 60.0
    retries: Annotated[int, Field(ge=0, le=20)] = 4
    requests_per_minute: PositiveFloat | None = None
    replies: dict[str, str] = {}

    @model_validator(mode="before")
    @classmethod
    def _a_name_will_do(cls, written: Any) -> Any:
        return {"model": written} if isinstance(written, str) else written

    @field_validator("api_key")
    @classmethod
    def _is_no_variable(cls, key: str | None) -> str | None:
        if key and key.startswith("$"):
            raise ValueError("variables are not expanded; leave it out, and set the provider's own")
        return key

    def for_model(self, name: str) -> "ModelSpec":
        """With this model alone. An address and a key stay with their own provider."""
        changes: dict[str, Any] = {"model": [name]}
        if self.model and _provider(self.model[0]) != _provider(name):
            changes |= {"api_base": None, "api_key": None}
        return self.model_copy(update=changes)

    def named(self, name: str) -> Model:
        own, replies = self.for_model(name), tuple(self.replies.items()) if name == MOCK else ()
        rate = self.requests_per_minute
        return Model(name, own.api_base, own.api_key, self.timeout, self.retries, rate, replies)


class JudgeSpec(ModelSpec):
    name: Text
    prompt: str | None = None
    prompt_file: Text | None = None
    repeats: Annotated[int, Field(ge=1, le=32)] = 1
    sample: Fraction = 1.0

    @model_validator(mode="after")
    def _is_one_judge(self) -> "JudgeSpec":
        if len(self.model) > 1 or (self.prompt and self.prompt_file):
            raise ValueError("a judge has one model, and one of prompt and prompt_file")
        return self


def _provider(model: str) -> str:
    return model.partition("/")[0] if "/" in model else "openai"


class Generation(Section):
    mode: Literal["generate_outputs", "generate_expected_outputs", "find_claims"]
    data_generator_llm: ModelSpec = ModelSpec()
    data_generation_template: Template | None = None
    context: str | None = None
    output_schema: dict[str, Any] | None = None
    require_expected_output: bool = False
    use_meta_prompting: bool = False
    prompt_generator_llm: ModelSpec | None = None
    prompt_creation_template: Template | None = None


class PromptsSpec(Section):
    registry: Text
    version: Text | None = None


class PromptSpec(Section):
    text: str | None = None
    file: Text | None = None
    ref: Text | None = None
    version: Text | None = None

    @model_validator(mode="before")
    @classmethod
    def _a_text_will_do(cls, written: Any) -> Any:
        return {"text": written} if isinstance(written, str) else written

    @model_validator(mode="after")
    def _has_one_source(self) -> "PromptSpec":
        if len(self.model_fields_set - {"version"}) != 1:
            raise ValueError("give it one of text, file and ref")
        if self.version and not self.ref:
            raise ValueError("version pins the registry, so it goes with ref")
        return self


class TargetSpec(Section):
    prompt: PromptSpec | None = None
    model: ModelSpec | None = None
    function: Text | None = None
    command: list[str] | Text | None = None
    url: Text | None = None
    body: Any = None
    headers: dict[Text, Text] = {}
    answer: Text | None = None
    port: Annotated[int, Field(ge=1, le=65535)] | None = None
    timeout: PositiveFloat = 60.0
    settings: dict[str, Any] = {}


class Ingestion(Section):
    type: Text | None = None
    config: dict[str, Any] = {}
    key: Annotated[list[Text], Field(min_length=1)] = ["id"]


class AggregatorSpec(Section):
    name: Text
    config: dict[str, Any] = {}


class StageSpec(Section):
    name: Text
    scorer: Text
    config: dict[str, Any] = {}
    judge: ModelSpec = ModelSpec()
    run_if: str | None = None
    on_fail: Literal["continue", "stop"] = "continue"
    span_kind: SpanKind | None = None
    sample: Fraction = 1.0
    optional: bool = False


class Reporting(Section):
    format: Annotated[
        Literal["markdown", "html", "pdf", "json"], BeforeValidator(lambda v: str(v).lower())
    ] = "markdown"
    template: PackFile | None = None
    output_path: Text | None = None


class PackSpec(Section):
    schema_version: Literal["1.0"] | None = None
    name: Text
    version: Text = "1.0"
    description: str | None = None
    author: str | None = None
    metadata: dict[str, Any] = {}
    extends: Text | None = None
    without: list[Text] = []
    ingestion: Ingestion = Ingestion()
    select: Select = Select()
    fields: Fields = Fields()
    references: ReferencesSpec | None = None
    prompts: PromptsSpec | None = None
    target: TargetSpec | None = None
    generation: Generation | None = None
    judge: ModelSpec = ModelSpec()
    pipeline: list[StageSpec]
    tasks: list[Task] = []
    judges: list[JudgeSpec] | Text = []  # made into stages before the rest is read
    alerts: list[Alert] = []
    aggregators: list[AggregatorSpec] = []
    gate: Gate = Gate()
    repeats: Annotated[int, Field(ge=1, le=MAX_REPEATS)] = 1
    matrix: dict[Text, list[Any] | dict[Any, Any]] = {}
    reporting: Reporting | None = None
