"""The ways in: files, a sample, a collected dataset or BBQ. And the way out, which is deletion."""

import shutil
import sys
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Annotated

import yaml
from fastapi import APIRouter, Form, Request, Response
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import FormData, UploadFile
from starlette.exceptions import HTTPException

from spanscore.analysis.dataset.collection import collected, write_collected
from spanscore.analysis.file_names import place_for
from spanscore.analysis.uploads import bbq, packs, receiving
from spanscore.analysis.uploads.removal import remove
from spanscore.analysis.uploads.samples import SAMPLES, upload_fdl, upload_sample
from spanscore.analysis.uploads.upload import Choices, Upload
from spanscore.errors import SpanscoreError
from spanscore.evals.packs import builtin_packs
from spanscore.evals.packs.finding import read_pack
from spanscore.llm.calls import MOCK
from spanscore.web.evaluate.desk import Desk, with_author
from spanscore.web.links import url
from spanscore.web.responses import redirect
from spanscore.web.settings.providers import destination

Text = Annotated[str, Form()]

_ENVELOPE_BYTES = 1 << 20  # for what a form puts around its files


@cache
def descriptions() -> dict[str, str]:
    """Of the built-in packs."""
    own = {name: yaml.safe_load(read_pack(name))["description"] for name in builtin_packs()}
    return own | {"fdl": "Whether an adviser serves its client, and discloses a conflict."}


def add_routes(pages: APIRouter, desk: Desk) -> None:
    bench, uploads = desk.bench, desk.uploads

    def has_judge() -> bool:
        judge = packs.default_judge(bench.overrides)
        return bool(judge and judge != MOCK and destination(judge).has_key)

    def home(pack: str = "", error: str = "", status: int = 400) -> Response:
        return bench.page(
            "evaluate/home.html",
            status if error else 200,
            pack=pack,
            error=error,
            uploads=sorted(uploads.shelf.all().values(), key=lambda u: u.created, reverse=True),
            samples={name: descriptions()[name] for name in SAMPLES},
            has_judge=has_judge(),
            datasets=collected(bench.store),
            categories=bbq.CATEGORIES,
            bbq_source=bbq.source(),
            limits=receiving,
        )

    def arrived(kept: list[Upload]) -> Response:
        return redirect(url("/evaluate", kept[0].id) if len(kept) == 1 else url("/evaluate"))

    def take(form: FormData) -> Response:
        pack = str(form.get("pack", ""))
        choices = Choices(how="pack", pack=pack) if pack else Choices()
        files = [f for f in form.getlist("files") if isinstance(f, UploadFile) and f.filename]
        if sum(file.size or 0 for file in files) > receiving.MAX_BYTES:
            return home(pack, receiving.TOO_MUCH, 413)
        try:
            with receiving.inbox(uploads) as folder:
                for file in files:
                    if Path(file.filename or "").suffix.lower() in (".yaml", ".yml"):
                        choices = replace(with_pack_file(desk, choices, file), how="file")
                        continue
                    with place_for(folder, file.filename or "").open("wb") as kept:
                        shutil.copyfileobj(file.file, kept)
                return arrived(receiving.keep(uploads, folder, with_author(Choices(), choices)))
        except SpanscoreError as error:
            return home(pack, str(error))

    @pages.get("")
    def start_page(pack: str = "") -> Response:
        return home(pack)

    # The limit is checked here, before a byte is read, so that the refusal is a page.
    @pages.post("", max_body_size=sys.maxsize)
    async def upload(request: Request) -> Response:
        length = request.headers.get("content-length", "")
        if not length.isdecimal():
            return await run_in_threadpool(home, "", "An upload has to state its size.", 411)
        if int(length) > receiving.MAX_BYTES + _ENVELOPE_BYTES:
            return await run_in_threadpool(home, "", receiving.TOO_MUCH, 413)
        try:
            async with request.form(max_files=receiving.MAX_FILES) as form:
                return await run_in_threadpool(take, form)
        except HTTPException as refusal:
            error = receiving.TOO_MUCH if "Too many" in refusal.detail else refusal.detail
            return await run_in_threadpool(home, "", error)

    @pages.post("/sample")
    def sample(pack: Text) -> Response:
        return desk.go_on(upload_sample(uploads, pack, "" if has_judge() else MOCK), "grade")

    @pages.post("/from-dataset")
    def from_dataset(name: Text) -> Response:
        with receiving.inbox(uploads) as folder:
            write_collected(bench.store, name, place_for(folder, f"{name}.jsonl"))
            return arrived(receiving.keep(uploads, folder, Choices()))

    @pages.post("/fdl")
    def duty_of_loyalty() -> Response:
        return arrived([upload_fdl(uploads)])

    @pages.post("/bbq")
    def download_bbq(category: Text) -> Response:
        try:
            with receiving.inbox(uploads) as folder:
                bbq.download(category, folder, receiving.MAX_BYTES)
                return arrived(receiving.keep(uploads, folder, Choices()))
        except SpanscoreError as error:
            return home("", str(error))

    @pages.post("/{upload_id}/delete")
    def delete(upload_id: str) -> Response:
        remove(uploads, upload_id, bench.background)
        return redirect(url("/evaluate"))


def with_pack_file(desk: Desk, choices: Choices, file: UploadFile) -> Choices:
    name, text = packs.read_pack_file(file.filename or "", file.file, desk.bench.overrides)
    return replace(choices, pack_file=name, pack_text=text)
