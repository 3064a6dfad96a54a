"""What a server is started with."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from spanscore.analysis.forwarding import Forwarding
from spanscore.errors import SpanscoreError
from spanscore.evals.live.driver import Limits
from spanscore.evals.packs import Overrides, Pack
from spanscore.store.location import Lake, Location
from spanscore.store.retention import Retention
from spanscore.trace.privacy import Privacy
from spanscore.web.access.settings import Access


@dataclass(frozen=True)
class ServerOptions:
    db: Location
    packs: Sequence[Pack]
    host: str = "127.0.0.1"
    port: int = 4318
    grpc_port: int | None = 4317
    limits: Limits = Limits()  # noqa: RUF009 (frozen)
    allowed_hosts: Sequence[str] = ()
    notice: str | None = None  # a banner for every page
    judge: str | None = None
    dashboards: Path | None = None
    trusts_browser_packs: bool = False
    scores: bool = True
    access: Access = field(default_factory=Access)
    privacy: Privacy = field(default_factory=Privacy)
    retention: Retention = field(default_factory=Retention)
    forwarding: Forwarding = field(default_factory=Forwarding)
    coordinator: bool = False

    def __post_init__(self) -> None:
        if isinstance(self.db, Lake) and self.retention.max_bytes:
            raise SpanscoreError("--max-size is for a file. Bound a lake by age, with --retain.")

    @property
    def browser_overrides(self) -> Overrides:
        return Overrides(judge=self.judge, confined=not self.trusts_browser_packs)

    @property
    def has_duties(self) -> bool:
        return self.coordinator or not isinstance(self.db, Lake)
