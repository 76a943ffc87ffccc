"""One execution segment: from claiming a queued turn until it ends, parks or is handed on."""

import random
import time
from contextlib import AbstractContextManager, suppress
from contextvars import copy_context
from functools import cache, partial

import gevent
import structlog

from models import budget, catalog, credentials, decide, history, leases, lifecycle, store, tool_calls
from models.change import Change
from models.codec import Json
from models.errors import Refusal, Unavailable
from models.records import Failure
from models.settings import settings
from models.tools import SUBMIT, toolbox
from tasks import compaction, context, effects, heartbeat, providers, shutdown, tools, tracing, wake_ups
from tasks.celery_app import celery_app
from tasks.checkpoints import Checkpoints
from tasks.heartbeat import Lease, Stopped
from tasks.previews import previewer
from tasks.providers.failures import ProviderError
from tasks.providers.prompt import Prompt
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
            self._fail(BROKEN)

    def _step(self) -> None:
        run = self.checkpoints
        if not (api_key := credentials.api_key(run.turn)):
            self._fail(NO_KEY)
        elif not self.is_discovered:
            self._discover()
        elif tool_calls.for_worker(run.turn):
            self._run_tools()
        elif shutdown.draining.is_set() or run.turn.progress.interrupted:
            run.write(partial(leases.release, spec=self.spec))
        else:
            self.context.catch_up(run.state.session, run.turn, run.new_messages)
            run.new_messages.clear()
            if self.may_compact and (
                due := compaction.prompt_if_due(run.state.session, run.turn, self.context, api_key)
            ):
                self._compact(due)
            else:
                self._call_model(self._prompt(api_key))

    def _fail(self, failure: Failure, *, refused_input: bool = False) -> None:
        self.checkpoints.write(partial(lifecycle.fail, error=failure, refused_input=refused_input))

    def _discover(self) -> None:
        run = self.checkpoints
        if (found := history.discovered_tools(run.turn.id)) is None:
            headers = credentials.unseal(run.turn).mcp_headers
            try:
                with self.lease.stoppable(), gevent.Timeout(run.seconds_left()):
                    found, _ = mcp.discover(self.spec["mcp_servers"], headers, taken=set(self.tools))
            except mcp.DiscoveryFailed as error:
                return self._fail(Failure("mcp_discovery_failed", str(error)))
            run.write(partial(history.record_discovery, tools=found))
        self.tools, self.is_discovered = toolbox(self.spec, found), True

    def _run_tools(self) -> None:
        """All at once, with a checkpoint for each as it finishes."""
        run, calls = self.checkpoints, tool_calls.for_worker(self.checkpoints.turn)
        running = [
            gevent.spawn(
                copy_context().run, tools.run, call, self.tools[call.name], self.spec, run.turn, run.seconds_left()
            )
            for call in calls
        ]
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

    def _compact(self, prompt: Prompt) -> None:
        self.may_compact = False
        try:
            with self.lease.stoppable(), gevent.Timeout(self.checkpoints.seconds_left()):
                reply = providers.call(prompt, lambda *_: None)
        except ProviderError as error:
            log.warning("compaction failed; the turn goes on without it", reason=error.kind)
            return
        content = compaction.summary_blocks(reply)
        self.checkpoints.write(partial(history.record_summary, reply=reply, model_id=prompt.model_id, content=content))

    def _prompt(self, api_key: str) -> Prompt:
        turn, left = self.checkpoints.turn, budget.allowance(self.checkpoints.turn)
        model = catalog.find(turn.provider, turn.model)
        return Prompt(
            turn.provider,
            turn.model,
            model,
            api_key,
            self.spec,
            self.context.for_model(turn.session_id, model),
            tools=list(self.tools.values()),
            tool_choice=decide.tool_choice(turn, self.spec),
            allowance=left.tokens if left else None,
            searches_done=turn.progress.searches,
            may_be_empty=SUBMIT in self.tools and turn.progress.output is not None,
        )

    def _call_model(self, prompt: Prompt) -> None:
        run = self.checkpoints
        for retry in range(settings().provider_tries + 1):
            try:
                with self.lease.stoppable(), gevent.Timeout(run.seconds_left()):
                    reply = providers.call(prompt, previewer(run, retry))
                time.sleep(0)  # the last previews leave before the checkpoint is built
                return run.write(partial(decide.decide, reply=reply, spec=self.spec, tools=self.tools))
            except ProviderError as error:
                log.warning("model call failed", provider=prompt.provider, reason=error.kind, status=error.status)
                if error.blames_reasoning and prompt.replays_reasoning:
                    prompt.replays_reasoning = False
                    continue
                pause = max(
                    error.retry_after, settings().provider_backoff_seconds * 2**retry * random.uniform(0.9, 1.1)
                )
                if not error.is_passing or retry + 1 >= settings().provider_tries or pause >= run.seconds_left():
                    has_media = bool(self.context.media_at)
                    failure = error.failure(prompt.model.context_window_tokens, prompt.max_tokens, has_media)
                    return self._fail(failure, refused_input=error.refuses_input)
            with self.lease.stoppable():
                shutdown.draining.wait(pause)
            run.reload()
            if not run.is_ours or run.turn.progress.interrupted or shutdown.draining.is_set():
                return None
