"""The addresses of the pages. Every link is made here."""

from urllib.parse import quote, urlencode

from spanscore.analysis.reports.blocks import Link

_prefix = ""


class _Address(str):
    """It has the prefix already, so that `url` can be given what it made."""

    __slots__ = ()


def serve_under(prefix: str) -> None:
    """For the whole process, since its own threads make links too, outside any request."""
    global _prefix
    _prefix = prefix


def url(path: str, /, *parts: str, **query: object) -> str:
    """`url("/traces", id, span=None)`. Parts are quoted, and empty values left out."""
    given = {name: value for name, value in query.items() if value not in (None, "", [], ())}
    prefix = "" if isinstance(path, _Address) else _prefix
    path = prefix + ("/".join([path.rstrip("/"), *(quote(p, safe="") for p in parts)]) or "/")
    return f"{path}?{urlencode(given, doseq=True)}" if given else _Address(path)


def url_of(link: Link) -> str:
    """Where a report's link leads."""
    if link.kind == "trace":
        return url("/traces", link.id, span=link.part)
    if link.kind == "items":
        return url("/runs", link.id, "items", outcome=link.outcome, stage=link.part)
    if link.kind == "campaign":
        return url("/campaigns", link.id)
    return url("/runs", link.id, "item", id=link.part) if link.part else url("/runs", link.id)
