"""All of a pack's tasks. A stage that answers none of those written is a task of its own."""

from spanscore.evals.packs import judges
from spanscore.evals.packs.document import Document
from spanscore.evals.packs.schema import PackSpec, StageSpec
from spanscore.evals.packs.stage_names import check_stage_name
from spanscore.evals.packs.task import Task


def check_tasks(document: Document, spec: PackSpec) -> None:
    names = [task.name.lower() for task in spec.tasks]
    for place, task in enumerate(spec.tasks):
        if names.index(task.name.lower()) != place:
            document.problem(("tasks", place, "name"), f"another task is also {task.name!r}")
        for name in task.stages:
            check_stage_name(document, spec, ("tasks", place, "stages"), name)


def all_tasks(spec: PackSpec) -> tuple[Task, ...]:
    def with_its_stages(task: Task) -> Task:
        own = [stage.name for stage in spec.pipeline if _answers(stage, task)]
        return task.model_copy(update={"stages": own})

    written = list(map(with_its_stages, spec.tasks))
    taken = {name for task in written for name in task.stages}
    return (*written, *(_implied(stage) for stage in spec.pipeline if stage.name not in taken))


def _answers(stage: StageSpec, task: Task) -> bool:
    if stage.scorer == judges.SCORER:
        return any(asked.get("name") == task.name for asked in stage.config.get("tasks", ()))
    return stage.name in (task.name, *task.stages)


def _implied(stage: StageSpec) -> Task:
    criteria = stage.config.get("criteria")
    texts = criteria if isinstance(criteria, list) else [criteria]
    question = " ".join(text for text in texts if isinstance(text, str)).strip()
    return Task(name=stage.name, question=question or None, stages=[stage.name])
