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
    db: Db = DEFAULT_DB,
) -> None:
    """Receive OTLP, score it live, and serve the pages."""
    import asyncio

    from spanscore.evals.live.driver import Limits
    from spanscore.evals.live.lanes import DEFAULT_PACK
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
