"""Options that several commands take, and how their values are read."""

import os
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from spanscore.cli import settings
from spanscore.cli.terminal import warn
from spanscore.errors import PackError, SpanscoreError
from spanscore.evals.durations import DURATION, in_seconds
from spanscore.evals.sizes import in_bytes
from spanscore.evals.times import iso_time
from spanscore.store.location import Location, location_of

if TYPE_CHECKING:
    from spanscore.evals.packs import Pack
    from spanscore.evals.runs.job import Job
    from spanscore.llm.budget import Caps

    StoreLocation = Location
else:
    StoreLocation = Any  # Typer takes no union

DEFAULT_DB = Path("spanscore.duckdb")
STORES = "a file, a FOLDER/ or s3://BUCKET/PREFIX"


def location(written: str | Path) -> Location:
    try:
        db = location_of(written)
    except SpanscoreError as error:
        raise typer.BadParameter(str(error)) from None
    if not isinstance(db, Path):  # before Arrow is imported: its own keeps a heap for each thread
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    return db


def _with_settings(ctx: typer.Context, db: Location) -> Location:
    """A command that has a store heeds the settings, before its other options are read."""
    settings.for_command(ctx)
    return db if settings.is_typed(ctx, "db") else location(os.getenv("SPANSCORE_DB", DEFAULT_DB))


Db = Annotated[
    StoreLocation,
    typer.Option(
        envvar="SPANSCORE_DB",
        metavar="STORE",
        parser=location,
        callback=_with_settings,
        is_eager=True,
        help=f"The store: {STORES}.",
    ),
]
Url = Annotated[
    str | None,
    typer.Option("--url", metavar="URL", help="Use the store of the server at this address."),
]
Port = Annotated[
    int, typer.Option(min=0, max=65535, metavar="N", help="For OTLP/HTTP and the pages.")
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]


def seconds(written: str | float) -> float:
    try:
        return in_seconds(written)
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None


def period(written: str | float) -> float:
    if not (length := seconds(written)):
        raise typer.BadParameter("It has to be above 0. Write one like 30s or 7d.")
    return length


def age(written: str) -> float:
    """For deleting by, where days or months must not be taken for seconds or minutes."""
    if (found := DURATION.fullmatch(written.strip())) and (found[2] or "m").lower() == "m":
        raise typer.BadParameter(
            f"{written!r} leaves its unit open. Write one like 30d, 12h or 90min."
        )
    return period(written)


def store_size(written: str) -> int:
    try:
        return in_bytes(written, least="1MB")
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None


def share(written: str) -> float:
    """A number from 0 to 1, or a percentage."""
    try:
        number = float(written[:-1]) / 100 if written.endswith("%") else float(written)
    except ValueError:
        number = -1
    if not 0 <= number <= 1:
        raise typer.BadParameter(f"{written!r} is not from 0 to 1. Write 0.9 or 90%.")
    return number


def moment(written: str) -> datetime:
    """A duration before now, or an ISO date or time, which is in UTC unless it says otherwise."""
    try:
        if DURATION.fullmatch(written) and not written[-1].isdigit():
            return datetime.now(UTC) - timedelta(seconds=seconds(written))
        return iso_time(written)
    except (ValueError, OverflowError):
        raise typer.BadParameter(
            f"{written!r} is no time. Write one like 24h, 7d, 2026-03-01 or 2026-03-01T09:00Z."
        ) from None


Where = Annotated[
    str | None, typer.Option(metavar="SQL", help="Only traces that meet this condition.")
]
Since = Annotated[
    datetime | None,
    typer.Option(parser=moment, metavar="TIME", help="Only traces since 24h, or a date."),
]
Export = Annotated[
    list[Path] | None,
    typer.Option(metavar="FILE", help="Write a run's results: .csv, .xlsx, .json or .parquet."),
]
Judge = Annotated[
    str | None, typer.Option(metavar="MODEL", help="The model of every stage that is judged.")
]
Model = Annotated[
    str | None, typer.Option("--model", metavar="MODEL", help="Have this model write the outputs.")
]
Context = Annotated[
    Path | None, typer.Option(metavar="FILE", help="What a model that writes is to be and do.")
]
MaxCost = Annotated[
    float | None, typer.Option(min=0, metavar="USD", help="The cap on cost. [default: 10]")
]
MaxCalls = Annotated[
    int | None,
    typer.Option(min=0, metavar="N", help="The cap on calls with no known price. [default: 5000]"),
]
Concurrency = Annotated[
    int | None, typer.Option(min=1, max=128, metavar="N", help="Calls at once. [default: 8]")
]
ScorerTimeout = Annotated[
    float,
    typer.Option(
        parser=seconds,
        envvar="SPANSCORE_SCORER_TIMEOUT",
        metavar="TIME",
        help="Stop a call of your own scorer after this long. 0 runs it in this process.",
    ),
]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask before a costly run.")]


def with_limits(job: "Job", usd: float | None, calls: int | None, at_once: int | None) -> "Job":
    return replace(job, caps=caps(job.caps, usd, calls), concurrency=at_once or job.concurrency)


def caps(usual: "Caps", usd: float | None, calls: int | None) -> "Caps":
    given = {"usd": usd, "unpriced_calls": calls}
    return usual._replace(**{name: cap for name, cap in given.items() if cap is not None})  # type: ignore[arg-type]


def load_packs(sources: Sequence[str], **overrides: Any) -> list["Pack"]:
    """The packs, with their warnings shown. The error lists every pack's problems."""
    from spanscore.evals.packs import Overrides, load_pack

    packs, problems = [], []
    for source in sources:
        try:
            packs.append(load_pack(source, Overrides(**overrides)))
        except PackError as error:
            problems.append(str(error))
    for warning in (warning for pack in packs for warning in pack.warnings):
        warn(warning)
    if problems:
        raise PackError("\n".join(problems))
    return packs
