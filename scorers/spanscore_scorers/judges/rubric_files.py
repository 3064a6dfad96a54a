"""A rubric's criteria, as they are written in a pack or in a file beside it."""

import json
from collections.abc import Callable
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    GetPydanticSchema,
    PrivateAttr,
    ValidationError,
    model_validator,
)

from spanscore import Item, PackFile, Score, bind_scorer
from spanscore_scorers.judges.consensus import Share
from spanscore_scorers.judges.scales import Text, plain
from spanscore_scorers.wording import quoted

_RULES = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)


class Criterion(BaseModel):
    model_config = _RULES

    id: Text
    description: str | None = None
    weight: Annotated[float, Field(ge=0, le=1e9)] = 1
    scorer: Text | None = None
    config: dict[str, Any] | None = None
    judge_weight: Share | None = None

    _check: Callable[[Item], Score] | None = PrivateAttr(None)

    @model_validator(mode="after")
    def _bind(self) -> Self:
        if self.scorer:
            self._check = bind_scorer(self.scorer, self.config)
        elif self.config is not None or self.judge_weight is not None:
            raise ValueError(f"{quoted(self.id)} needs a scorer for its config or judge_weight")
        return self

    @property
    def judge_share(self) -> float:
        return (self.judge_weight or 0) if self.scorer else 1

    def check(self, item: Item) -> Score | None:
        return self._check(item) if self._check else None


def _usable(criteria: tuple[Criterion, ...]) -> tuple[Criterion, ...]:
    seen = set()
    for criterion in criteria:
        if plain(criterion.id) in seen:
            raise ValueError(f"two criteria have the id {quoted(criterion.id)}")
        seen.add(plain(criterion.id))
    if not any(criterion.weight for criterion in criteria):
        raise ValueError("at least one criterion needs a weight above 0")
    return criteria


Criteria = Annotated[tuple[Criterion, ...], Field(max_length=100), AfterValidator(_usable)]


class _File(BaseModel):
    model_config = _RULES

    id: str | None = None
    title: str | None = None
    version: str | None = None
    description: str | None = None
    criteria: Criteria


def _read(file: PackFile) -> tuple[Criterion, ...]:
    text = file.text.removeprefix("\ufeff")
    try:
        written = json.loads(text) if file.name.lower().endswith(".json") else file.parsed()
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{file.name} cannot be read: {' '.join(str(error).split())}") from None
    try:
        whole = written if isinstance(written, dict) else {"criteria": written}
        return _File.model_validate(whole).criteria
    except ValidationError as invalid:
        fault = invalid.errors()[0]
        place = " ".join(str(part + 1) if isinstance(part, int) else part for part in fault["loc"])
        said = fault["msg"].removeprefix("Value error, ")
        problem = "unknown key" if fault["type"] == "extra_forbidden" else said
        raise ValueError(f"{file.name}, at {place}: {problem}") from None


# Written as a path, and handed to the scorer as the criteria that the file holds.
CriteriaFile = Annotated[
    tuple[Criterion, ...],
    GetPydanticSchema(lambda _, handler: handler.generate_schema(PackFile)),
    AfterValidator(_read),
]
