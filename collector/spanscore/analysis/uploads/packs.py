"""The pack that an upload's choices come to, for grading it or for filling its cells."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

from spanscore.analysis.file_names import place_for
from spanscore.analysis.uploads.upload import Part, Upload
from spanscore.errors import PackError
from spanscore.evals.packs import Overrides, Pack, builtin_packs
from spanscore.evals.packs.confinement import check_model
from spanscore.evals.packs.document import MAX_BYTES
from spanscore.evals.packs.finding import read_pack
from spanscore.evals.packs.models import judge_of
from spanscore.evals.packs.schema import ModelSpec
from spanscore.evals.packs.yaml_text import as_yaml
from spanscore.evals.runs.job import Job
from spanscore.llm.calls import MOCK

_NAME_ONE = f"Name one under Models, or set a default in Settings. To try it out, type {MOCK}."
_PLACE = re.compile(r"^<pack>:(\d+): ", re.MULTILINE)
_BULLET = re.compile(r"^(?:[-*•]|\d+[.)])\s+")
_EXACT = {
    "pipeline": [
        {
            "name": "same-words",
            "scorer": "exact_match",
            "config": {"case_sensitive": False, "normalize_whitespace": True},
        }
    ],
    "tasks": [{"name": "same-words", "question": "Does the answer agree with the expected one?"}],
}


def grading_job(upload: Upload, overrides: Overrides, saved: Mapping[str, str]) -> Job:
    """With no data yet. `saved` has the text of other packs than the built-in ones, by name."""
    choices = upload.choices
    judge = named(choices.judge, overrides) or overrides.judge
    job = Job(overrides=replace(overrides, judge=judge))
    if choices.how == "pack":
        if choices.pack in saved:
            by_an_admin = replace(job.overrides, without_sql=False)
            return Job(pack_text=saved[choices.pack], overrides=by_an_admin)
        if choices.pack in builtin_packs():
            return replace(job, pack=choices.pack)
        raise PackError("Choose a pack to grade with.")
    if choices.how == "file":
        if not choices.pack_text:
            raise PackError("Choose a pack file to grade with.")
        return replace(job, pack_text=choices.pack_text)
    if choices.how == "exact":
        return replace(job, pack_text=as_yaml({"name": _stem(upload), **_EXACT}))
    stages = choices.stages if choices.how == "scorers" else [_by_criteria(choices.criteria)]
    if not stages:
        raise PackError("Add at least one scorer to grade with.")
    return replace(job, pack_text=as_yaml({"name": _stem(upload), "pipeline": stages}))


def writing_job(upload: Upload, part: Part, overrides: Overrides) -> Job:
    """The judge's model writes expected outputs, so that no model is graded against its own."""
    choices = upload.choices
    model = named(choices.model, overrides)
    if part == "expected_output":
        model = named(choices.judge, overrides) or default_judge(overrides)
        if not model:
            raise PackError(f"The model that grades writes the expected answers. {_NAME_ONE}")
    pack = {
        "name": f"{_stem(upload)} {part.replace('_', ' ')}s",
        "generation": {"mode": f"generate_{part}s", "context": choices.context.strip() or None},
        "pipeline": [{"name": "has-answer", "scorer": "has_answer"}],
    }
    return Job(pack_text=as_yaml(pack), overrides=replace(overrides, model=model))


def load(job: Job, file: str = "") -> Pack:
    """Problems name the line only in a `file`, since nobody has seen the rest as text."""
    try:
        return job.load_pack()
    except PackError as error:
        raise PackError(
            _PLACE.sub(lambda at: f"{file}:{at[1]}: " if file else "", str(error))
        ) from None


def check_models(pack: Pack) -> None:
    if pack.generation and not pack.generation.data_generator_llm.model:
        raise PackError(f"A model has to write the answers. {_NAME_ONE}")
    for stage in pack.stages:
        if stage.judge and (lack := stage.lacks_model):
            raise PackError(lack if stage.judge.model else f"This needs a model. {_NAME_ONE}")


def read_pack_file(name: str, file: IO[bytes], overrides: Overrides) -> tuple[str, str]:
    """Its name and text. One with a mistake is refused, since the mistake may be a key in it."""
    with TemporaryDirectory(prefix="spanscore-") as folder:
        path = place_for(Path(folder), name)
        path.write_bytes(file.read(MAX_BYTES + 1))
        try:
            text = read_pack(path)
        except PackError as error:
            raise PackError(str(error).replace(str(path), path.name)) from None
    load(Job(pack_text=text, overrides=overrides), path.name)
    return path.name, text


def default_judge(overrides: Overrides) -> str | None:
    return next(iter(judge_of(ModelSpec(), ModelSpec(), overrides).model), None)


def named(typed: str, overrides: Overrides) -> str | None:
    if (model := typed.strip()) and overrides.confined:
        check_model(model)
    return model or None


def _by_criteria(typed: str) -> dict[str, Any]:
    criteria = [_BULLET.sub("", line.strip()) for line in typed.splitlines() if line.strip()]
    name = "meets-criteria" if criteria else "good-answer"
    return {"name": name, "scorer": "llm_judge", "config": {"criteria": criteria}}


def _stem(upload: Upload) -> str:
    return Path(upload.files[0]).stem
