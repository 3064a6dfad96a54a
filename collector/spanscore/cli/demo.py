from pathlib import Path
from typing import Annotated

import typer

from spanscore.cli.options import Port

NOTICE = "This is the demo: its traffic is made up, by an example agent with a scripted model."


def demo(
    port: Port = 4318,
    db: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Keep the store here. [default: a temporary file]"),
    ] = None,
) -> None:
    """Serve, with an example agent sending made-up traffic."""
    import asyncio
    import threading
    from tempfile import TemporaryDirectory

    from spanscore.demo.traffic import send_traffic
    from spanscore.evals.live.lanes import DEFAULT_PACK
    from spanscore.evals.packs import load_pack
    from spanscore.web.options import ServerOptions
    from spanscore.web.server import running, until_signalled

    async def show_off(store: Path) -> None:
        packs = [load_pack(DEFAULT_PACK)]
        async with running(
            ServerOptions(store, packs, port=port, grpc_port=None, notice=NOTICE)
        ) as at:
            print(
                f"spanscore is ready at {at.http}\n{NOTICE}\n\n"
                "Open that address in a browser, or ask in another terminal:\n\n"
                f'  spanscore sql --url {at.http} "select stage, outcome, count(*) from scores'
                ' group by all order by all"\n\nCtrl-C stops it.',
                flush=True,
            )
            stop = threading.Event()
            traffic = asyncio.create_task(asyncio.to_thread(send_traffic, at.http, stop))
            await until_signalled()
            stop.set()
            await traffic

    with TemporaryDirectory(prefix="spanscore-demo-") as folder:
        asyncio.run(show_off(db or Path(folder, "demo.duckdb")))
