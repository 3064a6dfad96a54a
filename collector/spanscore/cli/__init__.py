"""The `spanscore` command. Each subcommand imports its machinery only when it runs."""

import gc
import logging
import sys
from typing import Annotated

import typer

from spanscore.cli import (
    alerts,
    backup,
    bootstrap,
    calibrate,
    check,
    compare,
    dataset,
    delete,
    demo,
    diagnose,
    export,
    fdl,
    history,
    init,
    labels,
    project,
    reextract,
    replay,
    run,
    runs,
    schema,
    serve,
    show,
    sql,
)
from spanscore.cli.terminal import LogFormatter, warn
from spanscore.cli.users_code import leave_threads_behind
from spanscore.errors import SpanscoreError

app = typer.Typer(
    name="spanscore",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    demo.demo,
    serve.serve,
    replay.replay,
    run.run,
    compare.compare,
    check.check,
    init.init,
    schema.schema,
    bootstrap.bootstrap,
    sql.sql,
    show.show,
    runs.runs,
    history.history,
    diagnose.diagnose,
    calibrate.calibrate,
    alerts.alerts,
    dataset.dataset,
    export.export,
    reextract.reextract,
    delete.delete,
    backup.backup,
    backup.restore,
    backup.copy,
    fdl.fdl,
):
    # A query may start with a comment, which looks like an option.
    app.command(
        cls=serve.UnderHeadings if command is serve.serve else None,
        context_settings={"ignore_unknown_options": command is sql.sql},
    )(command)
app.add_typer(labels.app)
app.add_typer(project.app)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"spanscore {version('spanscore')}")
        raise typer.Exit


@app.callback()
def _spanscore(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Collect AI agents' OpenTelemetry traces, and score them. Start with: spanscore demo"""


def main() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(LogFormatter("%(asctime)s %(message)s", "%H:%M:%S"))
    logging.basicConfig(handlers=[handler])
    # Reading and scoring make many objects, and collecting them often would slow both.
    gc.set_threshold(50_000)
    code = 1
    try:
        app()
    except SystemExit as ending:
        code = ending.code if isinstance(ending.code, int) else int(ending.code is not None)
        raise
    except SpanscoreError as error:
        warn(str(error))
        sys.exit(code := 2)
    except Exception:
        logging.exception("spanscore has a fault. Please report it, with these lines.")
        sys.exit(code := 3)  # Python's own 1 would say that a gate has failed
    finally:
        leave_threads_behind(code)
