"""Which packs a server has, and which of them are on. docs/editing-packs.md gives the rules."""

import logging
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from functools import partial

from spanscore.errors import PackError
from spanscore.evals.live.entries import Entry, listed
from spanscore.evals.live.following import Followed
from spanscore.evals.live.lanes import live_packs
from spanscore.evals.live.scoring import LiveScoring
from spanscore.evals.live.versions import saved_packs, with_version
from spanscore.evals.packs import Overrides, Pack, builtin_packs, load_pack, parse_pack, typed_pack
from spanscore.evals.runs.job import Job
from spanscore.evals.wording import counted
from spanscore.store.api import Changes
from spanscore.store.direct import DirectStore
from spanscore.store.saved import Shelf

log = logging.getLogger(__name__)

_LOOK_EVERY_SECONDS = 0.5


class Catalogue:
    """`overrides` are those for packs from a browser. Raises PackError if a given one is unfit."""

    def __init__(
        self, store: DirectStore, scoring: LiveScoring, given: Sequence[Pack], overrides: Overrides
    ) -> None:
        self._store, self._scoring, self._overrides = store, scoring, overrides
        self._saved, self._switches = saved_packs(store), Shelf(store, "pack switch", bool)
        self._on = self._switches.all()  # only those that differ from how the server starts
        # They were loaded before the store's default models were known.
        given = live_packs([parse_pack(*pack.source) for pack in given])
        self._given = [Followed.given(pack) for pack in given]
        self._chosen: dict[str, Followed] = {}  # the others that are on
        self._lock, self._closed = threading.RLock(), threading.Event()
        self._apply()
        if scoring.enabled and (stranded := store.stranded()):
            log.warning(
                "Stages of a pack that is now edited, off or gone never scored %s. Serve it as it "
                "was to finish them, or score history with: spanscore run PACK",
                counted(stranded, "trace"),
            )
        for name in sorted(self._given_names() - {pack.name for pack in self.live()}):
            log.warning("The pack %s is switched off. Switch it on again under Packs.", name)
        self._watcher = threading.Thread(target=self._watch, name="packs", daemon=True)
        self._watcher.start()

    def close(self) -> None:
        self._closed.set()
        self._watcher.join()

    def live(self) -> list[Pack]:
        """As they were last loaded, which may differ from those that score in a key alone."""
        return [one.pack for one in self._switched_on() if one.pack]

    def entries(self) -> dict[str, Entry]:
        return listed(self._given, self._saved.all(), self._switched_on())

    def load(self, name: str) -> Pack:
        """Its newest version, whether it is on or not. Raises PackError."""
        for one in self._given:
            if one.name == name and one.last:
                return one.pack or parse_pack(*one.last.source)
        if versions := self._saved.get(name):
            return typed_pack(versions[-1].text, self._overrides)
        if name not in builtin_packs():
            raise PackError(f"There is no pack named {name!r}.")
        return load_pack(name, Overrides(judge=self._overrides.judge))

    def switch(self, name: str, *, on: bool) -> None:
        with self._lock:
            if on:
                live_packs([self.load(name)])
            usual = on == (name in self._given_names())
            self._store.save(Changes(saved=[self._switches.row(name, None if usual else on)]))
            self._on = self._switches.all()
            self._apply()

    def save(self, text: str, *, replacing: str | None) -> str:
        """As the next version of the pack that it names. If that is on, it is live at once."""
        with self._lock:
            pack = typed_pack(text, self._overrides)
            name, versions = pack.name, self._saved.get(pack.name) or []
            if name in (*self._given_names(), *builtin_packs()) or (versions and name != replacing):
                raise PackError(f"There is already a pack named {name!r}. Give this another name.")
            if name in self._chosen:
                live_packs([pack])
            switch = [] if versions else [self._switches.row(name, None)]
            row = self._saved.row(name, with_version(versions, pack))
            self._store.save(Changes(saved=[row, *switch]))
            self._on = self._switches.all()
            if name in self._chosen:
                self._chosen[name].reload()
            self._apply()
            return name

    def restore(self, name: str, version: str) -> None:
        """It becomes the next version, so that no version is ever lost."""
        texts = {one.version: one.text for one in self._saved.get(name) or ()}
        if version not in texts:
            raise PackError(f"The pack {name!r} has no version {version!r}.")
        self.save(texts[version], replacing=name)

    def history_job(self, name: str, since: datetime | None) -> Job:
        """To score stored traces with it. A file is read anew, as `spanscore run` would."""
        [pack] = live_packs([self.load(name)])
        text, path, overrides, _ = pack.source
        if self.entries()[name].origin == "saved":
            return Job(pack_text=text, overrides=overrides, since=since)
        return Job(pack=str(path or name), overrides=overrides, since=since)

    def delete(self, name: str) -> None:
        """The versions that are saved under this name. Their scores stay."""
        with self._lock:
            switch = [] if name in self._given_names() else [self._switches.row(name, None)]
            self._store.save(Changes(saved=[self._saved.row(name, None), *switch]))
            self._on = self._switches.all()
            self._apply()

    @contextmanager
    def changing_environment(self) -> Iterator[None]:
        """Afterwards, packs have the default models, and their processes the keys, that it set."""
        with self._lock:
            yield
            for one in self._followed():
                one.take_defaults()
                if one.problem:
                    one.reload(self._names())
            self._apply()

    def _apply(self) -> None:
        self._behind = True  # if this fails, the watcher tries again
        wanted = {name for name, on in self._on.items() if on} - self._given_names()
        if new := wanted - self._chosen.keys():
            new &= {*builtin_packs(), *self._saved.all()}
        self._chosen = {name: one for name, one in self._chosen.items() if name in wanted}
        for name in sorted(new):
            one = Followed(name, partial(self.load, name))
            one.reload()
            self._chosen = self._chosen | {name: one}  # pages read it without the lock
        on = self._switched_on()
        self._scoring.serve([one.pack for one in on if one.pack])
        self._scoring.health.broken_packs([one.warning for one in on if one.problem])
        self._behind = False

    def _watch(self) -> None:
        while not self._closed.wait(_LOOK_EVERY_SECONDS):
            try:
                with self._lock:
                    due = [one for one in self._followed() if one.is_due()]
                    for one in due:
                        one.reload(self._names())
                    if due or self._behind:
                        self._apply()
                self._scoring.tidy()
            except Exception as error:
                log.error("Packs could not be brought up to date: %s", error)
                self._closed.wait(10 * _LOOK_EVERY_SECONDS)

    def _names(self) -> set[str]:
        return {one.name for one in self._followed()}

    def _switched_on(self) -> list[Followed]:
        return [one for one in self._followed() if self._on.get(one.name, True)]

    def _followed(self) -> list[Followed]:
        return [*self._given, *self._chosen.values()]

    def _given_names(self) -> set[str]:
        return {one.name for one in self._given}
