"""One execution segment: from claiming a queued turn until it ends, parks or is handed on."""

from contextlib import AbstractContextManager, suppress
from functools import partial

import gevent
import structlog
from cryptography.fernet import InvalidToken

from models import catalog
from models.access.credentials import key_of
from models.domain.spec import Spec
from models.domain.turns import Failure, Turn
from models.errors import Refusal, Unavailable
from models.rules import decide, leases, lifecycle
from tasks.providers.account import Account
from tasks.telemetry import tracing
from tasks.turn import attachments, compaction
from tasks.turn.checkpoints import Checkpoints
from tasks.turn.context import MAX_HISTORY_BYTES, Context
from tasks.turn.kit import Kit
from tasks.turn.metering import OverCap
from tasks.turn.model_call import ModelCaller, TooLong
from tasks.turn.tools import TurnTools
from tasks.worker.heartbeat import Stopped
from tasks.worker.shares import Share

log = structlog.get_logger()

FEW_MESSAGES = 4
LAST_RECORDS_SECONDS = 60
NO_KEY = Failure("credential_unavailable", "The provider key that this turn is bound to is no longer available.")
TOO_LARGE = Failure("context_window_exceeded", "The conversation is larger than any provider takes.")
BROKEN = Failure("internal", "The turn could not be run. The worker's log has the cause.")


def run_segment(kit: Kit, run: Checkpoints, share: Share) -> None:
    spec = kit.runtime.store.spec(run.turn)
    structlog.contextvars.bind_contextvars(invocation_id=run.turn.id, session_id=run.turn.session_id)
    run.write(partial(leases.claim, token=run.lease.token, spec=spec))
    run.lease.is_claimed = True
    if run.is_ours:
        with _span(run.turn), kit.contexts.borrowed(run.session, lambda: run.turn.is_live) as context:
            Segment(kit, run, share, spec, context).run()


def _span(turn: Turn) -> AbstractContextManager[object]:
    attributes = {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.agent.name": turn.agent_key,
        "gen_ai.conversation.id": turn.session_id,
        "turnkeep.invocation.id": turn.id,
    }
    return tracing.span(f"invoke_agent {turn.agent_key}", attributes, parent=turn.progress.traceparent)


class Segment:
    def __init__(self, kit: Kit, run: Checkpoints, share: Share, spec: Spec, context: Context) -> None:
        self._kit, self._run, self._share, self._spec, self._context = kit, run, share, spec, context
        self._tools, self._model = TurnTools(kit, run, spec), ModelCaller(kit, run, share, spec, context)
        self._cannot_summarize: set[int] = set()  # the routes on which a summary has failed

    def run(self) -> None:
        try:
            while self._run.is_ours:
                self._guarded_step()
        finally:
            self._kit.audiences.end(self._run.session.id)
            self._run.store_tries(patience=LAST_RECORDS_SECONDS)
            self._tools.close()
        self._context.extend(self._run.new_messages, self._run.turn.id)

    def _guarded_step(self) -> None:
        run = self._run
        try:
            self._step()
        except Stopped:
            run.reload()  # the turn is still ours if it was told to hang up, or the drain's time is over
            self._release()
        except OverCap as cap:
            if cap.is_unpriced:
                run.fail(decide.UNPRICED)
            else:
                run.write(partial(lifecycle.finish, reason="max_estimated_cost", spec=self._spec))
        except gevent.Timeout:
            run.write(lifecycle.fail_if_overdue)
        except Unavailable:
            run.reload()
        except Refusal:
            raise
        except Exception:
            log.exception("the turn broke")
            run.fail(BROKEN)

    def _step(self) -> None:
        self._run.wait_until_writable()
        if self._share.has_lent_slot:
            with self._run.until_deadline():
                self._share.take_slot_back()
        turn, account = self._run.turn, self._account()
        if not account and turn.can_fall_back:
            self._model.fall_back()
        elif not account:
            self._run.fail(NO_KEY)
        elif not self._tools.is_discovered:
            self._tools.discover()
        elif turn.worker_calls:
            self._tools.run_open_calls()
        elif self._kit.drain.has_begun or turn.progress.interrupted:
            self._release()
        else:
            self._call_model(account)

    def _account(self) -> Account | None:
        route = self._run.turn.route
        with suppress(InvalidToken):
            if route.provider in catalog.installed() and (key := key_of(self._kit.runtime.db, self._run.turn, route)):
                return Account(route.provider, key, is_operators=route.key_source == "platform")
        return None

    def _release(self) -> None:
        self._run.write(partial(leases.release, spec=self._spec, said_so_far=self._model.draft.words()))

    def _call_model(self, account: Account) -> None:
        run = self._run
        if not self._read_history():
            return run.fail(TOO_LARGE, refused_input=True)
        if self._compact(account):
            return None
        try:
            self._model.call(self._tools.offered, account)
        except TooLong as overflow:
            if not self._compact(account, overflowed=True):
                run.fail(overflow.failure, refused_input=True)

    def _read_history(self) -> bool:
        """Within this turn's share of the worker's memory. False if no provider would take so much."""
        run, context, store = self._run, self._context, self._kit.runtime.store
        context.resume(store, run.session, run.turn, run.new_messages)
        run.new_messages.clear()
        if run.session.sequence - context.through > FEW_MESSAGES:
            if (size := context.size + store.bytes_after(run.session, context.through)) > MAX_HISTORY_BYTES:
                return False
            self._reserve(size)
        context.catch_up(store, run.session, run.turn)
        self._reserve(context.size + min(context.media_bytes, attachments.MAX_BYTES) * 4 // 3)
        return context.size <= MAX_HISTORY_BYTES

    def _reserve(self, size: int) -> None:
        if self._share.needs_more_for(size):
            with self._run.until_deadline():
                self._share.reserve(size)

    def _compact(self, account: Account, *, overflowed: bool = False) -> bool:
        """True if the history is no longer what it was."""
        run = self._run
        count = compaction.boundary(run.session.compaction, run.turn, self._context, overflowed=overflowed)
        if not count or (run.turn.progress.route in self._cannot_summarize and not overflowed):
            return False
        if self._kit.brakes.of(account, run.turn.route.model).failure and not overflowed:  # the provider is down
            return False
        if compaction.compact(self._kit, run, self._model.trying, self._context, count, account):
            return True
        self._cannot_summarize.add(run.turn.progress.route)
        return not run.is_ours
