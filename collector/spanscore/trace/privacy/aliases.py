"""Each library has its own key for a user's id and a session's. A rule for one is for all."""

from collections.abc import Iterator, Sequence

from spanscore.trace.dialects import PLANNER, fields
from spanscore.trace.dialects.sources import Inside, Through
from spanscore.trace.privacy.keys import Keys


def with_aliases(rules: Sequence[str]) -> Keys:
    named = Keys(rules)
    groups = [["user_id", *_keys_of(fields.USER_ID)], ["session_id", *_keys_of(fields.SESSION_ID)]]
    aliases = [key for group in groups if any(map(named.cover, group)) for key in group]
    return Keys([*rules, *aliases]) if aliases else named


def _keys_of(wanted: fields.Field[str]) -> Iterator[str]:
    for source in (source for field, source in PLANNER.sources if field is wanted):
        if isinstance(source, Inside):
            yield ".".join(map(str, (source.key, *source.path)))
        elif isinstance(source, Through):
            yield source.key
        elif isinstance(source, str):
            yield source
