"""Errors that a user can mend. Their messages are shown as they are, with no traceback."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn


class SpanscoreError(Exception):
    """Bad usage, pack or data. The message names the file, the place and the mend."""


class PackError(SpanscoreError):
    """A pack cannot be used. The message lists every problem, one a line."""


class DataError(SpanscoreError):
    """A file or a request cannot be read."""


class SqlError(SpanscoreError):
    """A query is wrong, refused or too slow."""


class StoreError(SpanscoreError):
    """The store cannot be opened, read or written just now. A sender should try again."""


class NotFound(SpanscoreError):
    """What was asked for by its id is not in the store, or is no longer."""


def refuse(problem: str) -> NoReturn:
    """A reader's `on_problem`, for a caller that wants all of a file or nothing."""
    raise DataError(problem)


@contextmanager
def needs_extra(extra: str, what: str) -> Iterator[None]:
    """Around the imports of an extra's packages."""
    try:
        yield
    except ModuleNotFoundError:
        raise SpanscoreError(
            f"{what} needs an extra. In spanscore's folder, run: pip install '.[{extra}]'"
        ) from None
