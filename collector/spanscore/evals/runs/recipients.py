"""Who may get a run's data."""

from spanscore.evals.judge import Embedder, Judge
from spanscore.evals.packs import Pack
from spanscore.llm.calls import MOCK, Model


def models_of(pack: Pack) -> set[Model]:
    """All that it could call, also in a stage that runs only after a failure."""
    found: set[Model] = set()
    for stage in pack.stages:
        if spec := stage.judge:
            handed = stage.scorer.handed_in.values()
            found.update(map(spec.named, spec.model if Judge in handed else ()))
            if Embedder in handed and spec.embedding_model:
                found.add(spec.named(spec.embedding_model))
    if generation := pack.generation:
        prompter = generation.prompt_generator_llm if generation.use_meta_prompting else None
        for spec in filter(None, (generation.data_generator_llm, prompter)):
            found.update(map(spec.named, spec.model))
    return found


def is_free(pack: Pack) -> bool:
    """Whether it is sure to send nothing anywhere."""
    return not pack.target and all(model.name == MOCK for model in models_of(pack))
