"""Leases on host calls. They only say who is to run a call: its turn says whether it is still open."""

from collections.abc import Collection
from functools import cache
from typing import Any, Literal

import sqlalchemy as sa
from msgspec import Struct, structs
from sqlalchemy.dialects.postgresql import ARRAY

from models.codec import dumps
from models.domain.host_calls import HostCall, Offer, Terms, Want
from models.domain.scope import Scope
from models.domain.turns import Turn
from models.storage.database import Database
from models.storage.queries import NOW, Prepared, Query, number, rows_in, text, visible_rows
from models.storage.tables import host_calls, invocations

OFFERS_A_LOOK = 10  # for each want and name

Reach = Literal["agent", "tenant", "session"]  # each has an index of its own

_row = host_calls.c
_is_free = (_row.attempt < _row.max_attempts) & (
    _row.lease_expires_at.is_(None) | (_row.lease_expires_at <= sa.func.now())
)
_SECOND = sa.text("interval '1 s'")


class Claimed(Struct):
    calls: list[HostCall]
    turns: list[Turn]


def _reach(want: Want) -> Reach:
    return "session" if want.session_id else "agent" if want.tenant_key is None else "tenant"


def _as_rows(wants: Collection[Want]) -> str:
    return dumps([structs.asdict(want) | {"names": None, "name": name} for want in wants for name in want.names])


def _oldest(reach: Reach, condition: Any, limit: Any, *, locks: bool) -> sa.Select[Any]:
    """The oldest open calls for each of the rows in `wants`."""
    names = "name", "app_id", "agent_key", "tenant_key", "session_id", "invocation_id"
    wants = rows_in("wants", [sa.column(name, sa.Text) for name in names], "want")
    want = wants.c
    same: list[Any]
    if reach == "session":  # the rest is spelled so that no other index is of use
        same = [_row.session_id == want.session_id]
        same += [_row[name] == sa.func.coalesce(want[name], _row[name]) for name in names if name != "session_id"]
    else:
        same = [_row[name] == want[name] for name in names[: 4 if reach == "tenant" else 3]]
    found = sa.select(host_calls).where(*same, _row.is_open, condition).order_by(_row.id).limit(limit).correlate(wants)
    each = (found.with_for_update(skip_locked=True) if locks else found).lateral("each")
    return sa.select(each).join_from(wants, each, sa.true())


@cache
def _claim(reach: Reach) -> Prepared[Claimed]:
    is_ours = (_row.claim_key == text("key")) & (_row.lease_expires_at > sa.func.now())  # the reply was lost
    found = _oldest(reach, _is_free | is_ours, number("limit"), locks=True).subquery()
    first = sa.select(found.c.id).order_by(found.c.id).limit(number("limit")).cte("first").prefix_with("MATERIALIZED")
    leased = host_calls.update().where(_row.id == first.c.id)
    leased = leased.values(
        attempt=sa.case((is_ours, _row.attempt), else_=_row.attempt + 1),
        claim_key=text("key"),
        lease_seconds=number("seconds"),
        lease_expires_at=NOW + number("seconds") * _SECOND,
    )
    calls = leased.returning(host_calls).cte("calls")
    turns = sa.select(invocations.table_valued()).where(invocations.c.id.in_(sa.select(calls.c.invocation_id)))
    in_order = sa.select(calls.table_valued()).order_by(calls.c.id)
    both = (sa.func.array(rows.scalar_subquery()).label(name) for name, rows in (("calls", in_order), ("turns", turns)))
    return Prepared(sa.select(*both), Claimed)


@cache
def _offers(reach: Reach) -> Prepared[Offer]:
    return Prepared(_oldest(reach, _is_free, OFFERS_A_LOOK, locks=False).distinct(), Offer)


_is_lapsed = _row.is_open, _row.lease_expires_at <= sa.func.now()
_LAPSED = Prepared(sa.select(host_calls).where(*_is_lapsed).limit(number("limit")), HostCall)


def claim(db: Database, want: Want, terms: Terms) -> Claimed:
    lease = {"key": terms.idempotency_key, "seconds": terms.lease_seconds}
    return db.all(_claim(_reach(want)), wants=_as_rows([want]), limit=terms.limit, **lease)[0]


def on_offer(db: Database, wants: Collection[Want]) -> list[Offer]:
    """Some for each want that has any, in at most three statements."""
    by_reach = {reach: [want for want in wants if _reach(want) == reach] for reach in set(map(_reach, wants))}
    return [offer for reach, some in by_reach.items() for offer in db.all(_offers(reach), wants=_as_rows(some))]


def extend(db: Database, scope: Scope, call_id: str, attempt: int) -> HostCall | None:
    """None if that lease is not held."""
    is_held = _row.is_open, _row.attempt == attempt, _row.lease_expires_at > NOW
    renewed = host_calls.update().where(_in_scope(scope, call_id).whereclause, *is_held)
    renewed = renewed.values(lease_expires_at=NOW + _row.lease_seconds * _SECOND)
    return db.first(Query(renewed.returning(host_calls), HostCall))


def find(db: Database, scope: Scope, call_id: str) -> HostCall | None:
    return db.first(Query(_in_scope(scope, call_id), HostCall))


def _in_scope(scope: Scope, call_id: str) -> Any:
    return visible_rows(scope, host_calls).filter_by(id=call_id)


def lapsed(db: Database, limit: int) -> list[HostCall]:
    return db.all(_LAPSED, limit=limit)


def forget_lease(db: Database, call: HostCall) -> None:
    """Of one that has lapsed and been seen to, unless another has followed it."""
    db.execute(host_calls.update().filter_by(id=call.id, attempt=call.attempt).values(lease_expires_at=None))


def close(db: Database, ids: list[str]) -> None:
    db.execute(closing(sa.literal(ids, ARRAY(sa.Text))))


def closing(ids: Any) -> sa.Update:
    return host_calls.update().where(_row.id == sa.any_(ids)).values(is_open=sa.false())
