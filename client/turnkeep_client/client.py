"""The async client: the API's operations, and turns built on them."""

import threading
from collections.abc import Sequence
from functools import partial
from typing import Any, Self, Unpack

import httpx2

from turnkeep_client import inputs, params, specs
from turnkeep_client.answers import Answer, Output
from turnkeep_client.business import Schedule
from turnkeep_client.errors import RequestError
from turnkeep_client.histories.restoring import Restoring
from turnkeep_client.io import AsyncIO
from turnkeep_client.operations.invocations import DEFAULT_AGENT, or_new_key
from turnkeep_client.operations.keys import KeyOperations
from turnkeep_client.operations.lookups import LookupOperations
from turnkeep_client.operations.schedules import ScheduleOperations
from turnkeep_client.operations.tenants import TenantOperations
from turnkeep_client.operations.tool_calls import ToolCallOperations
from turnkeep_client.resources import Invocation, Json
from turnkeep_client.serving import Pool
from turnkeep_client.specs import AnyTool, SpecChoices
from turnkeep_client.toolbox import LEASE_SECONDS, Toolbox
from turnkeep_client.transport import DEFAULT_RETRIES, Transport, given
from turnkeep_client.turn import AsyncTurn

OF_ONE_ADMISSION = {"idempotency_key", "if_active", "replaces", "session_options"}


class TurnOptions(SpecChoices, params.Admission, total=False):
    pass


class ScheduleOptions(SpecChoices, params.Repeatable, params.Timing, total=False):
    pass


class Core(ToolCallOperations, Restoring, LookupOperations, TenantOperations, KeyOperations, ScheduleOperations):
    """What both clients do."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    async def run(
        self, input: inputs.Input, *, output: type[Output] | None = None, **options: Unpack[TurnOptions]
    ) -> Answer[Output]:
        """Starts a turn, answers its tool calls and returns its answer. Any other ending raises a `NoAnswer`."""
        turn = await self.start(input, output=output, **options)
        try:
            return await turn.answer()
        except RequestError as error:
            error.idempotency_key = turn.idempotency_key
            raise

    async def start(
        self, input: inputs.Input, *, output: type[Output] | None = None, **options: Unpack[TurnOptions]
    ) -> AsyncTurn[Output]:
        """Returns once the turn is stored. From then on it outlives this process."""
        return await self._start(input, output, given(options), earlier_spec={})

    async def edit(
        self,
        invocation_id: str,
        input: inputs.Input | None,
        *,
        output: type[Output] | None = None,
        **options: Unpack[TurnOptions],
    ) -> AsyncTurn[Output]:
        """Starts a turn in place of that one and all after it. Its spec is that turn's, but for what is given here."""
        old, changes = await self.get_invocation(invocation_id), given(options)
        _require_same_payer(old, changes)
        changes.setdefault("agent_key", (await self.get_agent(old.agent_id)).agent_key)
        return await self._start(input, output, changes | {"replaces": invocation_id}, old.spec or {})

    async def regenerate(
        self, invocation_id: str, *, output: type[Output] | None = None, **options: Unpack[TurnOptions]
    ) -> AsyncTurn[Output]:
        """An edit that keeps the input."""
        return await self.edit(invocation_id, None, output=output, **options)

    def attach(
        self, invocation_id: str, *, tools: Sequence[AnyTool] = (), output: type[Output] | None = None
    ) -> AsyncTurn[Output]:
        """A handle on a turn that was started earlier, by any process. Makes no request."""
        edit = partial(self.edit, invocation_id, tools=tools, output=output)
        return AsyncTurn(self, invocation_id, self._toolbox(tools), specs.output_shape(output), edit)

    async def serve(
        self,
        tools: Sequence[AnyTool],
        *,
        agent_key: str = DEFAULT_AGENT,
        concurrency: int = 16,
        lease_seconds: int = LEASE_SECONDS,
        stop: threading.Event | None = None,
    ) -> None:
        """Answers an Agent's calls to these tools until SIGTERM or `stop`, then finishes those that it has begun."""
        io = self._transport.io
        await Pool(io, Toolbox(self, io, tools, lease_seconds), agent_key, concurrency, stop).serve()

    async def schedule(
        self,
        schedule_key: str,
        input: inputs.Input,
        *,
        output: type[Any] | None = None,
        **options: Unpack[ScheduleOptions],
    ) -> Schedule:
        """Runs this turn at the times of a `cron`, or once `at` one. Nobody follows it, so its tools need `serve`."""
        chosen = given(options)
        spec = specs.build({}, chosen, specs.described(chosen.get("tools", ())), specs.output_shape(output))
        timing = {name: chosen.pop(name) for name in params.Timing.__annotations__ if name in chosen}
        members = {name: value for name, value in chosen.items() if name not in SpecChoices.__annotations__}
        request = {"agent_key": DEFAULT_AGENT, **members, "input": inputs.blocks(input), "spec": spec}
        return await self.put_schedule(schedule_key, request, **timing)

    async def _start(
        self, input: inputs.Input | None, output: type[Output] | None, options: Json, earlier_spec: Json
    ) -> AsyncTurn[Output]:
        shape, toolbox = specs.output_shape(output), self._toolbox(options.get("tools", ()))
        spec = specs.build(earlier_spec, options, toolbox.tools, shape)
        admission = {name: value for name, value in options.items() if name not in SpecChoices.__annotations__}
        admission["idempotency_key"] = key = or_new_key(admission.get("idempotency_key"))
        admitted = await self.create_invocation(None if input is None else inputs.blocks(input), spec, **admission)
        lasting = {name: value for name, value in options.items() if name not in OF_ONE_ADMISSION}
        edit = partial(self.edit, admitted.invocation_id, output=output, **lasting)
        return AsyncTurn(self, admitted.invocation_id, toolbox, shape, edit, key)

    def _toolbox(self, tools: Sequence[AnyTool]) -> Toolbox:
        return Toolbox(self, self._transport.io, tools)


class AsyncClient(Core):
    """`url` and `api_key` default to TURNKEEP_URL and TURNKEEP_API_KEY. `http` is closed with the client."""

    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        *,
        max_retries: int = DEFAULT_RETRIES,
        http: httpx2.AsyncClient | None = None,
    ) -> None:
        self._io = AsyncIO(http)
        super().__init__(Transport(self._io, url, api_key, max_retries))

    async def aclose(self) -> None:
        await self._io.http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()


def _require_same_payer(old: Invocation, options: Json) -> None:
    source = old.provenance and old.provenance.credential_source
    if source in ("caller_ephemeral", "tenant_byok") and "provider_credentials" not in options:
        raise ValueError(
            f"Turn {old.id} was paid for with a {source} key. Pass `provider_credentials` to say who pays."
        )
