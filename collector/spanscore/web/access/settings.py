"""How a server is reached."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Access:
    tls_cert: Path | None = None
    tls_key: Path | None = None
    public_url: str | None = None
    allowed_origins: Sequence[str] = ()
