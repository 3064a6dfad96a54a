"""A baseline: an earlier run's outcomes, in the store or in a small file to commit."""

import json
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field, ValidationError, model_validator

from spanscore.errors import DataError
from spanscore.evals.manifest import Manifest
from spanscore.evals.outcomes import Outcomes, read_manifest, read_outcomes
from spanscore.evals.result import OUTCOMES, Outcome
from spanscore.evals.runs.naming import names_a_file, resolve_run
from spanscore.evals.wording import counted
from spanscore.store.api import Store

_OUTCOMES = {outcome[0]: outcome for outcome in OUTCOMES}
_MEND = "Write one with --save-baseline."


class BaselineItem(BaseModel):
    id: str
    content: str | None = None
    session: str | None = None
    stages: Annotated[dict[str, Outcome | list[Outcome]], Field(min_length=1)]


class BaselineFile(BaseModel):
    """Other keys are ignored. An item has a list of outcomes where it was tried several times."""

    format: Literal[1] = 1
    pass_rate_threshold: Annotated[float, Field(ge=0, le=1)] | None = None
    manifest: Manifest | None = None
    items: list[BaselineItem] | None = None

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if self.items is None and self.pass_rate_threshold is None:
            raise ValueError("it has neither items nor a pass_rate_threshold")
        for id_, count in Counter(item.id for item in self.items or ()).items():
            if count > 1:  # as after a merge that kept both sides
                raise ValueError(f"it has {count} lines for the item {id_!r}")
        return self


@dataclass(frozen=True)
class Baseline:
    source: str
    outcomes: Outcomes | None
    manifest: Manifest | None
    min_pass_rate: float | None = None
    run_id: str | None = None


def load_baseline(store: Store, name: str) -> Baseline:
    if not name.strip():  # as from a variable that is not set, which must not turn the gate off
        raise DataError("The baseline's name is empty. Give a file or a run.")
    if not names_a_file(name):
        return run_as_baseline(store, name)
    file = _read(Path(name))
    found = None if file.items is None else _outcomes(file.items)
    return Baseline(Path(name).name, found, file.manifest, file.pass_rate_threshold)


def run_as_baseline(store: Store, name: str) -> Baseline:
    """The name is never taken for a file's."""
    run_id = resolve_run(store, name)
    outcomes = read_outcomes(store, run_id, figures=True)
    return Baseline(f"run {run_id}", outcomes, read_manifest(store, run_id), run_id=run_id)


def check_saveable(path: Path) -> None:
    """Raise now what saving would raise after a long run."""
    if not (there := next(filter(Path.exists, path.parents), Path())).is_dir():
        raise DataError(f"{path}: {there} is no folder. Save to another place.")
    if path.exists() and path.stat().st_size and not is_baseline(path):
        raise DataError(f"{path} exists and is no baseline. Save to another file.")


def is_baseline(path: Path) -> bool:
    try:
        _read(path)
    except DataError:
        return False
    return True


def save_baseline(store: Store, run_id: str, path: Path) -> str:
    """Says what it did. An item is a line, for the sake of diffs. The user's own keys stay."""
    check_saveable(path)
    outcomes, manifest = read_outcomes(store, run_id), read_manifest(store, run_id)
    if not any({"p", "f"} & set(tries) for tries in outcomes.tries()):
        return f"No item passed or failed, so {path} was not written."
    items = sorted(_items(outcomes), key=lambda item: (len(item.id) * item.id.isdigit(), item.id))
    lines = ",\n".join(f"  {item.model_dump_json(exclude_none=True)}" for item in items)
    try:
        before = json.loads(path.read_bytes() or "{}") if path.exists() else {}
        head = before | {"format": 1, "manifest": manifest and manifest.model_dump()}
        head.pop("items", None)
        opening = json.dumps(head, indent=1, ensure_ascii=False).removesuffix("\n}")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f'{opening},\n "items": [\n{lines}\n ]\n}}\n', encoding="utf-8")
    except OSError as error:
        raise DataError(f"{path}: cannot be written: {error.strerror}.") from None
    unjudged = sum(not {"p", "f"} & set(tries) for tries in outcomes.tries())
    doubt = f" It does not guard the {unjudged:,} that neither passed nor failed." * bool(unjudged)
    return f"Saved a baseline of {counted(len(items), 'item')} in {path}.{doubt}"


def _read(path: Path) -> BaselineFile:
    try:
        return BaselineFile.model_validate(json.loads(path.read_bytes()))
    except OSError as error:
        raise DataError(f"{path}: cannot be read: {error.strerror}. {_MEND}") from None
    except ValidationError as invalid:
        first = invalid.errors()[0]
        if first["loc"] == ("format",) and isinstance(first["input"], int):
            raise DataError(f"{path} is from a newer spanscore. Upgrade this one.") from None
        place = "".join(f"{step}: " for step in first["loc"][:4])
        problem = "it is no JSON object" if first["type"] == "model_type" else first["msg"]
        problem = problem.removeprefix("Value error, ")
        raise DataError(f"{path} is no baseline: {place}{problem}. {_MEND}") from None
    except (ValueError, RecursionError) as error:
        raise DataError(f"{path} is not valid JSON: {error}. {_MEND}") from None


def _items(outcomes: Outcomes) -> list[BaselineItem]:
    def spelled(tries: str) -> Outcome | list[Outcome]:
        return _OUTCOMES[tries] if len(tries) == 1 else [_OUTCOMES[letter] for letter in tries]

    return [
        BaselineItem(
            id=id_,
            content=outcomes.contents[place],
            session=outcomes.sessions[place],
            stages={stage: spelled(tries[place]) for stage, tries in outcomes.stages.items()},
        )
        for place, id_ in enumerate(outcomes.ids)
    ]


def _outcomes(items: list[BaselineItem]) -> Outcomes:
    def letters(written: Outcome | list[Outcome]) -> str:
        return written[0] if isinstance(written, str) else "".join(one[0] for one in written)

    stages = dict.fromkeys(stage for item in items for stage in item.stages)
    return Outcomes(
        [item.id for item in items],
        [item.content for item in items],
        [item.session for item in items],
        {stage: [letters(item.stages.get(stage, [])) for item in items] for stage in stages},
    )
