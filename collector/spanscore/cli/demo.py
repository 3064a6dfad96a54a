from pathlib import Path
from typing import Annotated

import typer

from spanscore.cli import settings
from spanscore.cli.options import Port, StoreLocation, location
from spanscore.errors import SpanscoreError
from spanscore.store.location import Location
from spanscore.tokens import Role, tokens_of

NOTICE = "This is the demo: its traffic is made up, and its model, judges and raters are scripts."


def demo(
    ctx: typer.Context,
    port: Port = 4318,
    db: Annotated[
        StoreLocation | None,
        typer.Option(
            metavar="STORE",
            parser=location,
            help="Keep the store here. [default: a temporary file]",
        ),
    ] = None,
    to: Annotated[
        str | None,
        typer.Option(metavar="URL", help="Serve nothing, and send the traffic to this server."),
    ] = None,
) -> None:
    """Serve, with an example agent sending made-up traffic."""
    if to is None:
        _serve(port, db)
    elif db or settings.is_typed(ctx, "port"):
        raise SpanscoreError("With --to the demo serves nothing, so leave out --port and --db.")
    else:
        settings.for_command(ctx)
        _send(to)


def _send(url: str) -> None:
    import signal
    import threading
    from concurrent.futures import ThreadPoolExecutor

    from spanscore.demo.telemetry import check_server
    from spanscore.demo.traffic import send_traffic

    check_server(url)
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    print("Sending made-up traffic as the service support-bot. Ctrl-C stops it.", flush=True)
    with ThreadPoolExecutor() as pool:  # a handler must not interrupt the thread that waits on it
        pool.submit(send_traffic, url, stop).result()


def _serve(port: int, db: Location | None) -> None:
    import asyncio
    import threading
    from tempfile import TemporaryDirectory

    from spanscore.demo import PACK
    from spanscore.demo.reviewers import label_history
    from spanscore.demo.traffic import ages_of_history, send_traffic, stored_traces
    from spanscore.evals.live.lanes import DEFAULT_PACK
    from spanscore.evals.packs import load_pack
    from spanscore.store.sharing import open_store
    from spanscore.web.options import ServerOptions
    from spanscore.web.server import running, until_signalled

    packs, stop = [load_pack(DEFAULT_PACK), load_pack(PACK)], threading.Event()
    if tokens_of(Role.INGEST) and not tokens_of(Role.ADMIN):
        raise SpanscoreError(
            f"With only {Role.INGEST.variable}, nobody could open the demo. Unset it, or set "
            f"{Role.ADMIN.variable} too."
        )

    def send(store: Location, url: str) -> None:
        with open_store(store, url) as served:
            stored = stored_traces(served)
        send_traffic(url, stop, stored)

    def label(store: Location, url: str) -> None:
        with open_store(store, url) as served:
            label_history(served, packs[1], len(ages_of_history()), stop)

    async def show_off(store: Location) -> None:
        async with running(
            ServerOptions(store, packs, port=port, grpc_port=None, notice=NOTICE, coordinator=True)
        ) as at:
            print(
                f"spanscore is ready at {at.http}\n{NOTICE}\n\n"
                "Open that address in a browser, or ask in another terminal:\n\n"
                f'  spanscore sql --url {at.http} "select stage, outcome, count(*) from scores'
                ' group by all order by all"\n\nCtrl-C stops it.',
                flush=True,
            )
            actors = asyncio.gather(
                *(asyncio.to_thread(actor, store, at.http) for actor in (send, label))
            )
            try:
                await until_signalled()
            finally:  # a Ctrl-C that came while the server was starting cancels the wait
                stop.set()
                await actors

    with TemporaryDirectory(prefix="spanscore-demo-") as folder:
        asyncio.run(show_off(db or Path(folder, "demo.duckdb")))
