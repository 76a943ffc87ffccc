"""The async client: the API's operations, and turns built on them."""

from collections.abc import Sequence
from typing import Any, Required, Self, Unpack

import httpx2

from turnkeep_client import inputs, params
from turnkeep_client.answers import Answer, Output
from turnkeep_client.errors import RequestError
from turnkeep_client.io import AsyncIO
from turnkeep_client.operations.invocations import InvocationOperations, or_new_key
from turnkeep_client.operations.lookups import LookupOperations
from turnkeep_client.operations.sessions import SessionOperations
from turnkeep_client.schemas import Shape
from turnkeep_client.toolbox import AnyTool, Toolbox
from turnkeep_client.transport import DEFAULT_RETRIES, Transport, given
from turnkeep_client.turn import AsyncTurn

# The server's default of 3 leaves two rounds of tool calls, since the last iteration is offered no tools.
ITERATIONS_WITH_TOOLS = 20


class TurnOptions(params.SpecOptions, params.Admission, total=False):
    model: Required[str]
    """`provider/id`."""
    fallback_models: Sequence[str]
    tools: Sequence[AnyTool]


class Core(InvocationOperations, SessionOperations, LookupOperations):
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
        admission = given(options)  # once the spec's members have been taken out
        tools = admission.pop("tools", ())
        model = admission.pop("model", "")
        fallbacks = admission.pop("fallback_models", ())
        spec_options = {name: admission.pop(name) for name in params.SpecOptions.__annotations__ if name in admission}
        shape = _output_shape(output)
        toolbox = self._toolbox(tools)
        spec = _spec(model, spec_options, toolbox, shape)
        if fallbacks:
            spec["fallback_models"] = [_model_name(fallback) for fallback in fallbacks]
        admission["idempotency_key"] = or_new_key(admission.get("idempotency_key"))
        admitted = await self.create_invocation(inputs.blocks(input), spec, **admission)
        return AsyncTurn(self, admitted.invocation_id, toolbox, shape, admission["idempotency_key"])

    def attach(
        self, invocation_id: str, *, tools: Sequence[AnyTool] = (), output: type[Output] | None = None
    ) -> AsyncTurn[Output]:
        """A handle on a turn that was started earlier, by any process. Makes no request."""
        shape = _output_shape(output)
        return AsyncTurn(self, invocation_id, self._toolbox(tools), shape)

    def _toolbox(self, tools: Sequence[AnyTool]) -> Toolbox:
        return Toolbox(tools, run=self._transport.io.call)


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


def _output_shape(output: type[Output] | None) -> Shape[Output] | None:
    """Plain text needs no schema."""
    return None if output is None or output is str else Shape(output, "output")


def _spec(model: str, options: dict[str, Any], toolbox: Toolbox, shape: Shape[Any] | None) -> params.Spec:
    spec: Any = {**options, "model": _model_name(model)}
    if toolbox.declarations:
        spec["tools"] = toolbox.declarations
    if shape:
        spec["structured_output"] = {"schema": shape.schema}
    if toolbox.declarations or shape or spec.get("mcp_servers"):
        spec["limits"] = {"max_iterations": ITERATIONS_WITH_TOOLS, **spec.get("limits", {})}
    return spec


def _model_name(model: str) -> params.ModelName:
    provider, _, model_id = model.partition("/")
    if not provider or not model_id:
        raise ValueError('`model` must be "provider/id", as in "anthropic/claude-sonnet-5".')
    return {"provider": provider, "id": model_id}
