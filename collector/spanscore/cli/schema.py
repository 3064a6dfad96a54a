import json
from typing import Annotated, Literal

import typer


def schema(
    name: Annotated[
        Literal["pack", "rubric", "baseline", "manifest"], typer.Argument(case_sensitive=False)
    ],
) -> None:
    """Print the JSON Schema of a pack, a rubric, a baseline or a manifest."""
    from spanscore.analysis.schemas import json_schema

    print(json.dumps(json_schema(name), indent=1))
