"""The packs that were saved from a browser, for other pages to offer."""

from spanscore.evals.live.versions import saved_packs
from spanscore.web.workbench import Workbench


def pack_texts(bench: Workbench) -> dict[str, str]:
    """The newest YAML of each, by name."""
    return {name: versions[-1].text for name, versions in saved_packs(bench.store).all().items()}
