"""What can be wrong with a pack's `gate` before anything is scored."""

from spanscore.evals.packs.document import Document
from spanscore.evals.packs.schema import PackSpec
from spanscore.evals.packs.stage_names import check_stage_name


def check_gate(document: Document, spec: PackSpec) -> None:
    for name in spec.gate.stages:
        check_stage_name(document, spec, ("gate", "stages", name), name)
