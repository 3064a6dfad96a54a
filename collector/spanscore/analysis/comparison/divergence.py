"""For items that broke or were fixed: why the failing side failed, and where the two parted."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import islice, zip_longest
from typing import Any, NamedTuple

from spanscore.analysis.comparison.sides import Side, Sides
from spanscore.evals.gates.breakage import first_failures
from spanscore.evals.outcomes import ITEMS
from spanscore.evals.pairing import Pairing
from spanscore.evals.repeats import MOST_LISTED
from spanscore.store import results
from spanscore.store.api import Store, among, as_list

_ARGUMENTS_SHOWN = 80


class Call(NamedTuple):
    span_id: str
    name: str | None
    arguments: str | None
    error: bool | None

    def __str__(self) -> str:
        arguments = self.arguments or ""
        if len(arguments) > _ARGUMENTS_SHOWN:
            arguments = arguments[: _ARGUMENTS_SHOWN - 1] + "…"
        return f"{self.name or 'a tool'}({arguments}){', which failed' if self.error else ''}"


def changed_items(
    store: Store, sides: Sides, pairing: Pairing, stages: Mapping[str, list[str]], how: str
) -> list[dict[str, Any]]:
    """`how` is `broken` or `fixed`. `stages` are those that changed, by the item's new id."""
    new = dict(islice(stages.items(), MOST_LISTED))
    old = {pairing.old_ids[id_]: changed for id_, changed in new.items()}
    broken = how == "broken"
    failing, of_items = (sides.new, new) if broken else (sides.old, old)
    failures = {}
    if failing.run_id or sides.of_traffic:
        failures = {row["id"]: row for row in first_failures(store, failing.run_id, of_items)}
    old_tries = _telling_tries(sides.old, old, "p" if broken else "f")
    new_tries = _telling_tries(sides.new, new, "f" if broken else "p")
    before = _traces(store, sides, sides.old, old_tries)
    after = _traces(store, sides, sides.new, new_tries)
    calls = _calls(store, [*before.values(), *after.values()])
    found = []
    for (id_, changed), old_id in zip(new.items(), old, strict=True):
        a, b = before.get(old_id), after.get(id_)
        found.append(
            {
                "stage": changed[0] if changed else None,
                **failures.get(id_ if broken else old_id, {}),
                "id": id_,
                "a_id": old_id,
                "a_repeat": old_tries[old_id],
                "b_repeat": new_tries[id_],
                "a_trace_id": a,
                "b_trace_id": b,
                "divergence": first_divergence(calls[a], calls[b]) if a and b else None,
            }
        )
    return found


def first_divergence(old: Sequence[Call], new: Sequence[Call]) -> dict[str, Any] | None:
    """None if the same tools were called in the same way."""
    for position, (a, b) in enumerate(zip_longest(old, new)):
        if not (a and b and _alike(a, b)):
            return {
                "position": position,
                "a": a and {"span_id": a.span_id, "call": str(a)},
                "b": b and {"span_id": b.span_id, "call": str(b)},
            }
    return None


def _alike(a: Call, b: Call) -> bool:
    """What the telemetry did not capture is no difference."""
    if a.name != b.name or bool(a.error) != bool(b.error):
        return False
    return not (a.arguments and b.arguments) or json.loads(a.arguments) == json.loads(b.arguments)


def _telling_tries(side: Side, stages: Mapping[str, list[str]], letter: str) -> dict[str, int]:
    """Each item's first try that ended as the letter says."""
    return {
        id_: side.outcomes.tries([*stages[id_], ITEMS][0])[place].find(letter)
        for place, id_ in enumerate(side.outcomes.ids)
        if id_ in stages
    }


def _traces(store: Store, sides: Sides, side: Side, repeats: Mapping[str, int]) -> dict[str, str]:
    if sides.of_traffic:
        return {id_: id_ for id_ in repeats}
    if not (side.run_id and repeats):
        return {}
    query = (
        "SELECT item_id, repeat, trace_id FROM items"
        f" WHERE run_id = $run AND trace_id IS NOT NULL AND item_id IN {among('ids')}"
    )
    rows = results.rows(store.query(query, {"run": side.run_id, "ids": as_list(repeats)}))
    return {id_: trace_id for id_, repeat, trace_id in rows if repeat == repeats[id_]}


def _calls(store: Store, trace_ids: list[str]) -> defaultdict[str, list[Call]]:
    query = (
        f"SELECT trace_id, {', '.join(Call._fields)} FROM tool_calls"
        f" WHERE trace_id IN {among('ids')} ORDER BY position"
    )
    calls = defaultdict(list)
    for trace_id, *call in results.rows(store.query(query, {"ids": as_list(trace_ids)})):
        calls[trace_id].append(Call(*call))
    return calls
