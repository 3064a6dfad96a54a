"""Which role each route needs. One that is not listed here is for admins alone."""

from spanscore.tokens import Role
from spanscore.web.rendering import PLOTLY_PATH

_FOR_ANYONE = """
    GET /healthz    GET /static    GET /static/blocks.css
    GET /sign-in    POST /sign-in    POST /sign-out
"""
_READING = f"""
    GET /    GET /connect    GET /dashboards/{{name}}    GET /dashboards/{{name}}/download
    GET /alerts    GET /metrics    GET /openapi.json    GET {PLOTLY_PATH}
    GET /traces    GET /traces/{{trace_id}}    GET /traces/{{trace_id}}/{{step}}
    GET /traces/{{trace_id}}/span    GET /traces/{{trace_id}}/rows
    GET /traces/parts/entries    GET /traces/parts/text    GET /sessions
    GET /runs    GET /runs/{{name}}    GET /runs/{{name}}/items    GET /runs/{{name}}/item
    GET /compare    GET /campaigns/{{name}}    GET /history    GET /diagnose    GET /calibration
    GET /packs    GET /packs/{{name:path}}    GET /datasets    GET /datasets/download
"""
_LABELLING = """
    POST /api/labels    GET /review    GET /review/labels.csv    POST /review/import
    GET /review/new    POST /review/new    GET /review/queue    POST /review/more
    POST /review/start    GET /review/label    POST /review/label
    POST /datasets/add    POST /datasets/remove
"""
_EVALUATING = """
    GET /evaluate    POST /evaluate    POST /evaluate/sample    POST /evaluate/from-dataset
    POST /evaluate/fdl    POST /evaluate/bbq    GET /stage-form
    GET /evaluate/{upload_id}    POST /evaluate/{upload_id}    POST /evaluate/{upload_id}/delete
    GET /evaluate/{upload_id}/rows    POST /evaluate/{upload_id}/rows
    GET /evaluate/{upload_id}/start    POST /evaluate/{upload_id}/start
    GET /evaluate/{upload_id}/runs/{run_id}    GET /evaluate/{upload_id}/runs/{run_id}/verdicts
    POST /runs/{run_id}/cancel    POST /runs/{run_id}/resume
"""


def _routes(written: str) -> list[tuple[str, str]]:
    words = written.split()
    return list(zip(words[::2], words[1::2], strict=True))


RULES: dict[tuple[str, str], Role | None] = {
    **dict.fromkeys(_routes(_FOR_ANYONE)),
    **dict.fromkeys(_routes(_READING + _LABELLING + _EVALUATING), Role.MEMBER),
}


def role_needed(method: str, route: str) -> Role | None:
    return RULES.get(("GET" if method == "HEAD" else method, route), Role.ADMIN)
