"""A long list, a page at a time."""

import math
from typing import Annotated, NamedTuple

from fastapi import Query

PAGE_SIZE = 50

PageNumber = Annotated[int, Query(ge=1, le=10**9)]


class Paging(NamedTuple):
    number: int
    total: int  # of the things listed

    @property
    def last(self) -> int:
        return max(1, math.ceil(self.total / PAGE_SIZE))

    @property
    def shown(self) -> range:
        return range(skipped(self.number), min(self.total, self.number * PAGE_SIZE))


def skipped(page: int) -> int:
    return (page - 1) * PAGE_SIZE
