"""How processes share a store, though DuckDB lets only one of them hold the file.

A server holds it for good, and writes its address to `<db>.server`. A command goes through that
server. With no server, commands hold the file for a moment each, and take turns.
A lake needs none of this.
"""

import json
import secrets
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from spanscore.errors import SpanscoreError, StoreError, needs_extra
from spanscore.store.api import Store
from spanscore.store.database import StoreBusy
from spanscore.store.direct import DirectStore
from spanscore.store.local import LocalStore
from spanscore.store.location import Location
from spanscore.store.privacy import Screened
from spanscore.tokens import Role, seal, token_for, tokens_of

if TYPE_CHECKING:
    from spanscore.store.remote import RemoteStore

WAIT_SECONDS = 30.0

_TURN_SECONDS = 2.0
_RETRY_SECONDS = 0.02
_STEP_ASIDE_SECONDS = 0.15  # long enough for a waiting process's next try


class ServerNote(NamedTuple):
    url: str
    instance: str  # tells this server from one that later gets the same port
    certificate: str | None = None  # trusted in place of an authority, and whatever its names
    seals: Sequence[str] = ()  # of all that, by each admin token

    def sealed_by(self, token: str) -> str:
        return seal(token, "server", self.url, self.instance, self.certificate or "")

    def token(self) -> str | None:
        """Nobody typed this address, so it gets only a token that its server is known to hold."""
        return next((t for t in tokens_of(Role.ADMIN) if self.sealed_by(t) in self.seals), None)


@contextmanager
def open_store(db: Location, url: str | None = None, *, create: bool = True) -> Iterator[Store]:
    """The store for a command: the server at `url`, else the lake, or the file or its server."""
    if not url and not create and not exists(db):
        raise SpanscoreError(
            f"There is no store at {db}. Make one with `spanscore serve` or `spanscore replay`, "
            "or name another with --db."
        )
    store: _SharedStore | DirectStore
    if url:
        store = _SharedStore(Path(), url)
    else:  # a file is reopened, and users' code may chdir
        store = _SharedStore(db.absolute(), None) if isinstance(db, Path) else hold(db)
    with closing(store):
        yield cast(Store, Screened(cast(Store, store)))


def exists(db: Location) -> bool:
    if isinstance(db, Path):
        return db.exists()
    with needs_extra("cluster", f"The lake {db}"):
        from spanscore.store.lake import log, storage
    return log.exists(storage.Storage(db))


def scratch_store() -> AbstractContextManager[Store]:
    """An empty store in memory."""
    return closing(LocalStore(None))


def hold(db: Location) -> DirectStore:
    """The store for a server."""
    if isinstance(db, Path):
        return _hold_file(db)
    with needs_extra("cluster", f"The lake {db}"):
        from spanscore.store.lake.store import LakeStore
    return LakeStore(db)


def _hold_file(path: Path) -> LocalStore:
    """Once any command that has it open has had its turn."""
    deadline = time.monotonic() + WAIT_SECONDS
    while True:
        with suppress(StoreBusy):
            return _open(path, deadline)
        if note := _read_note(path):
            from spanscore.store.remote import NotAdmitted

            with suppress(StoreError):
                with suppress(NotAdmitted):
                    _connect(note).call("live_runs")
                raise SpanscoreError(
                    f"Another server already holds {path}, at {note.url}. "
                    "Stop it, or name another store with --db."
                )
        time.sleep(_RETRY_SECONDS)


@contextmanager
def announced(path: Path, url: str, certificate: str | None = None) -> Iterator[str]:
    """Tell commands where the server is. Gives the instance id that they will ask for."""
    note = ServerNote(url, secrets.token_hex(8), certificate)
    note = note._replace(seals=list(map(note.sealed_by, tokens_of(Role.ADMIN))))
    try:
        _note_path(path).write_text(json.dumps(note._asdict()))
    except OSError as error:
        raise StoreError(f"Cannot write {_note_path(path)}: {error.strerror}") from None
    try:
        yield note.instance
    finally:
        _note_path(path).unlink(missing_ok=True)


class _SharedStore:
    """Hands each call of a `Store` method to whoever holds the file just then."""

    def __init__(self, path: Path, url: str | None) -> None:
        self._path = path
        self._named_server = _connect(url) if url else None
        self._server: RemoteStore | None = None
        self._file: LocalStore | None = None
        self._turn_ends = self._next_turn = 0.0
        self._lock = threading.RLock()

    def __getattr__(self, method: str) -> Any:
        return partial(self._call, method)

    def close(self) -> None:
        self._end_turn(self._file)
        for server in filter(None, (self._named_server, self._server)):
            server.close()

    def _call(self, method: str, *args: Any, **kwargs: Any) -> Any:
        if self._named_server:
            return self._named_server.call(method, *args, **kwargs)
        deadline = time.monotonic() + WAIT_SECONDS
        with self._lock:
            if time.monotonic() > self._turn_ends:
                self._end_turn(self._file)
            while not self._file:
                if self._server:
                    from spanscore.store.remote import ServerGone

                    with suppress(ServerGone):
                        return self._server.call(method, *args, **kwargs)
                    self._server = None
                self._find_holder(deadline)
            return getattr(self._file, method)(*args, **kwargs)

    def _find_holder(self, deadline: float) -> None:
        # The file comes first: a note left by a killed server names a port that is not ours.
        time.sleep(max(0.0, self._next_turn - time.monotonic()))
        try:
            self._file = _open(self._path, deadline)
        except StoreBusy:
            self._next_turn = time.monotonic() + _RETRY_SECONDS
            self._server = _connect(note) if (note := _read_note(self._path)) else None
            return
        self._turn_ends = time.monotonic() + _TURN_SECONDS
        # A command that is busy scoring must not keep the others out.
        timer = threading.Timer(_TURN_SECONDS, self._end_turn, [self._file])
        timer.daemon = True
        timer.start()

    def _end_turn(self, file: LocalStore | None) -> None:
        with self._lock:
            if file and file is self._file:
                self._file = None
                file.close()
                self._next_turn = time.monotonic() + _STEP_ASIDE_SECONDS


def _open(path: Path, deadline: float) -> LocalStore:
    try:
        store = LocalStore(path)
    except StoreBusy as busy:
        if time.monotonic() < deadline:
            raise
        raise StoreError(
            f"Waited {WAIT_SECONDS:g} s in vain. Close the program that has the store open. {busy}"
        ) from None
    with suppress(OSError):
        _note_path(path).unlink(missing_ok=True)
    return store


def _connect(server: ServerNote | str) -> "RemoteStore":
    from spanscore.store.remote import RemoteStore  # slow to import, and often not needed

    if isinstance(server, str):
        return RemoteStore(server, token=token_for(Role.ADMIN))
    return RemoteStore(server.url, server.instance, server.token(), server.certificate)


def _note_path(path: Path) -> Path:
    return Path(f"{path.resolve()}.server")


def _read_note(path: Path) -> ServerNote | None:
    try:
        return ServerNote(**json.loads(_note_path(path).read_bytes()))
    except (OSError, ValueError, TypeError):
        return None
