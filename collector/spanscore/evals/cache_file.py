"""Replies kept in a file, one JSON object a line, so that CI can run with no key."""

import json
import threading
from pathlib import Path

from spanscore.errors import DataError
from spanscore.llm.calls import MOCK, Call, Reply


class CacheFile:
    """It holds no prompt, only a digest of each. New replies are appended as they come."""

    def __init__(self, path: Path, *, read_only: bool) -> None:
        self._path, self._read_only = path.absolute(), read_only  # an agent may change folder
        self._replies: dict[str, dict[str, Reply]] = {}
        self._lock = threading.Lock()
        try:
            if not read_only:
                path.open("a").close()
            lines = path.read_text(encoding="utf-8-sig").split("\n")
        except (OSError, UnicodeError) as error:
            cause = getattr(error, "strerror", None) or "it is not UTF-8 text"
            raise DataError(f"{path}: cannot be used as a cache: {cause}.") from None
        self._ends_line = not lines[-1]
        for number, line in enumerate(lines, 1):
            if line.strip():
                self._read(line, number)

    def lookup(self, key: str, endpoint: str | None) -> Reply | None:
        replies = self._replies.get(key, {})
        return next(iter(replies.values()), None) if endpoint is None else replies.get(endpoint)

    def note(self, call: Call) -> None:
        if self._read_only or not call.reply or call.model == MOCK:
            return
        with self._lock:
            replies = self._replies.setdefault(call.key, {})
            if call.endpoint not in replies or not call.cached:
                replies[call.endpoint] = reply = call.reply
                entry = {"key": call.key, "endpoint": call.endpoint, "model": reply.model}
                entry |= {"reply": reply.text, "finish_reason": reply.finish_reason}
                self._append(json.dumps(entry))

    def _append(self, line: str) -> None:
        try:
            with self._path.open("a", encoding="utf-8") as file:
                file.write(f"{line}\n" if self._ends_line else f"\n{line}\n")
        except OSError as error:
            raise DataError(f"{self._path}: cannot be written: {error.strerror}.") from None
        self._ends_line = True

    def _read(self, line: str, number: int) -> None:
        try:
            entry = json.loads(line)
            reply = Reply(str(entry["reply"]), entry["model"], entry["finish_reason"])
            self._replies.setdefault(entry["key"], {})[entry["endpoint"]] = reply
        except (ValueError, LookupError, TypeError, RecursionError):
            raise DataError(
                f"{self._path}:{number}: this is not a cached reply. Remove the line, or name "
                "another file with --cache."
            ) from None
