"""What is wrong with a draft, each with the line and the part of the form that it is about."""

import re
from contextlib import suppress
from typing import NamedTuple

from spanscore.errors import PackError
from spanscore.evals.packs.rewriting import read_mapping

_AT_LINE = re.compile(r"<pack>:(\d+): (.*)", re.DOTALL)


class Problem(NamedTuple):
    message: str
    line: int | None = None
    part: str | int | None = None  # a key of the pack, or a stage's position


def problems_in(text: str, told: str) -> list[Problem]:
    starts: list[tuple[int, str | int]] = []
    with suppress(PackError):
        document = read_mapping(text)
        starts += [(document.line((key,)), key) for key in document.data]
        if isinstance(stages := document.data.get("pipeline"), list):
            starts += [(document.line(("pipeline", n)), n) for n in range(len(stages))]
    starts.sort(key=lambda start: start[0])

    def placed(said: str) -> Problem:
        if not (found := _AT_LINE.fullmatch(said)):
            return Problem(said)
        line = int(found[1])
        return Problem(found[2], line, next((p for at, p in reversed(starts) if at <= line), None))

    return [placed(said) for said in re.split(r"\n(?=<pack>:\d)", told) if said]
