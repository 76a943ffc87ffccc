"""The tools of one segment: finding those of its MCP servers, and running those that the worker runs."""

from contextvars import copy_context
from functools import partial

import gevent

from models.access import credentials
from models.domain.spec import Spec
from models.domain.tools import toolbox
from models.domain.turns import Call, Failure
from models.errors import Refusal, Unavailable
from models.rules import decide, side_records, tool_calls
from models.rules.change import TurnChange
from tasks.tools.mcp.servers import DiscoveryFailed, McpServers
from tasks.tools.running import Outcome, run_tool
from tasks.turn.checkpoints import Checkpoints
from tasks.turn.kit import Kit


class TurnTools:
    def __init__(self, kit: Kit, run: Checkpoints, spec: Spec) -> None:
        self._kit, self._run, self._spec = kit, run, spec
        self._servers = McpServers(kit.mcp, (), {})
        self.offered = toolbox(spec, [])
        self.is_discovered = not spec.mcp_servers

    def discover(self) -> None:
        """Once a turn. Later segments take what the first one stored."""
        run, store = self._run, self._kit.runtime.store
        found, headers = store.discovered_tools(run.turn), credentials.unseal(run.turn).mcp_headers
        self._servers = McpServers(self._kit.mcp, self._spec.mcp_servers, headers, run.turn.progress.mcp_sessions)
        if found is None:
            try:
                with run.until_deadline():
                    found = self._servers.discover(taken=set(self.offered)).tools
            except DiscoveryFailed as error:
                return run.fail(Failure("mcp_discovery_failed", str(error)))
            run.write(partial(side_records.record_discovery, tools=found, sessions=self._servers.sealed_tickets()))
        self.offered, self.is_discovered = toolbox(self._spec, found), True

    def run_open_calls(self) -> None:
        """All at once, with a checkpoint for each as it finishes."""
        run = self._run
        running = [gevent.spawn(copy_context().run, self._call, call) for call in run.turn.worker_calls]
        try:
            while running and run.is_ours:
                with run.lease.stoppable():
                    [finished] = gevent.wait(running, count=1)
                running.remove(finished)
                run.write(partial(self._record, finished.get()))
        finally:
            gevent.killall(running)

    def close(self) -> None:
        if self._spec.mcp_servers:
            self._servers.close(for_good=self._has_turn_ended())

    def _call(self, call: Call) -> Outcome:
        return run_tool(call, self.offered[call.name], self._kit.fetcher, self._servers, self._run.seconds_left())

    def _record(self, outcome: Outcome, change: TurnChange) -> None:
        change.whole.media = outcome.images
        change.turn.progress.mcp_sessions = self._servers.sealed_tickets()
        tool_calls.answer(change, [outcome.result])
        decide.advance(change, self._spec)

    def _has_turn_ended(self) -> bool:
        turn = self._run.turn
        try:
            if self._run.is_ours:  # so it was stopped, and was not told whether the turn went to another worker
                turn = self._kit.runtime.store.load_turn(None, turn.id).the_turn
        except Refusal:  # erased
            return True
        except Unavailable:
            return False
        return not turn.is_live
