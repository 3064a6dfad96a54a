"""A pack's `matrix`: its axes, and the pack that each of its cells stands for."""

from spanscore.evals.packs.document import Document
from spanscore.evals.packs.source import Surroundings


def apply(
    document: Document, variant: tuple[tuple[str, str], ...], around: Surroundings
) -> dict[str, tuple[str, ...]]:
    """Make the document that of one cell. With no variant, check the axes and give their labels."""
    return {}
