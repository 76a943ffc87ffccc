"""Sends callbacks and notifications: at least once, signed, and under the same key every time."""

from contextlib import closing, suppress
from functools import partial

import gevent
import msgspec
import structlog
from cryptography.fernet import InvalidToken

from models.access import signing_keys
from models.codec import deeper_than
from models.domain.blocks import ToolResult
from models.domain.deliveries import CallbackReply
from models.errors import Refusal, Unavailable
from models.rules import tool_calls, waiting
from models.storage import outbox
from models.storage.outbox import Attempt
from tasks.egress import EgressFailed, EgressRefused, Fetched
from tasks.fitness import Fitness, LeftToOthers
from tasks.runtime import Runtime
from tasks.telemetry import tracing
from tasks.worker.drain import Drain
from tasks.worker.slots import Holding, Slots

log = structlog.get_logger()

CALLBACK_TYPE = "application/vnd.nvoken.tool-callback+json; version=1"
NOTIFICATION_TYPE = "application/vnd.nvoken.invocation-webhook+json; version=1"
AT_ONCE, AT_ONCE_TO_A_URL = 4000, 500
MAX_ACKNOWLEDGEMENT_BYTES = 4096


class Undelivered(Exception):
    def __init__(self, reason: str, *, is_passing: bool = False) -> None:
        super().__init__(reason)
        self.is_passing = is_passing


class Deliveries:
    def __init__(self, runtime: Runtime, drain: Drain, fitness: Fitness) -> None:
        self._runtime, self._db, self._effects, self._drain = runtime, runtime.db, runtime.effects, drain
        self._fitness, self.slots = fitness, Slots(AT_ONCE, AT_ONCE_TO_A_URL)
        self._waiting: set[str] = set()

    def run(self, delivery_id: str, lane: str) -> None:
        if delivery_id in self._waiting:
            return
        # Whatever is left undone here comes due again. A Refusal means that the Session was erased.
        with suppress(Refusal, Unavailable), closing(Holding(self.slots, lane)) as slot:
            self._waiting.add(delivery_id)
            slot.take()
            self._waiting.remove(delivery_id)
            self._attempt(delivery_id)

    def _attempt(self, delivery_id: str) -> None:
        if self._drain.has_begun or not (attempt := outbox.claim(self._db, delivery_id)):
            return
        try:
            if attempt.tool_call_id:
                self._call_back(attempt, attempt.tool_call_id)
            else:
                self._post(attempt)
            outbox.remove(self._db, attempt)
        except LeftToOthers:
            outbox.give_back(self._db, attempt)
            if self._fitness.may_hand_on(attempt.id):
                self._effects.wake_delivery(attempt.id, attempt.url)
            return
        except Undelivered as error:
            if pause := self._record_failure(attempt, error):
                gevent.spawn_later(pause, self._effects.wake_delivery, attempt.id, attempt.url)
                return
        if attempt.sequence and (following := outbox.next_notification(self._db, attempt.invocation_id)):
            self._effects.wake_delivery(following.id, following.url)

    def _record_failure(self, attempt: Attempt, error: Undelivered) -> int | None:
        """Returns the seconds until the next try, if there is to be one."""
        pause = outbox.pause_before_retry(attempt) if error.is_passing else None
        log.warning("delivery failed", delivery_id=attempt.id, invocation_id=attempt.invocation_id, reason=str(error))
        if not pause and attempt.tool_call_id:
            failure = {"code": "callback_delivery_failed"} | ({} if error.is_passing else {"message": str(error)})
            self._answer(attempt, ToolResult(attempt.tool_call_id, failure, is_error=True))
        outbox.record_failure(self._db, attempt, str(error), pause)
        return pause

    def _call_back(self, attempt: Attempt, call_id: str) -> None:
        turn = self._runtime.store.load_turn(None, attempt.invocation_id).the_turn
        if call := turn.open_call(call_id):
            with tracing.tool_span(call.name, call.id, turn.progress.traceparent):
                fetched = self._post(attempt)
            reply = _callback_reply(fetched)
            self._answer(attempt, ToolResult(call_id, reply.content, reply.is_error))

    def _answer(self, attempt: Attempt, result: ToolResult) -> None:
        self._effects.on_turn(None, attempt.invocation_id, partial(waiting.called_back, result=result))

    def _post(self, attempt: Attempt) -> Fetched:
        body = attempt.body.encode()
        max_bytes = tool_calls.MAX_RESULT_BYTES if attempt.tool_call_id else MAX_ACKNOWLEDGEMENT_BYTES
        headers = self._headers(attempt, body)
        try:
            reply = self._runtime.egress.request(
                "POST", attempt.url, headers=headers, body=body, seconds=outbox.TIMEOUT_SECONDS, max_bytes=max_bytes
            )
        except (EgressRefused, EgressFailed) as error:
            raise Undelivered(str(error), is_passing=isinstance(error, EgressFailed)) from None
        if not 200 <= reply.status < 300:
            is_passing = reply.status in (408, 425, 429) or reply.status >= 500
            raise Undelivered(f"The server answered {reply.status}.", is_passing=is_passing)
        return reply

    def _headers(self, attempt: Attempt, body: bytes) -> dict[str, str]:
        key = signing_keys.current(self._db, attempt.app_id)
        assert key, "admission requires one, and none is ever removed"
        try:
            signed = signing_keys.signature_headers(key, attempt.id, int(attempt.started_at.timestamp()), body)
        except InvalidToken:
            if self._fitness.should_leave_a_secret():
                raise LeftToOthers from None
            raise Undelivered("TURNKEEP_SECRET_KEY cannot decrypt the App's signing key.", is_passing=True) from None
        return signed | {
            "Content-Type": CALLBACK_TYPE if attempt.tool_call_id else NOTIFICATION_TYPE,
            "Idempotency-Key": attempt.tool_call_id or attempt.id,
        }


def _callback_reply(fetched: Fetched) -> CallbackReply:
    with suppress(ValueError, RecursionError):
        reply = msgspec.json.decode(fetched.body.decode("utf-8-sig"), type=CallbackReply)
        if not fetched.is_cut and not deeper_than(reply.content, tool_calls.MAX_RESULT_DEPTH):
            return reply
    raise Undelivered("The reply must be JSON with a `content` member, within 256 KiB and 32 levels.")
