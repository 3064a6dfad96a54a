"""The stated limits on a data file. docs/datasets.md lists them."""

from pathlib import Path

from spanscore.errors import DataError
from spanscore.otlp import limits

MIB = 2**20

MAX_ROW_BYTES = 64 * MIB  # a cell or a line of a text file
MAX_DOCUMENT_BYTES = 512 * MIB  # JSON that is not one row a line
MAX_PAGE_BYTES = 4 * MIB
MAX_FRONT_MATTER_CHARACTERS = 100_000
MAX_NESTING = 100
MAX_COLUMNS = 16_384  # as in Excel
HEADER_ROWS = 50  # how far down a header is looked for

MAX_UNPACKED_BYTES = 4096 * MIB
CELL_BYTES = 32  # what a cell or a value counts for, besides its text


def most_unpacked(packed: int) -> int:
    """The size that so many compressed bytes may grow to."""
    return min(limits.most_unpacked(packed), MAX_UNPACKED_BYTES)


class WrittenOut:
    """The size of a file's rows, each with its own copy of all that the file holds only once."""

    def __init__(self, path: Path, file_size: int) -> None:
        self._path, self._size, self._most = path, 0, max(256 * MIB, 1000 * file_size)

    def add(self, size: int) -> None:
        self._size += size
        if self._size > self._most:
            raise DataError(
                f"{self._path}: with all that they repeat written out, its rows come to over "
                f"{self._most // MIB} MiB, too much for a file of its size; if you trust it, save "
                "it as JSON lines"
            )
