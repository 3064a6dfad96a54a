"""Opens a file or a pipe as the bytes that it holds, compressed or not."""

import io
import os
import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

from spanscore.errors import DataError
from spanscore.otlp.compression import DAMAGE, DECOMPRESSORS
from spanscore.otlp.limits import MIB, most_unpacked

_MAGIC_NUMBERS = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd"}


class Piped:
    """All that came down a pipe, in a temporary file, so that it can be read more than once."""

    def __init__(self, name: str, pipe: BinaryIO) -> None:
        self._name = name
        self._copy = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._copy.close)
        shutil.copyfileobj(pipe, self._copy)
        self._copy.flush()

    def __str__(self) -> str:
        return self._name

    def stat(self) -> os.stat_result:
        return os.fstat(self._copy.fileno())

    def open(self, mode: str) -> BinaryIO:
        os.lseek(self._copy.fileno(), 0, os.SEEK_SET)
        return open(self._copy.fileno(), "rb", closefd=False)


InputFile = Path | Piped


@contextmanager
def opened(
    file: InputFile, on_progress: Callable[[int], None] | None = None
) -> Iterator["io.BufferedReader[Any]"]:
    """Raises DataError. Damaged compression ends the bytes early, and is raised only at the end."""
    try:
        with file.open("rb") as raw:
            stream = _Stream(_chunks(raw), on_progress)
            reader = io.BufferedReader(stream, MIB)
            for magic, compression in _MAGIC_NUMBERS.items():
                if reader.peek().startswith(magic):
                    stream = _Stream(_unpacked(file, DECOMPRESSORS[compression](reader)))
                    reader = io.BufferedReader(stream, MIB)
                    break
            yield reader
            if stream.damage:
                raise stream.damage
    except FileNotFoundError:
        raise DataError(f"{file}: there is no such file.") from None
    except IsADirectoryError:
        raise DataError(f"{file}: this is a folder. Name the trace files in it.") from None
    except (OSError, UnicodeError, *DAMAGE) as error:
        reason = getattr(error, "strerror", None) or error
        raise DataError(f"{file}: it cannot be read to its end: {reason}.") from None


def _unpacked(file: InputFile, pieces: Iterator[bytes]) -> Iterator[bytes]:
    room = most = most_unpacked(file.stat().st_size)
    for piece in pieces:
        if (room := room - len(piece)) < 0:
            raise DataError(
                f"{file}: unpacks to over {most // MIB} MiB, too much for a file of its size; if "
                "you trust it, unpack it first."
            )
        yield piece


def _chunks(file: BinaryIO) -> Iterator[bytes]:
    return iter(partial(file.read, MIB), b"")


class _Stream(io.RawIOBase):
    """Chunks as a file. Each read is filled, so that a `peek` sees a good way ahead."""

    def __init__(self, chunks: Iterator[bytes], report: Callable[[int], None] | None = None):
        self.damage: Exception | None = None
        self._chunks = chunks
        self._report = report
        self._ready = bytearray()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            while len(self._ready) < len(buffer):
                self._ready += next(self._chunks)
        except StopIteration:
            pass
        except DAMAGE as damage:
            self.damage = damage
        size = min(len(buffer), len(self._ready))
        buffer[:size] = self._ready[:size]
        del self._ready[:size]
        if size and self._report:
            self._report(size)
        return size
