from typing import TYPE_CHECKING, Annotated

import typer

from spanscore.cli.options import DEFAULT_DB, Db, Url
from spanscore.cli.terminal import ask_first, counted, one_line, warn
from spanscore.errors import SpanscoreError

if TYPE_CHECKING:
    from spanscore.analysis.erasure import Account


def delete(
    trace: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="This trace. May be repeated.")
    ] = None,
    session: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="This session. May be repeated.")
    ] = None,
    user: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="This user's traces. May be repeated.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would go.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
    db: Db = DEFAULT_DB,
    url: Url = None,
) -> None:
    """Delete traces, sessions or users, with all that was made of them."""
    from spanscore.analysis.erasure import Erasure, erase
    from spanscore.store.sharing import open_store

    if not (trace or session or user):
        raise SpanscoreError("Say what to delete, with --trace, --session or --user.")
    wanted = Erasure(trace_ids=trace or [], session_ids=session or [], user_ids=user or [])
    with open_store(db, url, create=False) as store:
        if not (yes or dry_run):
            said = f"This deletes {_in_words(erase(store, wanted, dry_run=True))}, for good."
            ask_first(said, "add --yes", "Nothing was deleted.")
        account = erase(store, wanted, dry_run=dry_run)
    print(f"{'Would delete' if dry_run else 'Deleted'} {_in_words(account)}.")
    for id_ in account.unknown:
        warn(f"The store has no trace for {one_line(id_)!r}.")
    for name in account.uploads:
        warn(f"The uploaded {one_line(name)} has a copy. Delete that on the Evaluate page.")


def _in_words(account: "Account") -> str:
    parts = {
        "span": account.spans,
        "log record": account.logs,
        "label": account.labels,
        "dataset case": account.cases,
    }
    listed = (counted(number, noun) for noun, number in parts.items() if number)
    return ", ".join([counted(account.traces, "trace"), *listed])
