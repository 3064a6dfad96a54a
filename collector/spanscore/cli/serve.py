from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from spanscore.cli import settings
from spanscore.cli.options import (
    DEFAULT_DB,
    STORES,
    Concurrency,
    Judge,
    MaxCalls,
    MaxCost,
    Port,
    StoreLocation,
    age,
    caps,
    load_packs,
    location,
    period,
    seconds,
    store_size,
)
from spanscore.cli.terminal import warn
from spanscore.store.location import Lake

# The headings of the help, by the flag that each stands above.
_HEADINGS = {
    "host": "Listening and access",
    "pack": "Scoring",
    "redact_key": "Privacy",
    "retain": "Retention",
    "forward": "Forwarding",
    "coordinator": "Past one machine",
}
# The flags that a lake's other servers leave to its coordinator.
_COORDINATORS = (
    *("pack", "judge", "max-daily-cost", "max-daily-calls", "concurrency", "settle"),
    *("trace-timeout", "scorer-timeout", "cluster", "trust-browser-packs"),
    *("retain", "retain-plain", "forward", "forward-scores"),
)


class UnderHeadings(TyperCommand):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        *flags, help_flag = self.get_params(ctx)
        sections: dict[str, list[Any]] = {}
        heading = "Options"
        for flag in (help_flag, *flags):
            heading = _HEADINGS.get(flag.name or "", heading)
            sections.setdefault(heading, []).append(flag.get_help_record(ctx))
        for heading, records in sections.items():
            with formatter.section(heading):
                formatter.write_dl(records)


def _option(metavar: str, help: str, *name: str, **rules: Any) -> Any:
    return typer.Option(*name, metavar=metavar, help=help, **rules)


def _age(help: str) -> Any:
    return _option("TIME", help, parser=age)


def _file(help: str) -> Any:
    return _option("FILE", help, exists=True, dir_okay=False)


def serve(
    ctx: typer.Context,
    config: Annotated[
        Path | None,
        _option("FILE", "Read settings from it.", callback=settings.for_server, is_eager=True),
    ] = None,
    db: Annotated[
        StoreLocation, _option("STORE", f"The store: {STORES}.", parser=location)
    ] = DEFAULT_DB,
    dashboards: Annotated[
        Path | None, _option("DIR", "Add these dashboards.", exists=True, file_okay=False)
    ] = None,
    host: Annotated[str, _option("ADDRESS", "Where to listen.")] = "127.0.0.1",
    port: Port = 4318,
    grpc_port: Annotated[int, _option("N", "For OTLP/gRPC.", min=0, max=65535)] = 4317,
    allow_host: Annotated[
        list[str] | None, _option("NAME", "Answer to this host name as well as to localhost.")
    ] = None,
    tls_cert: Annotated[Path | None, _file("Serve TLS on both ports, with this PEM chain.")] = None,
    tls_key: Annotated[Path | None, _file("The certificate's private key.")] = None,
    public_url: Annotated[
        str | None, _option("URL", "Its address behind a proxy, with any path.")
    ] = None,
    allow_origin: Annotated[
        list[str] | None, _option("URL", "Take requests from this site's pages.")
    ] = None,
    trust_browser_packs: Annotated[
        bool,
        typer.Option("--trust-browser-packs", help="Let them use code, files and addresses."),
    ] = False,
    pack: Annotated[
        list[str] | None, _option("PACK", "Score with this pack. [default: agent-health]", "--pack")
    ] = None,
    judge: Judge = None,
    max_daily_cost: MaxCost = None,
    max_daily_calls: MaxCalls = None,
    concurrency: Concurrency = None,
    settle: Annotated[
        float, _option("TIME", "Score a trace with a root after this much quiet.", parser=seconds)
    ] = 1,
    trace_timeout: Annotated[
        float, _option("TIME", "Score one with no root after this much.", parser=seconds)
    ] = 60,
    scorer_timeout: Annotated[
        float, _option("TIME", "Stop a scorer's call after this long.", parser=period)
    ] = 60,
    no_scoring: Annotated[
        bool, typer.Option("--no-scoring", help="Only store. A later start scores what is waiting.")
    ] = False,
    redact_key: Annotated[list[str] | None, _option("NAME", "Keep no value of this key.")] = None,
    redact_pattern: Annotated[
        list[str] | None, _option("REGEX", "Keep no text that matches.")
    ] = None,
    no_content: Annotated[
        bool, typer.Option("--no-content", help="Keep no messages, arguments or results.")
    ] = False,
    reset_privacy: Annotated[
        bool, typer.Option("--reset-privacy", help="Drop the rules of earlier starts.")
    ] = False,
    retain: Annotated[float | None, _age("Delete unlabelled traces after this long.")] = None,
    retain_plain: Annotated[
        float | None, _age("Delete traces with no agent work after this long.")
    ] = None,
    max_size: Annotated[
        int | None, _option("SIZE", "Delete the oldest traces past this size.", parser=store_size)
    ] = None,
    forward: Annotated[
        list[str] | None, _option("URL", "Pass spans on to this OTLP backend.")
    ] = None,
    forward_scores: Annotated[
        list[str] | None, _option("URL", "Send scores there, as OTLP events.")
    ] = None,
    coordinator: Annotated[
        bool, typer.Option("--coordinator", help="Be the one server of a lake that scores.")
    ] = False,
    cluster: Annotated[str | None, _option("ADDRESS", "Score on this Dask cluster.")] = None,
) -> None:
    """Receive OTLP, score it live, and serve the pages.

    Each flag is also a variable, such as SPANSCORE_GRPC_PORT, and a key of the YAML file that
    --config or SPANSCORE_CONFIG names. A flag beats a variable, which beats the file. Secrets are
    never flags: set SPANSCORE_TOKEN, SPANSCORE_MEMBER_TOKEN, SPANSCORE_INGEST_TOKEN and
    SPANSCORE_FORWARD_HEADERS, or those keys of the file.
    """
    import asyncio
    import os

    from spanscore.analysis.forwarding import Forwarding
    from spanscore.cli.greeting import greeting
    from spanscore.evals.live.driver import Limits
    from spanscore.evals.live.lanes import DEFAULT_PACK
    from spanscore.store.retention import Retention
    from spanscore.trace.privacy import Privacy
    from spanscore.web.access.settings import Access
    from spanscore.web.options import ServerOptions
    from spanscore.web.server import running, until_signalled

    only_collects = isinstance(db, Lake) and not coordinator
    if only_collects and (
        idle := [f"--{one}" for one in _COORDINATORS if settings.is_typed(ctx, one)]
    ):
        warn(f"Only the server with --coordinator heeds {', '.join(idle)}. This one does not.")
    with settings.naming_sources(ctx):
        packs = [] if only_collects else load_packs(pack or [DEFAULT_PACK], judge=judge)
        daily = caps(Limits.daily_caps, max_daily_cost, max_daily_calls)
        limits = Limits(
            settle, trace_timeout, scorer_timeout, concurrency or Limits.concurrency, daily, cluster
        )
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
            privacy=Privacy(
                redact_key or (),
                redact_pattern or (),
                keeps_content=not no_content,
                replaces=reset_privacy,
            ),
            retention=Retention(retain, retain_plain, max_size),
            forwarding=Forwarding(forward or (), forward_scores or ()),
            coordinator=coordinator,
        )

    async def collect() -> None:
        async with running(options) as addresses:
            print(greeting(options, addresses), flush=True)
            await until_signalled()

    if not options.access.keyring.is_open:
        os.umask(0o077)  # a token is no use if the machine's other users can read the store
    with settings.naming_sources(ctx):
        asyncio.run(collect())
