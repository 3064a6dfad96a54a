from pathlib import Path
from typing import Annotated

import typer

from spanscore.errors import SpanscoreError


def init(
    pack: Annotated[str | None, typer.Argument(help="A built-in pack's name.")] = None,
    file: Annotated[
        Path | None, typer.Argument(help="Where to write. [default: PACK.yaml]")
    ] = None,
) -> None:
    """Write a copy of a built-in pack, to edit."""
    from spanscore.evals.packs.finding import builtin_packs, read_pack
    from spanscore.evals.wording import suggestion

    if pack is None:
        raise SpanscoreError(f"Name the pack to copy: {', '.join(builtin_packs())}.")
    if pack not in builtin_packs():
        raise SpanscoreError(
            f"There is no built-in pack {pack!r}{suggestion(pack, builtin_packs())}"
        )
    file = file or Path(f"{pack}.yaml")
    try:
        with file.open("x", encoding="utf-8") as copy:
            copy.write(read_pack(pack))
    except OSError as error:
        raise SpanscoreError(
            f"{file}: cannot be written: {error.strerror}. Name another."
        ) from None
    print(f"Wrote {file}. Edit it, then: spanscore run {file} DATA")
