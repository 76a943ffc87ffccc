"""Sends one callback or notification: at least once, signed, and under the same key every time."""

from contextlib import suppress
from functools import partial
from typing import Any

import gevent
import msgspec
import structlog
from cryptography.fernet import InvalidToken

from models import outbox, signing_keys, store, tool_calls, tool_results
from models.blocks import ToolResult
from models.codec import deeper_than
from models.errors import Refusal, Unavailable
from models.outbox import Attempt
from tasks import effects, egress, shutdown, tracing, wake_ups
from tasks.addresses import EgressRefused
from tasks.celery_app import celery_app
from tasks.slots import Slots

log = structlog.get_logger()

CALLBACK_TYPE = "application/vnd.nvoken.tool-callback+json; version=1"
NOTIFICATION_TYPE = "application/vnd.nvoken.invocation-webhook+json; version=1"

_slots = Slots(total=4000, per_lane=500)
shutdown.on_drain.append(_slots.open_up)


class Undelivered(Exception):
    def __init__(self, reason: str, *, is_passing: bool = False) -> None:
        super().__init__(reason)
        self.is_passing = is_passing


class CallbackReply(msgspec.Struct):
    content: Any
    is_error: bool = False


@celery_app.task(name=wake_ups.DELIVER)
def deliver(delivery_id: str, lane: str) -> None:
    # Whatever is left undone here comes due again. A Refusal means that the Session was erased.
    with suppress(Refusal, Unavailable):
        _slots.run(lane, delivery_id, partial(_attempt, delivery_id))


def _attempt(delivery_id: str) -> None:
    if shutdown.draining.is_set() or not (attempt := outbox.claim(delivery_id)):
        return
    try:
        if attempt.tool_call_id:
            _call_back(attempt, attempt.tool_call_id)
        else:
            _post(attempt)
        outbox.remove(attempt)
    except Undelivered as error:
        pause = outbox.pause_before_retry(attempt) if error.is_passing else None
        log.warning("delivery failed", delivery_id=attempt.id, invocation_id=attempt.invocation_id, reason=str(error))
        if not pause and attempt.tool_call_id:
            failure = {"code": "callback_delivery_failed"} | ({} if error.is_passing else {"message": str(error)})
            _answer(attempt, ToolResult(attempt.tool_call_id, failure, is_error=True))
        outbox.record_failure(attempt, str(error), pause)
        if pause:
            gevent.spawn_later(pause, effects.wake_delivery, attempt.id, attempt.url)
            return
    if attempt.sequence and (following := outbox.next_notification(attempt.invocation_id)):
        effects.wake_delivery(following.id, following.url)


def _call_back(attempt: Attempt, call_id: str) -> None:
    turn = store.load_turn(None, attempt.invocation_id).turn
    if not turn or not (call := tool_calls.find_open(turn, call_id)):
        return
    with tracing.tool_span(call.name, call.id, turn.progress.traceparent):
        reply = _post(attempt)
    try:
        parsed = msgspec.json.decode(reply.body.decode("utf-8-sig"), type=CallbackReply)
    except (ValueError, RecursionError):
        parsed = None
    if reply.is_cut or not parsed or deeper_than(parsed.content, tool_calls.MAX_RESULT_DEPTH):
        raise Undelivered("The reply must be JSON with a `content` member, within 256 KiB and 32 levels.")
    _answer(attempt, ToolResult(call_id, parsed.content, is_error=parsed.is_error))


def _answer(attempt: Attempt, result: ToolResult) -> None:
    load = partial(store.load_turn, None, attempt.invocation_id)
    effects.transact(load, partial(tool_results.called_back, result=result))


def _post(attempt: Attempt) -> egress.Reply:
    body, key = attempt.body.encode(), signing_keys.current(attempt.app_id)
    assert key, "admission requires one, and none is ever removed"
    try:
        headers = signing_keys.signature_headers(key, attempt.id, int(attempt.started_at.timestamp()), body)
    except InvalidToken:
        raise Undelivered("TURNKEEP_SECRET_KEY cannot decrypt the App's signing key.", is_passing=True) from None
    headers |= {
        "Content-Type": CALLBACK_TYPE if attempt.tool_call_id else NOTIFICATION_TYPE,
        "Idempotency-Key": attempt.tool_call_id or attempt.id,
    }
    most = tool_calls.MAX_RESULT_BYTES if attempt.tool_call_id else 4096
    try:
        reply = egress.request(
            "POST", attempt.url, headers=headers, body=body, seconds=outbox.TIMEOUT_SECONDS, max_bytes=most
        )
    except (EgressRefused, egress.EgressFailed) as error:
        raise Undelivered(str(error), is_passing=isinstance(error, egress.EgressFailed)) from None
    if not 200 <= reply.status < 300:
        is_passing = reply.status in (408, 425, 429) or reply.status >= 500
        raise Undelivered(f"The server answered {reply.status}.", is_passing=is_passing)
    return reply
