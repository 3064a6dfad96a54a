"""What can be wrong with a pack's `gate` before anything is scored."""

from spanscore.evals.packs.document import Document
from spanscore.evals.packs.schema import PackSpec
from spanscore.evals.wording import suggestion


def check_gate(document: Document, spec: PackSpec) -> None:
    stages = [stage.name for stage in spec.pipeline]
    for name in spec.gate.stages:
        if name not in stages:
            problem = f"there is no stage {name!r}{suggestion(name, stages)}"
            document.problem(("gate", "stages", name), problem)
