"""Who may get a run's data."""

from spanscore.evals.packs import Pack
from spanscore.llm.calls import MOCK, Model


def models_of(pack: Pack) -> set[Model]:
    """All that it could call, also in a stage that runs only after a failure."""
    found = {model for stage in pack.stages for model in stage.models}
    if generation := pack.generation:
        prompter = generation.prompt_generator_llm if generation.use_meta_prompting else None
        for spec in filter(None, (generation.data_generator_llm, prompter)):
            found.update(map(spec.named, spec.model))
    return found


def is_free(pack: Pack) -> bool:
    """Whether it is sure to send nothing anywhere."""
    return not pack.target and all(model.name == MOCK for model in models_of(pack))
