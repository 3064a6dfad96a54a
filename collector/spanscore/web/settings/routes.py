"""Default models, keys and a test call. No key is ever put in a page."""

import os
from collections.abc import Callable
from typing import Annotated, Any, NamedTuple

from fastapi import APIRouter, Form, Response

from spanscore.errors import SpanscoreError
from spanscore.evals.live.settings import address_variable
from spanscore.evals.packs.models import default_models
from spanscore.evals.runs.trial import try_model
from spanscore.llm.calls import Model
from spanscore.llm.known_providers import KNOWN
from spanscore.llm.routes import route_of
from spanscore.web.links import url
from spanscore.web.responses import redirect
from spanscore.web.settings.providers import destination
from spanscore.web.workbench import Workbench

Typed = Annotated[str, Form()]

_ROLES = {
    "JUDGE_MODEL": ("Judge", "Grades outputs, where a pack names no judge."),
    "MODEL": ("Writer", "Generates outputs and expected outputs."),
    "EMBEDDING_MODEL": ("Embeddings", "Compares texts by their meaning."),
}


class Provider(NamedTuple):
    name: str
    title: str
    takes_key: bool
    has_key: bool
    typed_key: bool
    address: str
    typed_address: bool


def router(bench: Workbench) -> APIRouter:
    pages = APIRouter()

    def change(part: str, make: Callable[[], None], **kept: Any) -> Response:
        try:
            with bench.packs.changing_environment():
                make()
        except SpanscoreError as error:
            return _page(bench, errors={part: str(error)}, **kept)
        return redirect(url("/settings", saved=part))

    @pages.get("/settings")
    def show(saved: str = "") -> Response:
        return _page(bench, saved=saved)

    @pages.post("/settings/models")
    def models(judge_model: Typed = "", model: Typed = "", embedding_model: Typed = "") -> Response:
        names = dict(zip(_ROLES, (judge_model, model, embedding_model), strict=True))
        return change("models", lambda: bench.settings.set_defaults(names), chosen=names)

    @pages.post("/settings/key")
    def key(provider: Typed, key: Typed = "", forget: Typed = "") -> Response:
        return change("keys", lambda: bench.settings.set_key(provider, None if forget else key))

    @pages.post("/settings/address")
    def address(provider: Typed, address: Typed = "", forget: Typed = "") -> Response:
        return change(
            "keys", lambda: bench.settings.set_address(provider, None if forget else address)
        )

    @pages.post("/settings/test")
    def test(model: Typed = "", embedding: Annotated[bool, Form()] = False) -> Response:
        asked = {"tested": model.strip(), "embedding": embedding}
        try:
            if not model.strip():
                raise SpanscoreError("Name a model to try, like openai/gpt-4o-mini.")
            bench.settings.check_model(model)
            reply = bench.background.call(try_model, model.strip(), embedding)
        except SpanscoreError as error:
            return _page(bench, errors={"test": str(error)}, **asked)
        return _page(bench, reply=reply, **asked)

    return pages


def _page(bench: Workbench, **outcome: Any) -> Response:
    settings, defaults = bench.settings, default_models()
    usual = {
        "errors": {},
        "saved": "",
        "chosen": {name: defaults[name] for name in _ROLES if settings.is_set_here(name)},
        "tested": bench.options.judge or defaults["JUDGE_MODEL"] or "",
        "embedding": False,
        "reply": None,
    }
    return bench.page(
        "settings/settings.html",
        roles=_ROLES,
        defaults=defaults,
        at_start=settings.at_start,
        destination=destination,
        forced_judge=bench.options.judge,
        providers=[_provider(bench, name) for name in KNOWN],
        takes_addresses=bench.options.trusts_browser_packs,
        **usual | outcome,
    )


def _provider(bench: Workbench, name: str) -> Provider:
    known, route = KNOWN[name], route_of(Model(f"{name}/any"))
    return Provider(
        name,
        known.title,
        known.key is not None,
        bool(os.environ.get(route.key_variable, "").strip()),
        bench.settings.is_set_here(known.key or ""),
        route.endpoint,
        bench.settings.is_set_here(address_variable(name)),
    )
