from pathlib import Path
from typing import Annotated

import typer

from spanscore.cli.options import (
    DEFAULT_DB,
    Concurrency,
    Db,
    Judge,
    MaxCalls,
    MaxCost,
    Port,
    caps,
    load_packs,
    seconds,
)
from spanscore.cli.terminal import one_line, warn


def _duration(help: str) -> typer.models.OptionInfo:
    return typer.Option(parser=seconds, metavar="TIME", help=help)  # type: ignore[no-any-return]


def _each(flag: str, metavar: str, help: str) -> typer.models.OptionInfo:
    return typer.Option(flag, metavar=metavar, help=help)  # type: ignore[no-any-return]


def _file(help: str) -> typer.models.OptionInfo:
    return typer.Option(metavar="FILE", exists=True, dir_okay=False, help=help)  # type: ignore[no-any-return]


def _size(written: str) -> int:
    from pydantic import ByteSize, TypeAdapter

    try:
        return TypeAdapter(ByteSize).validate_python(written)
    except ValueError:
        raise typer.BadParameter(f"{written!r} is no size. Write one like 500MB or 20GB.") from None


def serve(
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="Where to listen.")] = "127.0.0.1",
    port: Port = 4318,
    grpc_port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="N", help="For OTLP/gRPC.")
    ] = 4317,
    pack: Annotated[
        list[str] | None,
        typer.Option(
            "--pack", metavar="PACK", help="Score with this pack. [default: agent-health]"
        ),
    ] = None,
    judge: Judge = None,
    max_daily_cost: MaxCost = None,
    max_daily_calls: MaxCalls = None,
    concurrency: Concurrency = None,
    settle: Annotated[float, _duration("Score a trace with a root after this much quiet.")] = 1,
    trace_timeout: Annotated[float, _duration("Score one with no root after this much.")] = 60,
    scorer_timeout: Annotated[float, _duration("Stop a scorer's call after this long.")] = 60,
    allow_host: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Answer to this host name as well as to localhost."),
    ] = None,
    dashboards: Annotated[
        Path | None,
        typer.Option(metavar="DIR", exists=True, file_okay=False, help="Add these dashboards."),
    ] = None,
    trust_browser_packs: Annotated[
        bool,
        typer.Option("--trust-browser-packs", help="Let them use code, files and addresses."),
    ] = False,
    no_scoring: Annotated[
        bool, typer.Option("--no-scoring", help="Only store. A later start scores what is waiting.")
    ] = False,
    tls_cert: Annotated[Path | None, _file("Serve TLS on both ports, with this PEM chain.")] = None,
    tls_key: Annotated[Path | None, _file("The certificate's private key.")] = None,
    public_url: Annotated[
        str | None, typer.Option(metavar="URL", help="Its address behind a proxy, with any path.")
    ] = None,
    allow_origin: Annotated[
        list[str] | None, _each("--allow-origin", "URL", "Take requests from this site's pages.")
    ] = None,
    redact_key: Annotated[
        list[str] | None, _each("--redact-key", "NAME", "Keep no value of this key.")
    ] = None,
    redact_pattern: Annotated[
        list[str] | None, _each("--redact-pattern", "REGEX", "Keep no text that matches.")
    ] = None,
    no_content: Annotated[
        bool, typer.Option("--no-content", help="Keep no messages, arguments or results.")
    ] = False,
    retain: Annotated[float | None, _duration("Delete unlabelled traces after this long.")] = None,
    retain_plain: Annotated[
        float | None, _duration("Delete traces with no agent work after this long.")
    ] = None,
    max_size: Annotated[
        int | None,
        typer.Option(parser=_size, metavar="SIZE", help="Delete the oldest traces past this size."),
    ] = None,
    forward: Annotated[
        list[str] | None, _each("--forward", "URL", "Pass spans on to this OTLP backend.")
    ] = None,
    forward_scores: Annotated[
        list[str] | None, _each("--forward-scores", "URL", "Send scores there, as OTLP events.")
    ] = None,
    db: Db = DEFAULT_DB,
) -> None:
    """Receive OTLP, score it live, and serve the pages."""
    import asyncio

    from spanscore.analysis.forwarding import Forwarding
    from spanscore.evals.live.driver import Limits
    from spanscore.evals.live.lanes import DEFAULT_PACK
    from spanscore.evals.privacy import Privacy
    from spanscore.store.retention import Retention
    from spanscore.web.access.settings import Access
    from spanscore.web.guard import is_loopback
    from spanscore.web.options import ServerOptions
    from spanscore.web.server import running, until_signalled

    packs = load_packs(pack or [DEFAULT_PACK], judge=judge)
    daily = caps(Limits.daily_caps, max_daily_cost, max_daily_calls)
    limits = Limits(settle, trace_timeout, scorer_timeout, concurrency or Limits.concurrency, daily)
    options = ServerOptions(
        db,
        packs,
        host,
        port,
        grpc_port,
        limits,
        allow_host or (),
        judge=judge,
        dashboards=dashboards,
        trusts_browser_packs=trust_browser_packs,
        scores=not no_scoring,
        access=Access(tls_cert, tls_key, public_url, allow_origin or ()),
        privacy=Privacy(redact_key or (), redact_pattern or (), keeps_content=not no_content),
        retention=Retention(retain, retain_plain, max_size),
        forwarding=Forwarding(forward or (), forward_scores or ()),
    )
    if not is_loopback(host):
        warn(f"Warning: whoever can reach {host} can read and change this store.")

    async def collect() -> None:
        async with running(options) as addresses:
            names = one_line(", ".join(addresses.packs)) or "no pack"
            print(
                f"spanscore is ready at {addresses.http}\n"
                f"It keeps traces in {db}, and scores them with {names}.\n\n"
                "Point an agent at it:\n\n"
                f"  export OTEL_EXPORTER_OTLP_ENDPOINT={addresses.http}\n"
                "  export OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf\n\n"
                f"OTLP over gRPC goes to {addresses.grpc}. Ctrl-C stops the server.",
                flush=True,
            )
            await until_signalled()

    asyncio.run(collect())
