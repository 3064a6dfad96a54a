"""The list of packs, and a pack's own page."""

from datetime import UTC, datetime, timedelta
from typing import Annotated, Any

from fastapi import APIRouter, Form, Response

from spanscore.errors import PackError, SpanscoreError
from spanscore.evals.ledger import DEFAULT_CAPS
from spanscore.evals.live.entries import Entry
from spanscore.evals.live.lanes import live_run_id
from spanscore.evals.packs import Pack
from spanscore.evals.packs.rewriting import read_mapping
from spanscore.web.links import url
from spanscore.web.packs import editor
from spanscore.web.responses import download, redirect
from spanscore.web.settings.providers import Destination, destination
from spanscore.web.workbench import Workbench

Name = Annotated[str, Form()]


def router(bench: Workbench) -> APIRouter:
    pages = APIRouter()
    pages.include_router(editor.router(bench))

    @pages.get("/packs")
    def all_packs() -> Response:
        return _list(bench)

    @pages.get("/packs/{name:path}")
    def one_pack(name: str, version: str = "", save: bool = False) -> Response:
        entry = bench.packs.entries().get(name)
        shown = next((v for v in entry.versions if v.version == version), None) if entry else None
        if not entry or (version and not shown):
            return bench.problem("Not found", "There is no such pack, or no such version.", 404)
        if save:
            text = shown.text if shown else entry.text
            return download(f"{name}.yaml", lambda path: path.write_text(text, encoding="utf-8"))
        return bench.page("packs/pack.html", entry=entry, shown=shown, **_about(bench, entry))

    @pages.post("/packs/switch")
    def switch(name: Name, on: Annotated[bool, Form()], stay: Name = "") -> Response:
        try:
            bench.packs.switch(name, on=on)
        except PackError as error:
            return _list(bench, refusal=f"{name} cannot be switched on. {error}")
        return redirect(url("/packs", name) if stay else url("/packs"))

    @pages.post("/packs/restore")
    def restore(name: Name, version: Name) -> Response:
        bench.packs.restore(name, version)
        return redirect(url("/packs", name))

    @pages.post("/packs/delete")
    def delete(name: Name) -> Response:
        bench.packs.delete(name)
        return redirect(url("/packs"))

    @pages.post("/packs/score")
    def score_history(name: Name, days: Annotated[int, Form(ge=0, le=36_500)] = 0) -> Response:
        since = datetime.now(UTC) - timedelta(days) if days else None
        return redirect(url("/runs", bench.background.start(bench.packs.history_job(name, since))))

    return pages


def _list(bench: Workbench, refusal: str | None = None) -> Response:
    entries = sorted(bench.packs.entries().values(), key=lambda entry: entry.name.casefold())
    rows = [{"entry": entry, **_summary(entry), "judges": _judges(entry.live)} for entry in entries]
    return bench.page("packs/list.html", rows=rows, refusal=refusal)


def _summary(entry: Entry) -> dict[str, Any]:
    """From its text alone, since loading a pack may be slow, and may run its Python."""
    document = read_mapping(entry.text)
    return {
        "description": document.spelling.get(("description",)),
        "version": document.spelling.get(("version",), "1.0"),
        "for_files": not entry.on and bool(document.data.keys() & {"ingestion", "generation"}),
    }


def _about(bench: Workbench, entry: Entry) -> dict[str, Any]:
    pack, problem = entry.live, entry.problem
    try:
        pack = pack or bench.packs.load(entry.name)
    except SpanscoreError as error:
        problem = problem or str(error)
    return {
        **_summary(entry),
        "pack": pack,
        "problem": problem,
        "lack": next(filter(None, (one.lacks_model for one in pack.stages)), None)
        if pack
        else None,
        "judges": _judges(pack),
        "live_run": entry.live and live_run_id(entry.live),
        "cap": DEFAULT_CAPS.usd,
    }


def _judges(pack: Pack | None) -> dict[str, Destination]:
    stages = pack.stages if pack else ()
    return {model.name: destination(model) for stage in stages for model in stage.models}
