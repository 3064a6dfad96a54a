"""A row of a panel's query: its values, and the notes and links that go with them."""

from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from spanscore.analysis.browsing import TraceFilter
from spanscore.errors import SqlError
from spanscore.store.results import to_text
from spanscore.web import formats
from spanscore.web.dashboards.relations import FILTERS
from spanscore.web.dashboards.spec import Unit

Record = dict[str, Any]
Link = dict[str, str]
Units = dict[str, Unit]
M = TypeVar("M", bound=BaseModel)

_LINK_KEYS = [field.alias or name for name, field in TraceFilter.model_fields.items()]


def checked(model: type[M], record: Record) -> M:
    try:
        return model.model_validate(record)
    except ValidationError as error:
        problems = (f"{each['loc'][-1]}: {each['msg'].lower()}" for each in error.errors())
        raise SqlError(f"The columns do not fit this panel. {'; '.join(problems)}.") from None


def value_names(record: Record) -> list[str]:
    """The columns that are shown, rather than being another's note or link."""
    attached = {f"{name} {kind}" for name in record for kind in ("note", "link")}
    return [name for name in record if name != "link" and name not in attached]


def link_of(record: Record, name: str | None = None) -> Link | None:
    """The filters of the trace list that lead to what is behind a column, or behind the row."""
    link = record.get(f"{name} link" if name else "link")
    if link is None or isinstance(link, bool):
        return {} if link else None
    if not isinstance(link, dict) or link.keys() - set(_LINK_KEYS):
        raise SqlError(f"A link is true, or a struct of some of: {', '.join(_LINK_KEYS)}.")
    given = {key: str(value) for key, value in link.items() if value is not None}
    unset = [key for key in link if key not in given]
    if set(unset) - set(FILTERS):
        return None
    if unset:
        own = [f"({given['where']})"] if "where" in given else []
        given["where"] = " AND ".join([*own, *(f"{key} IS NULL" for key in unset)])
    return given


def is_number(value: Any) -> bool:
    return isinstance(value, formats.Number) and not isinstance(value, bool)


def shown(value: Any, unit: Unit | None = None) -> str:
    if not is_number(value):
        return formats.UNKNOWN if value is None else to_text(value)
    if unit != "percent":
        return formats.show(value, unit or "number")
    return formats.percent(float(value)) if 0 <= value <= 1 else f"{value:.1%}"
