"""Which model a stage or a generation step ends up with: an option's, the pack's or the default."""

import os

from spanscore.evals.packs.schema import Generation, ModelSpec
from spanscore.evals.packs.source import Overrides
from spanscore.llm.calls import MOCK
from spanscore.llm.environment import load_env

DEFAULT_VARIABLES = ("JUDGE_MODEL", "MODEL", "EMBEDDING_MODEL")

_JUDGE_DEFAULTS = ModelSpec(temperature=0.0)


def default_models() -> dict[str, str | None]:
    return {variable: _setting(variable) for variable in DEFAULT_VARIABLES}


def judge_of(pack: ModelSpec, stage: ModelSpec, overrides: Overrides) -> ModelSpec:
    load_env()
    if pack.model and stage.model:
        pack = pack.for_model(stage.model[0])
    spec = _replaced(_merged(_JUDGE_DEFAULTS, pack, stage), overrides.judge, "JUDGE_MODEL")
    default = MOCK if spec.model == [MOCK] else _setting("EMBEDDING_MODEL")
    return spec.model_copy(update={"embedding_model": spec.embedding_model or default})


def generation_of(written: Generation | None, overrides: Overrides) -> Generation | None:
    """`--model` makes any pack generate its outputs, and `--outputs` makes none do so."""
    if overrides.outputs_given or not (written or overrides.model):
        return None
    load_env()
    written = written or Generation(mode="generate_outputs")
    actor = _replaced(written.data_generator_llm, overrides.model, "MODEL")
    prompter = written.prompt_generator_llm
    return written.model_copy(
        update={
            "data_generator_llm": actor,
            "prompt_generator_llm": _replaced(prompter, overrides.model, "MODEL")
            if prompter
            else actor,
        }
    )


def _merged(*specs: ModelSpec) -> ModelSpec:
    return ModelSpec(**{k: v for spec in specs for k, v in spec if k in spec.model_fields_set})


def _replaced(spec: ModelSpec, given: str | None, variable: str) -> ModelSpec:
    if not (name := given or (None if spec.model else _setting(variable))):
        return spec
    return spec.for_model(name)


def _setting(name: str) -> str | None:
    return os.environ.get(name, "").strip() or None
