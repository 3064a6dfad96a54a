"""What a run was made from, so that two runs can be told apart, or found to be incomparable."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple, get_args

from pydantic import BaseModel

from spanscore.errors import SpanscoreError
from spanscore.evals.digests import digest, is_digest

Axis = Literal["pack", "data", "prompts", "target", "scoring", "environment"]
AXES: tuple[Axis, ...] = get_args(Axis)

# Facts under this key are learnt from calls, so a run that made none of them says nothing.
REPORTED = "reported"

_MOST_CHANGES_TOLD = 12


class Git(BaseModel):
    commit: str
    branch: str | None
    dirty: bool


class Manifest(BaseModel):
    """Each fingerprint is a digest of the facts on its axis."""

    format: Literal[1] = 1
    git: Git | None = None
    versions: dict[str, str] = {}
    fingerprints: dict[Axis, str]
    facts: dict[Axis, dict[str, Any]]

    def scoring_of(self, stage: str) -> str:
        """A digest of how a stage is set to score, whichever model version then answered."""
        facts = self.facts.get("scoring", {}).get(f"stage {stage}", {})
        return digest(facts | {"judge": facts.get("judge", {}) | {REPORTED: None}})


class Change(NamedTuple):
    axis: Axis
    name: str
    old: Any  # None where it was not set
    new: Any

    def __str__(self) -> str:
        old, new = _in_words(self.old), _in_words(self.new)
        if self.old is None:
            what = f"is now {new}" if new else "was added"
        elif self.new is None:
            what = "was removed"
        else:
            what = f"went from {old} to {new}" if old and new else "changed"
        return f"{self.axis}: {self.name} {what}"


def changes(old: Manifest | None, new: Manifest | None) -> list[Change]:
    if not (old and new):
        return []
    return [
        Change(axis, *found)
        for axis in AXES
        for found in _unlike(old.facts.get(axis, {}), new.facts.get(axis, {}), ())
    ]


def edited_in_place(old: Manifest | None, new: Manifest) -> str | None:
    """A warning, if the two name one version of one pack and differ in its text."""
    if [change.name for change in changes(old, new) if change.axis == "pack"] != ["text"]:
        return None
    name, version = new.facts["pack"]["name"], new.facts["pack"]["version"]
    return f"The pack {name!r} was edited and is still version {version}. Give it a new version."


def insist_on_same_scoring(found: Sequence[Change], old: str, new: str) -> None:
    if scoring := [f"  {change}" for change in found if change.axis == "scoring"]:
        more = ["  and more"] if len(scoring) > _MOST_CHANGES_TOLD else []
        raise SpanscoreError(
            "\n".join(
                [
                    f"{old} and {new} are scored differently, so a difference between them may "
                    "come from the scoring and not from the agent:",
                    *scoring[:_MOST_CHANGES_TOLD],
                    *more,
                    "Score both in the same way (for a baseline, save a new one), or add "
                    "--allow-changed-scoring.",
                ]
            )
        )


def _unlike(old: Any, new: Any, path: tuple[str, ...]) -> Iterator[tuple[str, Any, Any]]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            if key != REPORTED or (key in old and key in new):
                yield from _unlike(old.get(key), new.get(key), (*path, key))
    elif old != new:
        yield " ".join(path), old, new


def _in_words(value: Any) -> str:
    """Empty for what is known only by a digest, or is too long to tell."""
    if isinstance(value, list):
        members = list(map(_in_words, value))
        return ", ".join(members) if all(members) and len(members) <= 5 else ""
    return "" if isinstance(value, dict) or is_digest(value) else str(value)
