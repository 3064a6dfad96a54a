"""A report from the user's own Jinja file."""

import traceback
from collections import Counter
from collections.abc import Iterator
from functools import partial

from jinja2 import StrictUndefined, TemplateSyntaxError, meta, nodes

from spanscore.analysis.reports.blocks import Report
from spanscore.analysis.reports.figures import written
from spanscore.analysis.reports.markdown import blocks_as_markdown, escaped
from spanscore.analysis.reports.page import blocks_as_html, printable, style_sheet
from spanscore.errors import PackError
from spanscore.evals.config_types import PackFile
from spanscore.evals.gates.verdict import Verdict
from spanscore.evals.run import Run
from spanscore.evals.sandbox import Sandbox, filled_in
from spanscore.evals.totals import Totals
from spanscore.evals.wording import suggestion

MOST_CHARACTERS = 100_000_000
MOST_SECONDS = 5

_VARIABLES = ("run", "items", "items_left_out", "report", "style")
_OTHER_FILES = (nodes.Include, nodes.Extends, nodes.Import, nodes.FromImport)


class ReportTemplate:
    """Raises PackError, with the file and the line, as soon as a mistake can be seen."""

    def __init__(self, file: PackFile, *, html: bool) -> None:
        self._name, self._html = file.name, html
        environment = Sandbox()
        printed = environment.finalize
        assert printed
        environment.finalize = lambda value: printable(printed(value))
        environment.autoescape, environment.undefined = html, StrictUndefined
        environment.keep_trailing_newline = True
        environment.filters.update(
            percent=partial(written, unit="rate"),
            dollars=partial(written, unit="usd"),
            markdown=lambda value: "" if value is None else escaped(str(value)),
        )
        try:
            tree, self._compiled = environment.compiled(file.text)
        except TemplateSyntaxError as error:
            raise PackError(f"{file.name}:{error.lineno}: {error.message}") from None
        if mistakes := [f"{file.name}:{line}: {told}" for line, told in _mistakes(tree)]:
            raise PackError("\n".join(dict.fromkeys(mistakes)))

    def render(self, report: Report) -> str:
        values = {
            "run": report.data,
            "items": report.appendix["results"],
            "items_left_out": report.appendix["results_left_out"],
            "report": (blocks_as_html if self._html else blocks_as_markdown)(report.blocks),
            "style": style_sheet(),
        }
        try:
            return filled_in(self._compiled, values, MOST_CHARACTERS, MOST_SECONDS)
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            places = [f":{frame.lineno}" for frame in frames if frame.filename == "<template>"]
            raise PackError(
                f"{self._name}{''.join(places[-1:])}: {error}. This report was not written, but "
                f"the run is stored: {report.data['run_id']}"
            ) from None


def _mistakes(tree: nodes.Template) -> Iterator[tuple[int, str]]:
    names = list(tree.find_all(nodes.Name))
    assigned = {name.name for name in names if name.ctx != "load"}
    unknown = meta.find_undeclared_variables(tree) - {*_VARIABLES, *assigned}
    for name in (name for name in names if name.name in unknown):
        yield name.lineno, f"unknown variable {name.name!r}{suggestion(name.name, _VARIABLES)}"
    keys = Run("", "", "", Totals.of(Counter()), {}, Verdict(None, [])).to_dict()
    for part in tree.find_all(nodes.Getattr):
        of_run = part.node == nodes.Name("run", "load") and "run" not in assigned
        if of_run and part.attr not in keys and not hasattr(dict, part.attr):
            yield part.lineno, f"run has no {part.attr!r}{suggestion(part.attr, keys)}"
    for other in tree.find_all(_OTHER_FILES):
        yield other.lineno, "a report's template cannot use other files"
