from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from spanscore.cli import users_code
from spanscore.cli.options import (
    DEFAULT_DB,
    Db,
    Judge,
    MaxCalls,
    MaxCost,
    ScorerTimeout,
    Url,
    caps,
    load_packs,
)
from spanscore.cli.reading import TraceFiles
from spanscore.cli.terminal import counted, one_line, progress, warn
from spanscore.errors import SpanscoreError
from spanscore.store.location import Location
from spanscore.trace.records import Batch

if TYPE_CHECKING:
    from spanscore.evals.packs import Pack
    from spanscore.llm.budget import Caps


def replay(
    files: Annotated[
        list[Path], typer.Argument(help="Trace files, folders or patterns; - reads stdin.")
    ],
    pack: Annotated[
        list[str] | None,
        typer.Option(
            "--pack",
            metavar="PACK",
            help="Score with this pack. [default: a running server's packs, else agent-health]",
        ),
    ] = None,
    to: Annotated[
        str | None,
        typer.Option(metavar="URL", help="Send to this OTLP endpoint (http(s):// or grpc(s)://)."),
    ] = None,
    speed: Annotated[
        float | None, typer.Option(metavar="X", help="Keep the original pacing, X times as fast.")
    ] = None,
    now: Annotated[bool, typer.Option("--now", help="Give fresh times and ids.")] = False,
    judge: Judge = None,
    max_daily_cost: MaxCost = None,
    max_daily_calls: MaxCalls = None,
    scorer_timeout: ScorerTimeout = 60,
    db: Db = DEFAULT_DB,
    url: Url = None,
) -> None:
    """Take trace files in as if they had arrived live."""
    from spanscore.otlp.retime import paced, with_fresh_times_and_ids

    if to and (pack or url):
        raise SpanscoreError("With --to, the receiver stores and scores: drop --pack and --url.")
    if speed is not None and not speed > 0:
        raise SpanscoreError("--speed is above 0: 1 is the original pace, 2 is twice as fast.")
    source = TraceFiles(files)
    if now:
        batches = with_fresh_times_and_ids(source.read, speed=speed)
    else:
        batches = source.read() if speed is None else paced(source.read(), speed)
    if to:
        from spanscore.otlp.send import send

        print(f"Sent {sum(send(batches, to)):,} spans and log records.")
    else:
        from spanscore.evals.ledger import DEFAULT_CAPS

        packs = load_packs(pack or [], judge=judge)
        daily = caps(DEFAULT_CAPS, max_daily_cost, max_daily_calls)
        _store_and_score(batches, packs, daily, scorer_timeout, db, url, paced=speed is not None)
    source.insist_on_none()


def _store_and_score(
    batches: Iterable[Batch],
    packs: list["Pack"],
    daily: "Caps",
    scorer_timeout: float,
    db: Location,
    url: str | None,
    *,
    paced: bool,
) -> None:
    from spanscore.evals.live.lanes import live_packs
    from spanscore.evals.live.replay import Replay, content_gaps
    from spanscore.evals.sources import in_pieces
    from spanscore.store.sharing import open_store

    loaded = live_packs(packs)
    with (
        open_store(db, url) as store,
        users_code.contained(),
        Replay(store, loaded, daily, scorer_timeout) as replay,
    ):
        replay.take(batches if paced else map(Batch.joined, in_pieces(batches)))
        if not replay.spans and not replay.logs:
            return
        with progress("Scoring", len(replay.trace_ids)) as advance:
            outcomes = replay.score(advance)
        for gap in content_gaps(store, list(replay.trace_ids)):
            warn(gap)
    logs = f" and {counted(replay.logs, 'log record')}" if replay.logs else ""
    traces = counted(len(replay.trace_ids), "trace")
    print(f"Stored {counted(replay.spans, 'span')}{logs} of {traces} in {url or db}.")
    for name, totals in outcomes.items():
        print(
            f"{one_line(name)}: {totals.passed:,} passed, {totals.failed:,} failed, "
            f"{totals.skipped:,} skipped, {counted(totals.errors, 'error')}"
        )
