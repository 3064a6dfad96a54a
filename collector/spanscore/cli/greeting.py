"""What `serve` says once it is ready."""

from pydantic import ByteSize

from spanscore.cli.terminal import one_line
from spanscore.evals.durations import in_words
from spanscore.store.location import Lake
from spanscore.store.retention import Retention
from spanscore.web.access.keyring import EXPORTERS_SETTING
from spanscore.web.options import ServerOptions
from spanscore.web.server import Addresses


def greeting(options: ServerOptions, at: Addresses) -> str:
    access, has_duties = options.access, options.has_duties
    public = access.public_origin and access.public_origin + access.prefix
    header = f"  export {EXPORTERS_SETTING}\n" * (not access.keyring.is_open)
    return (
        f"spanscore is ready at {at.http}\n"
        f"{_duties(options, at) if has_duties else _collecting(options, at)}\n"
        f"{one_line(at.privacy)}\n{access.summary}\n"
        f"{options.forwarding.describe() if has_duties else ''}\n"
        "Point an agent at it:\n\n"
        f"  export OTEL_EXPORTER_OTLP_ENDPOINT={public or at.http}\n"
        f"  export OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf\n{header}\n"
        f"OTLP over gRPC goes to {at.grpc}. Ctrl-C stops the server."
    )


def _duties(options: ServerOptions, at: Addresses) -> str:
    role = "It is the lake's coordinator. " * isinstance(options.db, Lake)
    names = one_line(", ".join(at.packs)) or "no pack"
    return (
        f"{role}It keeps traces in {options.db}, and scores them with {names}.\n"
        f"{_retention(options.retention)}"
    )


def _collecting(options: ServerOptions, at: Addresses) -> str:
    if at.coordinator:
        scoring = f"The coordinator, at {one_line(at.coordinator)}, scores them."
    else:
        scoring = "Nothing is scored until one `spanscore serve --coordinator` runs on that lake."
    return f"It is a collector, and keeps traces in {options.db}.\n{scoring}"


def _retention(kept: Retention) -> str:
    size = kept.max_bytes
    limits = [
        kept.seconds and in_words(kept.seconds),
        kept.plain_seconds and f"{in_words(kept.plain_seconds)} for plain traces",
        size and f"up to {ByteSize(size).human_readable(decimal=True, separator=' ')}",
    ]
    return f"Retention: {'; '.join(limit for limit in limits if limit) or 'all is kept'}."
