"""The same items in two sets of outcomes, and which of them broke or were fixed."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property, lru_cache

from spanscore.evals.outcomes import ITEMS, Outcomes, pass_rate
from spanscore.stats.differences import Paired


class Pairing:
    """`pairs` gives the place in `old` of each place in `new` that has a match."""

    def __init__(self, old: Outcomes, new: Outcomes) -> None:
        self.old, self.new = old, new
        self.stages = [stage for stage in new.stages if stage in old.stages]
        self.pairs = _match(old, new)
        matched = set(self.pairs.values())
        self.added = [id_ for place, id_ in enumerate(new.ids) if place not in self.pairs]
        self.removed = [id_ for place, id_ in enumerate(old.ids) if place not in matched]

    @cached_property
    def broken(self) -> dict[str, list[str]]:
        """The stages in which each item broke, by its new id."""
        return self._where(_broke)

    @cached_property
    def fixed(self) -> dict[str, list[str]]:
        fixed = self._where(lambda old, new: _broke(new, old))
        return {id_: stages for id_, stages in fixed.items() if id_ not in self.broken}

    @cached_property
    def unproven(self) -> dict[str, list[str]]:
        """What would be in `broken` too, if errors and lost scores were failures."""
        doubtful = self._where(lambda old, new: "e" in new and _broke(old, new.replace("e", "f")))
        ids = dict.fromkeys([*doubtful, *(self.new.ids[place] for place in self._lost)])
        return {id_: doubtful.get(id_, []) for id_ in ids if id_ not in self.broken}

    @cached_property
    def old_ids(self) -> dict[str, str]:
        return {self.new.ids[new]: self.old.ids[old] for new, old in self.pairs.items()}

    def paired(self, stage: str = ITEMS, error: str = "") -> Paired:
        """Differences in pass rate. New errors and lost scores are left out, or are `error`."""
        new = [pass_rate(tries, error) for tries in self.new.tries(stage)]
        for place in self._lost:
            new[place] = pass_rate(error)
        return self.differences(list(map(pass_rate, self.old.tries(stage))), new)

    def differences(self, old: Sequence[float | None], new: Sequence[float | None]) -> Paired:
        """New minus old, for each item that has both, with its session as its cluster."""
        found = {
            n: after - before
            for n, o in self.pairs.items()
            if (after := new[n]) is not None and (before := old[o]) is not None
        }
        sessions = self.new.sessions
        clusters = [sessions[place] or place for place in found] if any(sessions) else None
        return Paired(list(found.values()), clusters)

    @cached_property
    def _lost(self) -> list[int]:
        """The new places of items that passed, and that no stage scores any more."""
        old, new = self.old.tries(), self.new.tries()
        return [n for n, o in self.pairs.items() if "p" in old[o] and not new[n].strip("s")]

    def _where(self, happened: Callable[[str, str], bool]) -> dict[str, list[str]]:
        happened = lru_cache(4096)(happened)
        found: defaultdict[int, list[str]] = defaultdict(list)
        for stage in [ITEMS, *self.stages]:
            old, new = self.old.tries(stage), self.new.tries(stage)
            for place in [n for n, o in self.pairs.items() if happened(old[o], new[n])]:
                found[place] += [stage] if stage else []
        return {self.new.ids[place]: found[place] for place in sorted(found)}


def _broke(old: str, new: str) -> bool:
    """It never failed and now does, or it passed at times and now never does."""
    return "p" in old and "f" in new and ("f" not in old or not {"p", "e"} & set(new))


def _match(old: Outcomes, new: Outcomes) -> dict[int, int]:
    """By id and content, then by content, then by an id that is more than a row's number."""
    pairs: dict[int, int] = {}
    left_old, left_new = list(range(len(old.ids))), list(range(len(new.ids)))
    keys: tuple[Callable[[str, str | None], Hashable], ...] = (
        lambda id_, content: (id_, content),
        lambda id_, content: content,
        lambda id_, content: None if id_.rpartition(":")[2].isdigit() else id_,
    )
    for key in keys:
        waiting: defaultdict[Hashable, deque[int]] = defaultdict(deque)
        for place in left_old:
            waiting[key(old.ids[place], old.contents[place])].append(place)
        waiting.pop(None, None)
        for place in left_new:
            if same := waiting.get(key(new.ids[place], new.contents[place])):
                pairs[place] = same.popleft()
        matched = set(pairs.values())
        left_old = [place for place in left_old if place not in matched]
        left_new = [place for place in left_new if place not in pairs]
    return dict(sorted(pairs.items()))
