"""A pack's `judges`, listed in it or in MetaEvaluator's file. Each becomes a stage."""

from typing import Any

from spanscore.errors import PackError
from spanscore.evals.packs.document import Document, Place
from spanscore.evals.packs.schema import JudgeSpec, ModelSpec
from spanscore.evals.packs.source import Surroundings
from spanscore.evals.packs.validation import validate

SCORER = "answer_tasks"


def add_judges(document: Document, around: Surroundings, order: list[int] | None) -> None:
    """`order` is that of the stages of a pack that extends another, and is kept in step."""
    data = document.data
    if not (written := data.pop("judges", None)):
        return
    if data.get("pipeline") is None:
        data["pipeline"] = []
    if not data.get("tasks"):
        document.problem(("judges",), "judges answer the pack's tasks, and it has none; add one")
        document.finish()
    stages: list[tuple[dict[str, Any], Place]]
    if isinstance(written, str):
        stages = [(stage, ("judges",)) for stage in _in_file(document, around, written)]
    else:
        stages = list(_stages(document, around, written, folder="").values())
    for stage, place in stages if isinstance(data["pipeline"], list) else ():
        stage["config"] |= {"tasks": data["tasks"], "fields": data.get("fields") or {}}
        document.move(place, ("pipeline", len(data["pipeline"])))
        if order is not None:
            order.append(len(data["pipeline"]))
        data["pipeline"].append(stage)
    if not stages:
        document.finish()


def _in_file(pack: Document, around: Surroundings, file: str) -> list[dict[str, Any]]:
    try:
        document = Document(around.read_text(file), file)
        listed = document.data.get("judges") if isinstance(document.data, dict) else None
        folder = file[: file.rfind("/") + 1]
        stages = [stage for stage, _ in _stages(document, around, listed, folder).values()]
        for note in document.finish():
            pack.warn(("judges",), note)
    except PackError as error:
        for problem in str(error).splitlines():
            pack.problem(("judges",), problem)
        return []
    return stages


def _stages(
    document: Document, around: Surroundings, listed: object, folder: str
) -> dict[str, tuple[dict[str, Any], Place]]:
    if not (isinstance(listed, list) and listed and all(isinstance(j, dict) for j in listed)):
        document.problem(("judges",), "judges should be a list, each with a name and a model")
        return {}
    found: dict[str, tuple[dict[str, Any], Place]] = {}
    for position, written in enumerate(listed):
        at = ("judges", position)
        _translate(document, written, at)
        if not (judge := validate(JudgeSpec, document, at, written, lenient=False)):
            continue
        if judge.name in found:
            document.problem(at, f"another judge is also {judge.name!r}")
        try:
            prompt = judge.prompt_file and around.read_text(_beside(folder, judge.prompt_file))
        except PackError as error:
            document.problem((*at, "prompt_file"), str(error))
            continue
        stage = {
            "name": judge.name,
            "scorer": SCORER,
            "sample": judge.sample,
            "judge": judge.model_dump(include=set(ModelSpec.model_fields), exclude_unset=True),
            "config": {"prompt": prompt or judge.prompt, "repeats": judge.repeats},
        }
        found[judge.name] = stage, at
    return found


def _translate(document: Document, judge: dict[str, Any], at: Place) -> None:
    """MetaEvaluator's keys, as ours."""
    if "id" in judge and "name" not in judge:
        judge["name"] = judge.pop("id")
        document.move((*at, "id"), (*at, "name"))
    if isinstance(judge.get("llm_client"), str) and isinstance(judge.get("model"), str):
        judge["model"] = f"{judge.pop('llm_client')}/{judge['model']}"
    if judge.pop("extra_headers", None):
        document.problem((*at, "extra_headers"), "extra_headers cannot be sent; take them out")


def _beside(folder: str, file: str) -> str:
    return file if file.startswith("/") else folder + file
