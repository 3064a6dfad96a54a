"""A set of rules, and what it makes of records, values and texts."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from spanscore.trace.records import Batch

if TYPE_CHECKING:
    from spanscore.trace.privacy.redaction import Redaction


@dataclass(frozen=True)
class Privacy:
    """Raises SpanscoreError for a rule that cannot be used. To apply it twice changes no more."""

    keys: Sequence[str] = ()
    patterns: Sequence[str] = field(default=(), repr=False)  # one may be the secret itself
    keeps_content: bool = True
    replaces: bool = False  # the rules that a store has, where it would otherwise add to them
    salt: str = field(default="", repr=False)  # of pseudonyms

    def __post_init__(self) -> None:
        object.__setattr__(self, "keys", tuple(dict.fromkeys(self.keys)))
        object.__setattr__(self, "patterns", tuple(dict.fromkeys(self.patterns)))
        if self.redacts:
            _compiled(self)

    def __bool__(self) -> bool:
        return self.redacts or not self.keeps_content

    def __add__(self, other: "Privacy") -> "Privacy":
        return replace(
            self,
            keys=(*self.keys, *other.keys),
            patterns=(*self.patterns, *other.patterns),
            keeps_content=self.keeps_content and other.keeps_content,
        )

    @property
    def redacts(self) -> bool:
        return bool(self.keys or self.patterns)

    def in_words(self, asked: "Privacy") -> str:
        """For a log, so with no pattern spelled out."""
        rules = [
            f"redacted keys: {', '.join(self.keys)}" * bool(self.keys),
            f"redacted patterns: {len(self.patterns)}" * bool(self.patterns),
            "no content is kept" * (not self.keeps_content),
        ]
        said = f"Privacy: {'; '.join(filter(None, rules)) or 'no rules'}."
        if asked + self == asked:
            return said
        return f"{said} The store keeps the rules of earlier starts; --reset-privacy drops them."

    def applied_to(self, batch: Batch) -> Batch:
        if self.redacts:
            from spanscore.trace.privacy.records import redacted

            batch = redacted(batch, _compiled(self))
        if not self.keeps_content:
            from spanscore.trace.privacy.withholding import without_content

            batch = without_content(batch)
            if self.redacts:  # again, since facts have moved to keys that a rule may name
                batch = redacted(batch, _compiled(self))
        return batch

    def may_redact(self, *texts: str | None) -> bool:
        """One quick search. If it says no, `redact` would change none of these."""
        return self.redacts and _compiled(self).may_apply("\n".join(filter(None, texts)))

    def redact(self, value: Any, key: str = "") -> Any:
        """A text or any JSON value, as it may be kept under this key."""
        return _compiled(self).value(value, key) if self.redacts else value

    def identifier(self, id_: str, key: str = "id") -> str:
        """An id, or its pseudonym if a rule would change it. Different ids stay different."""
        return _compiled(self).identifier(id_, key) if self.redacts else id_

    def pseudonym(self, id_: str) -> str:
        """What stands for this id wherever it was redacted."""
        from spanscore.trace.privacy.marks import pseudonym

        return pseudonym(id_, self.salt)


NO_RULES = Privacy()


@lru_cache(8)
def _compiled(rules: Privacy) -> "Redaction":
    from spanscore.trace.privacy.redaction import Redaction  # with RE2, which few servers need

    return Redaction(rules.keys, rules.patterns, rules.salt)
