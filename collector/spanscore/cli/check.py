from typing import TYPE_CHECKING, Annotated

import typer

from spanscore.cli.options import DEFAULT_DB, Db, load_packs
from spanscore.cli.terminal import counted, one_line, warn
from spanscore.errors import PackError, SpanscoreError

if TYPE_CHECKING:
    from spanscore.evals.packs import Pack


def check(
    packs: Annotated[list[str], typer.Argument(help="Paths or built-in names.")],
    db: Db = DEFAULT_DB,
) -> None:
    """Validate packs, and list all their problems."""
    problems = []
    for source, pack in zip(packs, load_packs(packs), strict=True):
        try:
            _check_template(pack)
            cells = f", {counted(_check_matrix(source, pack), 'cell')}" if pack.matrix else ""
        except SpanscoreError as error:
            problems.append(str(error))
            continue
        stages = counted(len(pack.stages), "stage")
        print(one_line(f"{source}: ok ({pack.name} {pack.version}, {stages}{cells})"))
    if problems:
        raise PackError("\n".join(problems))


def _check_template(pack: "Pack") -> None:
    if pack.reporting and pack.reporting.template:
        from spanscore.analysis.reports.run.pack_report import PackReport

        PackReport(pack.reporting)


def _check_matrix(source: str, pack: "Pack") -> int:
    """Returns how many cells it has."""
    from spanscore.evals.campaigns.plan import check_cells, new_warnings
    from spanscore.evals.runs.job import Job

    cells = check_cells(Job(pack=source), pack)
    for warning in new_warnings(pack, cells):
        warn(warning)
    return len(cells)
