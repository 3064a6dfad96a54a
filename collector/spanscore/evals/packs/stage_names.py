"""Where a pack names one of its own stages."""

from spanscore.evals.packs.document import Document, Place
from spanscore.evals.packs.schema import PackSpec
from spanscore.evals.wording import suggestion


def check_stage_name(document: Document, spec: PackSpec, place: Place, name: str) -> None:
    stages = [stage.name for stage in spec.pipeline]
    if name not in stages:
        document.problem(place, f"there is no stage {name!r}{suggestion(name, stages)}")
