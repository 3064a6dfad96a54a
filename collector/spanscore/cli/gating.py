"""The options of a gate, and of the files that CI reads."""

from pathlib import Path
from typing import Annotated, Any

import typer

from spanscore.cli.options import share

EXIT_CODES = {True: 0, False: 1, None: 3}


def _share(help: str) -> Any:
    return typer.Option(parser=share, metavar="X", help=help)


def _name(text: str) -> str:
    if not text:  # as from a variable that is not set, which must not turn the gate off
        raise typer.BadParameter("the name is empty. Give a file or a run.")
    return text


MinPassRate = Annotated[float | None, _share("Exit 1 below this share of items.")]
MinMean = Annotated[float | None, typer.Option(metavar="X", help="Exit 1 below this mean score.")]
MinItemPassRate = Annotated[
    float | None, _share("Exit 1 if any item passes less than this share of its repeats.")
]
Baseline = Annotated[
    str | None,
    typer.Option(parser=_name, metavar="RUN_OR_FILE", help="Exit 1 if items newly break."),
]
SaveBaseline = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Write this run's outcomes, to commit.")
]
Margin = Annotated[
    float | None, _share("Instead, exit 1 if worse than the baseline by more than this.")
]
Rerun = Annotated[
    int | None, typer.Option(min=0, metavar="N", help="Try newly broken items N more times.")
]
AllowChangedScoring = Annotated[
    bool, typer.Option("--allow-changed-scoring", help="Compare although the scoring differs.")
]
Junit = Annotated[Path | None, typer.Option(metavar="FILE", help="Write JUnit XML.")]
Summary = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Add a Markdown summary for a pull request.")
]


def given(**keys: float | None) -> dict[str, float]:
    return {key: value for key, value in keys.items() if value is not None}
