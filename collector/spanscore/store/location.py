"""What `--db` names: a DuckDB file, or a lake. Nothing here is slow to import."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from spanscore.errors import SpanscoreError

_URL = re.compile(r"([a-z][a-z0-9+]+)://(.*)", re.IGNORECASE | re.DOTALL)
_BUCKET_AND_PREFIX = re.compile(r"[\w.-]+(/[\w.=-]+)*", re.ASCII)


@dataclass(frozen=True)
class Lake:
    root: str  # s3://BUCKET/PREFIX, or a folder's whole path

    def __str__(self) -> str:
        return self.root

    @property
    def folder(self) -> Path | None:
        return None if self.root.startswith("s3://") else Path(self.root)


Location = Path | Lake


def location_of(written: str | os.PathLike[str]) -> Location:
    """A folder is a lake. One that does not exist yet is told from a file by its last slash."""
    text = os.fspath(written)
    if not (url := _URL.fullmatch(text)):
        is_folder = bool(text) and (text.endswith(("/", os.sep)) or Path(text).is_dir())
        return Lake(str(Path(text).absolute())) if is_folder else Path(text)
    place = url[2].rstrip("/")
    if url[1].lower() != "s3" or not _BUCKET_AND_PREFIX.fullmatch(place):
        # It is not repeated, since an address may have a key in it.
        raise SpanscoreError(
            "A store is a file, a folder or s3://BUCKET/PREFIX, with letters, digits and . _ - = "
            "in its parts. An S3 server's address goes in AWS_ENDPOINT_URL, and a spanscore "
            "server's in --url."
        )
    return Lake(f"s3://{place}")
