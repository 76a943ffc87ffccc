"""Callbacks and notifications, written in the same commit as the step that calls for them."""

from collections.abc import Iterable

from msgspec import structs

from models.codec import Json, dumps
from models.domain.deliveries import (
    Callback,
    CallbackEnvelope,
    Delivery,
    Envelope,
    Notification,
    NotificationEnvelope,
    NotifiedInvocation,
)
from models.domain.tools import Toolbox
from models.domain.turns import Call, Turn, TurnEvent
from models.ids import new_id
from models.rules.change import TurnChange
from models.rules.effects import Deliver


def call_back(change: TurnChange, calls: Iterable[Call], tools: Toolbox) -> None:
    turn = change.turn
    for call in calls:
        if call.mode == "callback" and call.stage == "open" and (url := tools[call.name].callback_url):
            envelope = CallbackEnvelope(
                **_about(turn, new_id("cbdy")),
                tool_call_id=call.id,
                tool_name=call.name,
                tenant_key=turn.tenant_key or None,
            )
            _queue(change, url, Callback(envelope, call.input), tool_call_id=call.id)


def notify(change: TurnChange, event: TurnEvent) -> None:
    turn = change.turn
    if not turn.notify or event not in turn.notify.events:
        return
    turn.progress.notifications = sequence = turn.progress.notifications + 1
    envelope = NotificationEnvelope(
        **_about(turn, new_id("invn")), event=event, sequence=sequence, tenant_key=turn.tenant_key or None
    )
    invocation = NotifiedInvocation(
        status=turn.shown_status,
        stop_reason=turn.stop_reason,
        failure_code=turn.error.code if turn.error else None,
        waiting_tool_call_ids=[call.id for call in turn.host_calls],
        waiting_approval_ids=[call.id for call in turn.undecided_calls],
        waiting_descendants=turn.waiting_descendants,
    )
    _queue(change, turn.notify.url, Notification(envelope, invocation), sequence=sequence)


def _about(turn: Turn, delivery_id: str) -> Json:
    return structs.asdict(Envelope(1, delivery_id, turn.id, turn.session_id, turn.agent_key))


def _queue(
    change: TurnChange,
    url: str,
    body: Callback | Notification,
    tool_call_id: str | None = None,
    sequence: int | None = None,
) -> None:
    delivery = Delivery(
        id=body.nvoken.delivery_id,
        session_id=change.session.id,
        invocation_id=change.turn.id,
        app_id=change.turn.app_id,
        tool_call_id=tool_call_id,
        sequence=sequence,
        url=url,
        body=dumps(body),
        ready_at=change.now,
        due_at=change.whole.resend_at,
        created_at=change.now,
    )
    change.whole.rows.append(delivery)
    change.whole.effects.append(Deliver(delivery))
