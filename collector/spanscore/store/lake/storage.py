"""The bucket or the folder that a lake's files are in."""

import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import pyarrow as pa
from deltalake.exceptions import DeltaError
from pyarrow import fs

from spanscore.drafts import publish, sync
from spanscore.errors import SpanscoreError, StoreError
from spanscore.store.api import OutOfReach
from spanscore.store.location import Lake

_CONNECT_SECONDS, _REQUEST_SECONDS = 2, 5
_KEYS = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
_ROLES = (
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
)
_NOISE = r"(?s)\x1b\[[\d;]*m|↳|</Message>.*|<[^>]*>|\(Request ID.*"
_NO_METADATA = "AWS_EC2_METADATA_DISABLED"


class Storage:
    """Paths are relative to the lake's root."""

    def __init__(self, lake: Lake) -> None:
        if lake.folder and (odd := re.search(r"%[0-9a-fA-F]{2}|\\", lake.folder.as_posix())):
            raise SpanscoreError(
                f"Delta Lake misreads the {odd[0]} in {lake}. Name another folder."
            )
        self.lake = lake
        self.delta_options: dict[str, str] = {}
        base = fs.LocalFileSystem() if lake.folder else self._s3()
        self.files = fs.SubTreeFileSystem(lake.root.removeprefix("s3://"), base)

    def read(self, path: str) -> pa.Buffer:
        with self.explained(), self.files.open_input_file(path) as file:
            return file.read_buffer()

    def read_if_there(self, path: str) -> bytes | None:
        with self.explained(), suppress(FileNotFoundError):
            with self.files.open_input_stream(path) as file:
                content: bytes = file.read()
            return content
        return None

    def write(self, path: str, content: bytes | pa.Buffer) -> None:
        """Durably, and so that nobody reads half of it."""
        with self.explained():
            if folder := self.lake.folder:
                (file := folder / path).parent.mkdir(parents=True, exist_ok=True)
                (draft := Path(f"{file}.{uuid.uuid4().hex}.draft")).write_bytes(content)
                publish(draft, file)
            else:
                with self.files.open_output_stream(path) as stream:
                    stream.write(content)

    def make_durable(self, path: str) -> None:
        """For a file that Delta Lake wrote. On S3, what is written is durable."""
        if folder := self.lake.folder:
            with self.explained():
                sync(folder / path)
                sync((folder / path).parent)

    def delete(self, path: str) -> None:
        with self.explained(), suppress(FileNotFoundError):
            self.files.delete_file(path)

    def names(self) -> list[str]:
        """Of what is in the root."""
        with self.explained():
            found = self.files.get_file_info(fs.FileSelector("", allow_not_found=True))
        return [one.base_name for one in found]

    @contextmanager
    def explained(self, path: str = "the log") -> Iterator[None]:
        try:
            yield
        except pa.ArrowInvalid as error:
            raise StoreError(f"In the lake {self.lake}, {path} is damaged: {error}") from None
        except (OSError, DeltaError) as error:
            # Its last clause, without what differs each time, so that a log can say it once.
            said = " ".join(re.sub(_NOISE, " ", str(error).rpartition(" - ")[2]).split())
            for key in filter(None, map(os.environ.get, _KEYS)):
                said = re.sub(rf"(?<![\w/.-]){re.escape(key)}(?![\w/.-])", "…", said)
            mend = " Check the bucket, AWS_ENDPOINT_URL and the keys." * (not self.lake.folder)
            raise OutOfReach(f"The lake {self.lake} is out of reach.{mend} {said}") from None

    def _s3(self) -> fs.S3FileSystem:
        _insist_on_credentials(self.lake)
        endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
        region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION") or "us-east-1"
        self.delta_options = {
            "aws_region": region,
            "conditional_put": "etag",
            # A sender is better told 503 at once than kept waiting.
            "connect_timeout": f"{_CONNECT_SECONDS}s",
            "timeout": f"{_REQUEST_SECONDS}s",
            "max_retries": "2",
            "retry_timeout": "2s",
        }
        if endpoint:
            if urlsplit(endpoint).scheme not in ("http", "https"):
                raise SpanscoreError("Write AWS_ENDPOINT_URL like http://127.0.0.1:8333.")
            endpoint = endpoint.rstrip("/")
            self.delta_options |= {"aws_endpoint_url": endpoint, "allow_http": "true"}
        return fs.S3FileSystem(
            region=region,
            endpoint_override=endpoint,
            connect_timeout=_CONNECT_SECONDS,
            request_timeout=_REQUEST_SECONDS,
            retry_strategy=fs.AwsDefaultS3RetryStrategy(max_attempts=2),
            allow_delayed_open=True,  # so a small file takes one request
        )


def _insist_on_credentials(lake: Lake) -> None:
    """With none, S3 clients ask the cloud's metadata address, which nobody has configured."""
    has_keys = all(map(os.environ.get, _KEYS[:2]))
    asks_the_machine = os.environ.get(_NO_METADATA, "").lower() == "false"
    os.environ[_NO_METADATA] = "false" if asks_the_machine else "true"
    if not (has_keys or asks_the_machine or any(map(os.environ.get, _ROLES))):
        raise SpanscoreError(
            f"{lake} needs credentials. Set {_KEYS[0]} and {_KEYS[1]} or, to use this machine's "
            f"own role, {_NO_METADATA}=false."
        )
