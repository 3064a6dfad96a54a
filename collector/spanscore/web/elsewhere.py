"""What a lake's collector answers when it is asked for what only the coordinator has."""

from urllib.parse import urlsplit

from fastapi import Request
from fastapi.responses import JSONResponse, Response

from spanscore.web.responses import wants_page
from spanscore.web.workbench import Workbench

MISDIRECTED = 421

_WHY = (
    "This server is one of the lake’s collectors. Packs, settings, uploads, alert rules and all "
    "that calls a model are kept by its coordinator."
)
_NONE = "No coordinator is running. Start one with: spanscore serve --coordinator"
_SAME = (
    "The coordinator has this same address. Give it a --public-url of its own, or have the load "
    "balancer send browsers to it."
)


def to_coordinator(bench: Workbench, request: Request) -> Response:
    access, coordinator = bench.options.access, bench.lookout.coordinator
    address, advice = None, _NONE
    if coordinator and coordinator.url == f"{access.public_origin}{access.prefix}":
        advice = _SAME
    elif coordinator:
        address = coordinator.url + _page_of(request, access.prefix)
        advice = f"That is at {coordinator.url}."
    if wants_page(request):
        return bench.page("elsewhere.html", MISDIRECTED, why=_WHY, address=address, advice=advice)
    return JSONResponse({"error": f"{_WHY} {advice}"}, MISDIRECTED)


def _page_of(request: Request, prefix: str) -> str:
    """The page that was asked for, or the one whose form was sent."""
    if request.method == "GET":
        path, query = request.scope["raw_path"].decode("latin-1"), request.url.query
    else:
        referrer = urlsplit(request.headers.get("referer", "").replace("[", "").replace("]", ""))
        path, query = referrer.path.removeprefix(prefix), referrer.query
    return f"/{path.lstrip('/')}?{query}".removesuffix("?")
