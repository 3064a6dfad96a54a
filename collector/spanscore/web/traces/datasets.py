"""Datasets that people collect from traces."""

from functools import partial
from typing import Annotated, Literal, get_args

from fastapi import APIRouter, Form, Query, Response

from spanscore.analysis.dataset import Dataset
from spanscore.analysis.dataset.collection import Collection, collected, write_collected
from spanscore.web.links import url
from spanscore.web.responses import download, redirect
from spanscore.web.workbench import Workbench

Format = Literal["xlsx", "csv", "jsonl", "parquet"]
Ids = Annotated[list[str], Form(default_factory=list, max_length=500)]
Name = Annotated[str, Form()]

_CASES_A_PAGE = 100


def router(bench: Workbench) -> APIRouter:
    pages, store = APIRouter(prefix="/datasets"), bench.store

    def show(collection: Collection, start: int = 0, added: Dataset | None = None) -> Response:
        cases = collection.cases()[::-1]
        if not cases and not added:
            advice = f"There is no dataset named “{collection.name}”. It may have been deleted."
            return bench.problem("Dataset not found", advice, 404)
        return bench.page(
            "traces/dataset.html",
            name=collection.name,
            total=len(cases),
            cases=cases[start : start + _CASES_A_PAGE],
            start=start,
            step=_CASES_A_PAGE,
            added=added,
            formats=get_args(Format),
        )

    @pages.get("")
    def datasets(name: str = "", start: Annotated[int, Query(ge=0)] = 0) -> Response:
        if name:
            return show(Collection(store, name), start)
        return bench.page("traces/datasets.html", datasets=collected(store))

    @pages.post("/add")
    def add(trace: Ids, name: Name = "", expect: Annotated[bool, Form()] = False) -> Response:
        """Not a redirect: the page says what was left out, and adding again changes nothing."""
        collection = Collection(store, name)
        return show(collection, added=collection.add(trace, expect=expect))

    @pages.post("/remove")
    def remove(name: Name, case: Ids) -> Response:
        collection = Collection(store, name)
        collection.remove(case)
        return redirect(url("/datasets", name=name if collection.name in collected(store) else ""))

    @pages.post("/delete")
    def delete(name: Name) -> Response:
        collection = Collection(store, name)
        collection.remove(case.id for case in collection.cases())
        return redirect(url("/datasets"))

    @pages.get("/download")
    def file(name: str, format: Format = "jsonl") -> Response:
        return download(f"{name}.{format}", partial(write_collected, store, name))

    return pages
