"""A page is bounded in bytes as well as in rows, since one row may hold megabytes."""

from typing import Any, TypeVar

import sqlalchemy as sa

from models.storage.queries import Prepared, Query

T = TypeVar("T")

PAGE_BYTES = 1 << 20  # a page ends with the row that reaches this


def bounded(statement: sa.Select[Any], row: type[T], *, prepared: bool = False) -> Query[T | None]:
    """Each row past the page arrives as None."""
    row_or_none: Any = row | None
    query = (Prepared if prepared else Query)(statement, row_or_none)
    [text] = query.statement.offset(0).subquery().c  # OFFSET, so that each row is made once
    earlier_bytes = sa.func.sum(sa.func.octet_length(text)).over(rows=(None, -1))
    query.statement = sa.select(sa.case((earlier_bytes >= PAGE_BYTES, "null"), else_=text))
    return query
