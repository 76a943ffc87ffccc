"""The parts of a commit that change how messages which are already stored look to the model."""

from typing import Any

import sqlalchemy as sa

from models.codec import Json
from models.rules.change import Change
from models.storage.queries import number, text
from models.storage.tables import Time, compactions, invocations, messages, summaries, transitions


def parameters(change: Change) -> Json:
    if replacement := change.replacement:
        return {
            "start": replacement.from_sequence,
            "by": replacement.by,
            "at_sequence": replacement.at_sequence,
            "after_revision": replacement.after_revision,
            "now": change.now,
        }
    if omission := change.omission:
        return {"start": omission.from_sequence, "spares_input": omission.spares_input}
    return {}


def current_from(session_id: Any, start: Any) -> tuple[Any, ...]:
    return messages.c.session_id == session_id, messages.c.sequence >= start, messages.c.replaced_at.is_(None)


def omitting(session_id: sa.ScalarSelect[str]) -> list[sa.CTE]:
    is_spared = sa.cast(sa.bindparam("spares_input"), sa.Boolean) & (messages.c.role == "user")
    omitted = messages.update().values(omitted=sa.true()).where(*current_from(session_id, number("start")), ~is_spared)
    return [omitted.cte("omitted"), *_outdated_summaries(session_id)]


def replacing(session_id: sa.ScalarSelect[str]) -> list[sa.CTE]:
    """The live turns among them are written with the rest of the commit."""
    current, now, turn = current_from(session_id, number("start")), sa.cast(sa.bindparam("now"), Time), invocations.c
    marked = messages.update().values(replaced_at=number("at_sequence")).where(*current)
    has_ended = turn.id.in_(sa.select(messages.c.invocation_id).where(*current)), turn.ended_at.is_not(None)
    replacing = invocations.update().values(replaced_by=text("by"), updated_at=now).where(*has_ended)
    replaced = replacing.returning(*turn["id", "session_id", "status", "first_sequence"]).cte("replaced").c
    change = {
        "session_id": replaced.session_id,
        "revision": number("after_revision") + sa.func.row_number().over(order_by=replaced.first_sequence),
        "invocation_id": replaced.id,
        "status": replaced.status,
        "through_sequence": number("at_sequence") - 1,
        "occurred_at": now,
        "replaced_by": text("by"),
    }
    reported = transitions.insert().from_select(list(change), sa.select(*change.values()))
    return [marked.cte("marked"), reported.cte("reported"), *_outdated_summaries(session_id)]


def _outdated_summaries(session_id: sa.ScalarSelect[str]) -> list[sa.CTE]:
    """One that holds work which must be forgotten goes with it."""
    return [
        table.delete()
        .where(table.c.session_id == session_id, table.c.through_sequence >= number("start"))
        .cte(f"outdated_{table.name}")
        for table in (compactions, summaries)
    ]
