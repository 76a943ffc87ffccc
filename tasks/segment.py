"""One execution segment: from claiming a queued turn until it ends, parks or is handed on."""

import time
from contextlib import AbstractContextManager, suppress
from contextvars import copy_context
from functools import cache, partial

import gevent
import structlog

from models import credentials, decide, history, leases, lifecycle, store, tool_calls
from models.change import Change
from models.codec import Json
from models.errors import Refusal, Unavailable
from models.records import Failure
from models.settings import settings
from models.tools import toolbox
from tasks import compaction, context, effects, heartbeat, shutdown, tools, tracing, wake_ups
from tasks.celery_app import celery_app
from tasks.checkpoints import Checkpoints
from tasks.heartbeat import Lease, Stopped
from tasks.model_call import call_model
from tasks.slots import Slots
from tasks.tools import mcp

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
        self.is_discovered = not self.spec.get("mcp_servers")
        self.may_compact = True

    def run(self) -> None:
        run, lease = self.checkpoints, self.lease
        structlog.contextvars.bind_contextvars(invocation_id=run.turn.id, session_id=run.turn.session_id)
        run.write(partial(leases.claim, token=lease.token, spec=self.spec))
        lease.is_claimed = True
        if not run.is_ours:
            return
        with self._span(), context.borrowed(run.state.session) as self.context:
            while run.is_ours:
                self._guarded_step()
            self.context.extend(run.new_messages, run.turn.id)

    def _span(self) -> AbstractContextManager[object]:
        turn = self.checkpoints.turn
        agent = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": turn.agent_key}
        ids = {"gen_ai.conversation.id": turn.session_id, "turnkeep.invocation.id": turn.id}
        return tracing.span(f"invoke_agent {turn.agent_key}", agent | ids, parent=turn.progress.traceparent)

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
            self.context.catch_up(run.state.session, run.turn, run.new_messages)
            run.new_messages.clear()
            if self.may_compact and compaction.is_due(run.state.session, run.turn, self.context):
                self.may_compact = False
                compaction.compact(run, self.context, api_key)
            else:
                call_model(run, self.context, self.spec, self.tools, api_key)

    def _discover(self) -> None:
        run = self.checkpoints
        if (found := history.discovered_tools(run.turn.id)) is None:
            headers = credentials.unseal(run.turn).mcp_headers
            try:
                with run.until_deadline():
                    found, _ = mcp.discover(self.spec["mcp_servers"], headers, taken=set(self.tools))
            except mcp.DiscoveryFailed as error:
                return run.fail(Failure("mcp_discovery_failed", str(error)))
            run.write(partial(history.record_discovery, tools=found))
        self.tools, self.is_discovered = toolbox(self.spec, found), True

    def _run_tools(self) -> None:
        """All at once, with a checkpoint for each as it finishes."""
        run = self.checkpoints
        call_tool = partial(tools.run, self.tools, self.spec, run.turn, run.seconds_left())
        running = [gevent.spawn(copy_context().run, call_tool, call) for call in tool_calls.for_worker(run.turn)]
        try:
            while running and run.is_ours:
                with self.lease.stoppable():
                    finished = gevent.wait(running, count=1)
                running.remove(finished[0])
                run.write(partial(self._record_result, finished[0].get()))
        finally:
            gevent.killall(running)

    def _record_result(self, result: Json, change: Change) -> None:
        tool_calls.answer(change, [result])
        decide.advance(change, self.spec)
