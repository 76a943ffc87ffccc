"""One execution segment: from claiming a queued turn until it ends, parks or is handed on."""

import time
from contextlib import AbstractContextManager, suppress
from contextvars import copy_context
from functools import cache, partial

import gevent
import structlog

from models import credentials, decide, history, leases, lifecycle, store, tool_calls
from models.change import Change
from models.errors import Refusal, Unavailable
from models.records import Failure
from models.settings import settings
from models.tools import toolbox
from tasks import compaction, context, effects, heartbeat, shutdown, tracing, wake_ups
from tasks.celery_app import celery_app
from tasks.checkpoints import Checkpoints
from tasks.heartbeat import Lease, Stopped
from tasks.model_call import ModelCaller, TooLong
from tasks.providers.clients import Account
from tasks.slots import Slots
from tasks.tools.mcp import DiscoveryFailed, McpServers
from tasks.tools.running import Outcome, run_tool

log = structlog.get_logger()

NO_KEY = Failure("credential_unavailable", "The provider key that this turn is bound to is no longer available.")
BROKEN = Failure("internal", "The turn could not be run. The worker's log has the cause.")


@cache
def _slots() -> Slots:
    slots = Slots(settings().worker_turns, max(1, settings().worker_turns * 3 // 4))
    shutdown.on_drain.append(slots.open_up)
    return slots


@celery_app.task(name=wake_ups.RUN_SEGMENT)
def run_segment(invocation_id: str, lane: str) -> None:
    _slots().run(lane, invocation_id, partial(_run, invocation_id, lane))


def _run(invocation_id: str, lane: str) -> None:
    if shutdown.draining.is_set():
        time.sleep(shutdown.HAND_ON_SECONDS)
        return effects.wake_turn(invocation_id, lane)
    lease = Lease(invocation_id)
    try:
        with heartbeat.holding(lease), suppress(Refusal, Stopped):  # a Refusal: the Session was erased
            Segment(lease).run()
    except Unavailable as error:
        log.warning("left the turn to the reaper", invocation_id=invocation_id, error=str(error))


class Segment:
    def __init__(self, lease: Lease) -> None:
        self.lease, self.checkpoints = lease, Checkpoints(lease)
        self.spec = store.load_spec(self.checkpoints.turn.spec_id)
        self.tools = toolbox(self.spec, [])
        self.is_discovered = not self.spec.mcp_servers
        self.may_compact = True  # until a summary fails

    def run(self) -> None:
        run, lease = self.checkpoints, self.lease
        structlog.contextvars.bind_contextvars(invocation_id=run.turn.id, session_id=run.turn.session_id)
        run.write(partial(leases.claim, token=lease.token, spec=self.spec))
        lease.is_claimed = True
        if not run.is_ours:
            return
        self.servers = McpServers((), {})
        with self._span(), context.borrowed(run.state.session) as self.context:
            self.model = ModelCaller(run, self.spec, self.context)
            try:
                while run.is_ours:
                    self._guarded_step()
            finally:
                if self.spec.mcp_servers:
                    self.servers.close(for_good=self._has_ended())
            self.context.extend(run.new_messages, run.turn.id)

    def _span(self) -> AbstractContextManager[object]:
        turn = self.checkpoints.turn
        agent = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": turn.agent_key}
        ids = {"gen_ai.conversation.id": turn.session_id, "turnkeep.invocation.id": turn.id}
        return tracing.span(f"invoke_agent {turn.agent_key}", agent | ids, parent=turn.progress.traceparent)

    def _has_ended(self) -> bool:
        """A worker that is stopped is not told whether its turn has ended or has gone to another."""
        run = self.checkpoints
        if run.is_ours:
            with suppress(Unavailable):
                try:
                    turn = store.load_turn(None, run.turn.id).turn
                except Refusal:  # erased
                    return True
                return not (turn and turn.is_live)
        return not run.turn.is_live

    def _guarded_step(self) -> None:
        run = self.checkpoints
        try:
            self._step()
        except Stopped:
            if not shutdown.draining.is_set():
                raise
            run.write(partial(leases.release, spec=self.spec))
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
        run = self.checkpoints
        if not (api_key := credentials.api_key(run.turn)):
            run.fail(NO_KEY)
        elif not self.is_discovered:
            self._discover()
        elif tool_calls.for_worker(run.turn):
            self._run_tools()
        elif shutdown.draining.is_set() or run.turn.progress.interrupted:
            run.write(partial(leases.release, spec=self.spec))
        else:
            self._call_model(Account(run.turn.provider, api_key, is_operators=run.turn.key_source == "platform"))

    def _call_model(self, account: Account) -> None:
        run = self.checkpoints
        self.context.catch_up(run.state.session, run.turn, run.new_messages)
        run.new_messages.clear()
        if self._compact(account):
            return
        try:
            self.model.call(self.tools, account)
        except TooLong as overflow:
            if not self._compact(account, overflowed=True):
                run.fail(overflow.failure, refused_input=True)

    def _compact(self, account: Account, *, overflowed: bool = False) -> bool:
        run = self.checkpoints
        count = compaction.boundary(run.state.session.compaction, run.turn, self.context, overflowed=overflowed)
        if not count or not (self.may_compact or overflowed):
            return False
        self.may_compact = compaction.compact(run, self.context, count, account)
        return self.may_compact or not run.is_ours

    def _discover(self) -> None:
        run = self.checkpoints
        found = history.discovered_tools(run.turn.id)
        headers = credentials.unseal(run.turn).mcp_headers
        self.servers = McpServers(self.spec.mcp_servers, headers, run.turn.progress.mcp_sessions)
        if found is None:
            try:
                with run.until_deadline():
                    found = self.servers.discover(taken=set(self.tools)).tools
            except DiscoveryFailed as error:
                return run.fail(Failure("mcp_discovery_failed", str(error)))
            run.write(partial(history.record_discovery, tools=found, sessions=self.servers.sealed_tickets()))
        self.tools, self.is_discovered = toolbox(self.spec, found), True

    def _run_tools(self) -> None:
        """All at once, with a checkpoint for each as it finishes."""
        run = self.checkpoints
        running = [
            gevent.spawn(copy_context().run, run_tool, call, self.tools[call.name], self.servers, run.seconds_left())
            for call in tool_calls.for_worker(run.turn)
        ]
        try:
            while running and run.is_ours:
                with self.lease.stoppable():
                    [finished] = gevent.wait(running, count=1)
                running.remove(finished)
                run.write(partial(self._record_outcome, finished.get()))
        finally:
            gevent.killall(running)

    def _record_outcome(self, outcome: Outcome, change: Change) -> None:
        change.media = outcome.images
        change.turn.progress.mcp_sessions = self.servers.sealed_tickets()
        tool_calls.answer(change, [outcome.result])
        decide.advance(change, self.spec)
