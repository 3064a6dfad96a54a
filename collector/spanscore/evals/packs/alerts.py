"""A pack's alert rules, as written."""

from typing import TYPE_CHECKING

from spanscore.evals.packs.document import Document
from spanscore.evals.packs.section import Section, Text

if TYPE_CHECKING:
    from spanscore.evals.packs.schema import PackSpec


class Alert(Section):
    name: Text


def check_alerts(document: Document, spec: "PackSpec", *, confined: bool) -> None:
    pass
