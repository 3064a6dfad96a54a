"""Answers other than a page: going on to another, a text, and a file to save."""

import mimetypes
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from fastapi import Request
from fastapi.responses import FileResponse, PlainTextResponse, RedirectResponse, Response
from starlette.background import BackgroundTask

from spanscore.analysis.file_names import safe_name

# A download is never shown as a page of this site, whatever it holds.
_HEADERS = {"Content-Security-Policy": "sandbox", "X-Content-Type-Options": "nosniff"}


def wants_page(request: Request) -> bool:
    return "text/html" in request.headers.get("accept", "")


def redirect(address: str) -> Response:
    """After a change, so that reloading the page does not make it again."""
    return RedirectResponse(address, 303)


def plain_text(text: str) -> Response:
    return PlainTextResponse(text, headers=_HEADERS)


def download(name: str, write: Callable[[Path], object]) -> Response:
    """`write` is given a path that ends in the name's suffix."""
    name = safe_name(name, "download")
    folder = TemporaryDirectory(prefix="spanscore-")  # which also goes if `write` raises
    path = Path(folder.name, f"file{Path(name).suffix}")
    write(path)
    kind = mimetypes.guess_type(name)[0] or "application/octet-stream"
    return FileResponse(path, 200, _HEADERS, kind, BackgroundTask(folder.cleanup), filename=name)
