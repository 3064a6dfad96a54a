"""Who is asking, for the pages that show or do less for a member."""

from contextvars import ContextVar
from typing import NamedTuple

from spanscore.errors import SpanscoreError
from spanscore.tokens import Role


class Visitor(NamedTuple):
    role: Role | None = None
    session: str | None = None  # the cookie, if that is what gave the role


class Forbidden(SpanscoreError):
    """The route is open to a member, but not what this request asks of it."""


visitor: ContextVar[Visitor] = ContextVar("visitor", default=Visitor())  # noqa: B039 (a tuple)


def is_admin() -> bool:
    return visitor.get().role is Role.ADMIN


def refuse_own_sql(mend: str) -> None:
    if not is_admin():
        raise Forbidden(f"Only an admin may write SQL. {mend}")
