from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from spanscore.cli import options
from spanscore.cli.gating import EXIT_CODES
from spanscore.cli.options import DEFAULT_DB, Db, Json, Url
from spanscore.cli.running import carry_out
from spanscore.cli.terminal import warn


def bootstrap(
    inputs: Annotated[Path, typer.Argument(help="A data file with an input column.")],
    context: options.Context = None,
    into: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Where to write. [default: INPUTS-eval]")
    ] = None,
    judge: options.Judge = None,
    model: options.Model = None,
    meta_prompting: Annotated[
        bool, typer.Option("--meta-prompting", help="Have a model write the system prompts.")
    ] = False,
    max_cost: options.MaxCost = None,
    max_calls: options.MaxCalls = None,
    concurrency: options.Concurrency = None,
    yes: options.Yes = False,
    json: Json = False,
    db: Db = DEFAULT_DB,
    url: Url = None,
) -> None:
    """From bare inputs to expected outputs, outputs, a scored run, and a pack to edit."""
    from spanscore.cli.summary import print_run
    from spanscore.evals.packs import Overrides
    from spanscore.evals.runs import bootstrap as steps
    from spanscore.evals.runs.job import Job
    from spanscore.store.sharing import open_store

    folder = into or Path(f"{inputs.stem}-eval")
    job = Job(overrides=Overrides(judge=judge, model=model, context=context))
    job = options.with_limits(job, max_cost, max_calls, concurrency)
    in_terminal = partial(carry_out, agreed=yes or max_cost is not None, keep=True)
    with open_store(db, url) as store:
        run = steps.bootstrap(
            inputs, folder, job, store, meta_prompting=meta_prompting, carry_out=in_terminal
        )
        print_run(store, run.run_id, as_json=json)
    dataset, pack = folder / steps.DATASET, folder / steps.PACK
    if dataset.exists():
        warn(f"The expected outputs in {dataset} are model-generated. Review them, then:")
        warn(f"  spanscore run {pack} {dataset}")
    else:
        warn("Some expected outputs are missing. Mend or fill in those rows, and run this again.")
    raise typer.Exit(EXIT_CODES[run.gate.passed])
