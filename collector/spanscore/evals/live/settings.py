"""Default models and keys that are set while a server runs. They take effect as its environment."""

import logging
import os
import re
from collections.abc import Mapping
from urllib.parse import urlsplit

from spanscore.errors import PackError, SpanscoreError
from spanscore.evals.packs.confinement import check_model
from spanscore.evals.packs.models import DEFAULT_VARIABLES
from spanscore.llm.environment import load_env
from spanscore.llm.known_providers import KNOWN
from spanscore.store.api import Changes, Store
from spanscore.store.saved import Shelf

log = logging.getLogger(__name__)

_LONGEST = 4096
_UNSPACED = re.compile(rf"[!-~]{{1,{_LONGEST}}}")


class Settings:
    """Default models are kept in the store. Keys and addresses are kept nowhere but in memory.

    Make changes inside `Catalogue.changing_environment`, for live scoring to follow them.
    """

    def __init__(self, store: Store, *, confined: bool) -> None:
        load_env()
        self._store, self._confined = store, confined
        self._shelf = Shelf(store, "default model", str)
        self._covered: dict[str, str | None] = {}  # what the environment had in a variable's place
        for variable, name in self._shelf.all().items():
            try:
                self.check_model(name)
                self._set(variable, name)
            except SpanscoreError as error:
                log.warning("The default model from Settings is ignored: %s", error)

    def is_set_here(self, variable: str) -> bool:
        return variable in self._covered

    def at_start(self, variable: str) -> str | None:
        return self._covered.get(variable, os.environ.get(variable))

    def check_model(self, name: str) -> None:
        if len(name) > _LONGEST or not name.isprintable():
            raise PackError("That is no model's name. Name one like openai/gpt-4o-mini.")
        if self._confined:
            check_model(name)

    def set_defaults(self, names: Mapping[str, str]) -> None:
        """By variable. One that is left empty goes back to the environment's."""
        chosen = {one: names.get(one, "").strip() or None for one in DEFAULT_VARIABLES}
        for name in filter(None, chosen.values()):
            self.check_model(name)
        self._store.save(Changes(saved=[self._shelf.row(*pair) for pair in chosen.items()]))
        for variable, value in chosen.items():
            self._set(variable, value)

    def set_key(self, provider: str, key: str | None) -> None:
        """None forgets it."""
        if provider not in KNOWN or not (variable := KNOWN[provider].key):
            raise SpanscoreError("That provider takes no key here. Choose one from the list.")
        if key is not None and not _UNSPACED.fullmatch(key := key.strip()):
            raise SpanscoreError("That is no key: it is empty, or has a space or an accent in it.")
        self._set(variable, key)

    def set_address(self, provider: str, address: str | None) -> None:
        """None forgets it."""
        if self._confined:
            raise SpanscoreError("An address needs a server started with --trust-browser-packs.")
        if provider not in KNOWN:
            raise SpanscoreError("There is no such provider. Choose one from the list.")
        if address is not None and not _is_url(address := address.strip()):
            raise SpanscoreError("Write the address like http://localhost:8080/v1.")
        self._set(address_variable(provider), address)

    def _set(self, variable: str, value: str | None) -> None:
        if value is not None:
            self._covered.setdefault(variable, os.environ.get(variable))
            os.environ[variable] = value
        elif variable in self._covered:
            if (before := self._covered.pop(variable)) is None:
                del os.environ[variable]
            else:
                os.environ[variable] = before


def address_variable(provider: str) -> str:
    return f"{provider.upper()}_BASE_URL"


def _is_url(address: str) -> bool:
    try:
        parts = urlsplit(address)
    except ValueError:
        return False
    return parts.scheme in ("http", "https") and bool(
        parts.hostname and _UNSPACED.fullmatch(address)
    )
