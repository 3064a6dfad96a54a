"""Templates and static files, served under a strict content security policy."""

import re
from functools import cache
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

from fastapi import FastAPI
from fastapi.responses import FileResponse, HTMLResponse
from fastapi.staticfiles import StaticFiles
from jinja2 import Environment, PackageLoader, StrictUndefined

from spanscore.analysis.alerts import notices
from spanscore.analysis.reports.figures import between, written
from spanscore.analysis.reports.run.item_details import item_blocks
from spanscore.analysis.reports.run.totals import corrected_in_words
from spanscore.analysis.reports.text import one_line
from spanscore.evals.wording import counted
from spanscore.web import blocks, formats
from spanscore.web.access.visitor import is_admin, visitor
from spanscore.web.links import url

_SECTIONS = {
    "Dashboards": "/",
    "Alerts": "/alerts",
    "Traces": "/traces",
    "SQL": "/sql",
    "Evaluate": "/evaluate",
    "Runs": "/runs",
    "Review": "/review",
    "Packs": "/packs",
    "Settings": "/settings",
}
_FOR_ADMINS = ("SQL", "Settings")
_POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    # The hash is that of nothing. Plotly adds an empty style element and fills it by script.
    "style-src 'self' 'sha256-47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU='",
    "img-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'self'",
    "frame-ancestors 'none'",
)
_HEADERS = {
    "Content-Security-Policy": "; ".join(_POLICY),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",
}

# Importing plotly is slow, and only its JavaScript is wanted.
_PLOTLY = distribution("plotly")
_PLOTLY_FILE = Path(str(_PLOTLY.locate_file("plotly/package_data/plotly.min.js")))
PLOTLY_PATH = f"/vendor/plotly-{_PLOTLY.version}.min.js"


@cache
def _plotly_style_ids() -> list[str]:
    """Plotly adds inline styles for its maps, against the policy, unless a page has these ids."""
    return re.findall(r'getElementById\("([0-9a-f]{64})"\)', _PLOTLY_FILE.read_text("utf-8"))


def _sections() -> dict[str, str]:
    return {name: to for name, to in _SECTIONS.items() if is_admin() or name not in _FOR_ADMINS}


_templates = Environment(
    loader=PackageLoader("spanscore.web"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters.update(
    show=formats.show, percent=formats.percent, counted=counted, text=formats.text
)
_templates.filters.update(
    blocks=blocks.as_html,
    item_blocks=item_blocks,
    one_line=one_line,
    written=written,
    between=between,
    alert_title=notices.title,
    corrected=corrected_in_words,
)
_templates.globals.update(
    plotly_path=PLOTLY_PATH,
    plotly_style_ids=_plotly_style_ids,
    unknown=formats.UNKNOWN,
    url=url,
    sections=_sections,
    is_admin=is_admin,
    visitor=visitor.get,
)


def render(template: str, status: int = 200, /, **context: Any) -> HTMLResponse:
    return HTMLResponse(_templates.get_template(template).render(context), status, _HEADERS)


def add_static_files(app: FastAPI) -> None:
    app.mount("/static", StaticFiles(directory=Path(__file__).parent / "static"))

    @app.get(PLOTLY_PATH, include_in_schema=False)
    def plotly() -> FileResponse:
        return FileResponse(_PLOTLY_FILE, headers={"Cache-Control": "max-age=31536000, immutable"})
