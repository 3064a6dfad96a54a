"""Sizing pieces of work by time, so that fast scores are saved in bulk and slow ones promptly."""

import time
from collections.abc import Iterator, Sequence
from typing import Protocol, TypeVar

T = TypeVar("T")


class Cut(Protocol):
    def __call__(self, work: Sequence[T]) -> Iterator[Sequence[T]]: ...


class Pace:
    """The smallest piece still lets async scorers overlap."""

    def __init__(self, smallest: int = 8, largest: int = 5_000, seconds: float = 1.0) -> None:
        self.size = self._smallest = smallest
        self._largest, self._seconds = largest, seconds

    def observe(self, count: int, seconds: float) -> None:
        fits = int(count * self._seconds / max(seconds, 1e-3))
        self.size = max(self._smallest, min(fits, self.size * 8, self._largest))

    def slices(self, work: Sequence[T]) -> Iterator[Sequence[T]]:
        """Each of the size that holds when it is taken."""
        position = 0
        while piece := work[position : position + self.size]:
            position += len(piece)
            yield piece

    def pieces(self, work: Sequence[T]) -> Iterator[Sequence[T]]:
        """Slices that are sized by how long the caller took over the last."""
        for piece in self.slices(work):
            started = time.monotonic()
            yield piece
            if len(piece) == self.size:  # a remainder's time is mostly overhead
                self.observe(len(piece), time.monotonic() - started)
