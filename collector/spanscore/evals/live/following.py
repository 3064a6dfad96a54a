"""A pack that is kept up with its files, and stays as it was while they are broken."""

import time
from collections.abc import Callable, Collection
from pathlib import Path

from spanscore.errors import PackError, SpanscoreError
from spanscore.evals.live.lanes import live_packs
from spanscore.evals.packs import Pack, load_pack, parse_pack

_RETRY_SECONDS = 3.0  # a broken edit may name a file that is not there yet, and so is not watched

Stamps = dict[Path, tuple[int, ...] | None]


class Followed:
    def __init__(self, name: str, load: Callable[[], Pack], pack: Pack | None = None) -> None:
        self.name = name
        self.pack = pack  # what may score live traffic now
        self.last = pack  # the last that could
        self.problem: str | None = None
        self._load = load
        self._seen: Stamps = {}
        self._loaded: Stamps = {}  # so a file that changed since `pack` was read is not missed
        self._retry_at = 0.0

    @classmethod
    def given(cls, pack: Pack) -> "Followed":
        path, overrides = pack.source.path, pack.source.overrides
        if path and path.is_file():
            return cls(pack.name, lambda: load_pack(path, overrides), pack)
        return cls(pack.name, lambda: parse_pack(*pack.source), pack)  # built in, or from a pipe

    @property
    def warning(self) -> str:
        state = "still scores as it was before its last change" if self.pack else "scores nothing"
        return f"The pack {self.name} {state}: {self.problem}"

    def is_due(self) -> bool:
        """Files must be the same at two looks in a row, so that none is read half written."""
        earlier, self._seen = self._seen, self._stamps()
        retry = self.problem is not None and time.monotonic() >= self._retry_at
        return earlier == self._seen and (retry or self._seen != self._loaded)

    def reload(self, taken: Collection[str] = ()) -> None:
        """`taken` are the names of other packs."""
        self._loaded, self._retry_at = self._stamps(), time.monotonic() + _RETRY_SECONDS
        try:
            [pack] = live_packs([self._load()])
            if pack.name != self.name and pack.name in taken:
                raise PackError(f"Another pack is named {pack.name!r}. Rename one.")
            self.name, self.pack, self.last, self.problem = pack.name, pack, pack, None
        except SpanscoreError as error:
            self.problem = str(error)

    def take_defaults(self) -> None:
        """The same text and files, with the default models as they are now."""
        try:
            if self.last:
                [self.pack] = live_packs([parse_pack(*self.last.source)])
        except SpanscoreError as error:
            self.pack, self.problem = None, str(error)

    def _stamps(self) -> Stamps:
        files = [self.last.source.path, *self.last.source.files] if self.last else []
        return {file: _stamp(file) for file in files if file}


def _stamp(file: Path) -> tuple[int, ...] | None:
    try:
        status = file.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
