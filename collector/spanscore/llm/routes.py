"""Where a model's calls go. This is worked out without litellm, so that the cache can be, too."""

import os
import re
from dataclasses import dataclass, field

from spanscore.llm.calls import Model

LOCAL = "local"  # the provider of embedding models that run in this process
OLLAMA = "ollama"

_SPELLINGS = {"google": "gemini", "ollama_chat": OLLAMA}
_FAMILIES = {"claude": "anthropic", "gemini": "gemini"}
_CREDENTIALS = re.compile(r"(?<![^/])[^/]*@|[?#].*")


@dataclass(frozen=True)
class Route:
    provider: str  # empty where it is left to litellm to tell from the name
    name: str
    address: str | None = field(repr=False)  # None for the provider's own
    key: str | None = field(repr=False)  # None to take it from the environment

    @property
    def endpoint(self) -> str:
        """The address, without credentials."""
        return _CREDENTIALS.sub("", self.address or "").rstrip("/")

    @property
    def key_variable(self) -> str:
        if self.provider == "gemini" and os.environ.get("GOOGLE_API_KEY"):
            return "GOOGLE_API_KEY"
        return f"{self.provider.upper()}_API_KEY"


def route_of(model: Model) -> Route:
    provider, slash, name = model.name.strip().partition("/")
    if not slash:
        provider, name = _provider_of_bare(provider, model.api_base), provider
    provider = _SPELLINGS.get(provider, provider)
    address = None if provider == LOCAL else model.api_base or _address(provider)
    return Route(provider, name, address, model.api_key or None)


def _provider_of_bare(name: str, api_base: str | None) -> str:
    if api_base:
        return "openai"
    return _FAMILIES.get(name.partition("-")[0]) or ("openai" if _address("openai") else "")


def _address(provider: str) -> str | None:
    prefix = provider.upper()
    usual = "http://localhost:11434" if provider == OLLAMA else None
    return os.environ.get(f"{prefix}_BASE_URL") or os.environ.get(f"{prefix}_API_BASE") or usual
