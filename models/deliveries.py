"""Callbacks and notifications, written in the same commit as the step that calls for them."""

from typing import Any

from models import clocks, tool_calls
from models.change import Change
from models.codec import Json, dumps
from models.ids import new_id
from models.records import Delivery
from models.tools import Toolbox

EVENTS = ("invocation.settled", "invocation.waiting")


def call_back(change: Change, tools: Toolbox) -> None:
    turn = change.turn
    for call in turn.progress.calls:
        if url := tools[call.name].callback_url:
            about = {"tool_call_id": call.id, "tool_name": call.name}
            about |= {"tenant_key": turn.tenant_key} if turn.tenant_key else {}
            _queue(change, new_id("cbdy"), url, about, {"input": call.input}, tool_call_id=call.id)


def notify(change: Change, event: str) -> None:
    turn = change.turn
    if not turn.notify or event not in turn.notify["events"]:
        return
    turn.progress.notifications = sequence = turn.progress.notifications + 1
    facts = {
        "status": turn.status,
        "stop_reason": turn.stop_reason,
        "failure_code": turn.error and turn.error.code,
        "waiting_tool_call_ids": [call.id for call in tool_calls.for_host(turn)],
    }
    about = {"event": event, "sequence": sequence, "tenant_key": turn.tenant_key or None}
    invocation = {name: fact for name, fact in facts.items() if fact}
    _queue(change, new_id("invn"), turn.notify["url"], about, {"invocation": invocation}, sequence=sequence)


def _queue(change: Change, delivery_id: str, url: str, about: Json, payload: Json, **columns: Any) -> None:
    turn, now = change.turn, change.now
    ids = {"invocation_id": turn.id, "session_id": turn.session_id}
    envelope = {"schema_version": 1, "delivery_id": delivery_id, **ids, "agent_key": turn.agent_key, **about}
    columns |= ids | {"ready_at": now, "due_at": clocks.resend_time(now), "created_at": now}
    body = dumps({"nvoken": envelope, **payload})
    change.rows.append(Delivery(id=delivery_id, app_id=turn.app_id, url=url, body=body, **columns))
