"""Where dashboards come from: built in, a folder of the user's, or saved from the console."""

import secrets
import threading
from functools import cache, lru_cache
from importlib.resources import files
from pathlib import Path

from pydantic import BaseModel

from spanscore.errors import SpanscoreError
from spanscore.evals.digests import digest
from spanscore.evals.packs.document import MAX_BYTES
from spanscore.evals.wording import storable
from spanscore.store.api import Store
from spanscore.store.saved import Shelf
from spanscore.web.dashboards.spec import MAX_PANELS, Dashboard, Panel, Placed, parse
from spanscore.web.links import url

BUILT_IN = ("overview", "quality", "tools", "cost", "collector")

_parse = lru_cache(256)(parse)
_changing = threading.Lock()


class Saved(BaseModel):
    title: str
    panels: list[Panel]


class Catalogue:
    def __init__(self, store: Store, folder: Path | None) -> None:
        self._folder = folder
        self.saved = Shelf(store, "dashboard", Saved)

    def all(self) -> dict[str, Dashboard]:
        """By name. Files are read afresh, and one named like a built-in one takes its place."""
        saved = sorted(self.saved.all().items(), key=lambda entry: entry[1].title)
        return {
            **{name: built_in(name) for name in BUILT_IN},
            **(_in_folder(self._folder) if self._folder else {}),
            **{name: Dashboard(one.title, list(map(Placed, one.panels))) for name, one in saved},
        }

    def add(self, title: str, panel: Panel) -> str:
        """Put a panel on the saved dashboard of this title, or on a new one. Gives its name."""
        with _changing:
            same = (e for e in self.saved.all().items() if e[1].title.lower() == title.lower())
            name, saved = next(
                same, (f"saved-{secrets.token_hex(4)}", Saved(title=title, panels=[]))
            )
            if len(saved.panels) >= MAX_PANELS:
                raise SpanscoreError(f"A dashboard holds {MAX_PANELS} panels. Name another one.")
            if panel not in saved.panels:
                saved.panels.append(panel)
            self.saved.put(name, saved)
        return name

    def remove(self, name: str, key: str) -> bool:
        """Take a panel off a saved dashboard, which goes with its last. True if it is left."""
        with _changing:
            saved = self.saved.get(name)
            kept = [one for one in saved.panels if key_of(one) != key] if saved else []
            if saved and kept:
                self.saved.put(name, Saved(title=saved.title, panels=kept))
            else:
                self.saved.delete(name)
        return bool(kept)


def address_of(name: str, **query: object) -> str:
    return url("/", **query) if name == "overview" else url("/dashboards", name, **query)


def key_of(panel: Panel) -> str:
    """Unlike a position, it still means the same panel on a page that is out of date."""
    return digest(panel.model_dump_json())


@cache
def built_in(name: str) -> Dashboard:
    file = files("spanscore_data") / "dashboards" / f"{name}.yaml"
    return parse(file.read_text("utf-8"), file.name, name)


def _in_folder(folder: Path) -> dict[str, Dashboard]:
    try:
        paths = sorted(folder.iterdir())
    except OSError as error:
        return {
            "folder": Dashboard(folder.name, problem=f"Cannot read {folder}: {error.strerror}.")
        }
    found: dict[str, Dashboard] = {}
    for path in paths:
        if path.suffix.lower() in (".yaml", ".yml") and path.is_file() and path.name[0] != ".":
            name = storable(path.name if path.stem in found else path.stem)
            found[name] = _in_file(path, name)
    return found


def _in_file(path: Path, name: str) -> Dashboard:
    file = storable(str(path))
    try:
        with path.open(encoding="utf-8-sig") as opened:
            return _parse(opened.read(MAX_BYTES + 1), file, name)
    except OSError as error:
        return Dashboard(name, problem=f"Cannot read {file}: {error.strerror}.")
    except UnicodeDecodeError:
        return Dashboard(name, problem=f"{file} is not UTF-8 text. Save it as UTF-8.")
