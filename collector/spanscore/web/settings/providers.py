"""Who gets the data that is sent to a model."""

import os
from typing import NamedTuple

from spanscore.llm.calls import MOCK, Model
from spanscore.llm.known_providers import KNOWN
from spanscore.llm.routes import LOCAL, route_of


class Destination(NamedTuple):
    provider: str  # for people to read
    address: str | None  # without credentials; None for the provider's own
    has_key: bool  # or needs none
    is_here: bool = False  # so nothing is sent


def destination(model: str | Model) -> Destination:
    model = Model(model) if isinstance(model, str) else model
    route = route_of(model)
    if model.name == MOCK or route.provider == LOCAL:
        return Destination("this machine", None, has_key=True, is_here=True)
    # Left to litellm, a bare name is nearly always OpenAI's.
    provider = route.provider or "openai"
    known = KNOWN.get(provider)
    variable = route.key_variable if route.provider else "OPENAI_API_KEY"
    has_key = bool(route.key or os.environ.get(variable, "").strip())
    if provider == "openai" and route.address:
        return Destination("an OpenAI-compatible server", route.endpoint, has_key=True)
    needs_none = known is not None and known.key is None
    return Destination(
        known.title if known else provider, route.endpoint or None, has_key or needs_none
    )
