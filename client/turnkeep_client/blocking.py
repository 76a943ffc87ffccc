"""The blocking client. It has no logic of its own: each method is the async one, run without an event loop."""

from collections.abc import Sequence
from typing import Generic, Self, Unpack

import httpx2

from turnkeep_client.answers import Answer, Output
from turnkeep_client.client import Core, TurnOptions
from turnkeep_client.concurrency import finish
from turnkeep_client.inputs import Input
from turnkeep_client.io import BlockingIO
from turnkeep_client.specs import AnyTool
from turnkeep_client.transport import DEFAULT_RETRIES, Transport
from turnkeep_client.turn import AsyncTurn
from turnkeep_client.unasync import call, listing, stream


class Turn(Generic[Output]):
    """Local tools run while `answer`, `result`, `text` or `events` follows the turn, and wherever they are served."""

    def __init__(self, inner: AsyncTurn[Output]) -> None:
        self._inner = inner
        self.id = inner.id
        self.idempotency_key = inner.idempotency_key

    def answer(self, *, wait: bool = False) -> Answer[Output]:
        """Waits for the model to finish. Anything else raises a `NoAnswer`, but with `wait` never `TurnWaiting`."""
        return finish(self._inner.answer(wait=wait))

    def edit(self, input: Input, *, idempotency_key: str | None = None) -> "Turn[Output]":
        """Starts a turn like this one, in place of it and all after it."""
        return Turn(finish(self._inner.edit(input, idempotency_key=idempotency_key)))

    def regenerate(self, *, idempotency_key: str | None = None) -> "Turn[Output]":
        return Turn(finish(self._inner.regenerate(idempotency_key=idempotency_key)))

    result = call(AsyncTurn.result)
    text = stream(AsyncTurn.text)
    events = stream(AsyncTurn.events)
    get = call(AsyncTurn.get)
    submit = call(AsyncTurn.submit)
    approve = call(AsyncTurn.approve)
    deny = call(AsyncTurn.deny)
    nudge = call(AsyncTurn.nudge)
    interrupt = call(AsyncTurn.interrupt)
    stop = call(AsyncTurn.stop)
    cancel = call(AsyncTurn.cancel)


class Client:
    """`url` and `api_key` default to TURNKEEP_URL and TURNKEEP_API_KEY. Threads may share one client."""

    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        *,
        max_retries: int = DEFAULT_RETRIES,
        http: httpx2.Client | None = None,
    ) -> None:
        self._io = BlockingIO(http)
        self._inner = Core(Transport(self._io, url, api_key, max_retries))

    def close(self) -> None:
        self._io.http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def start(
        self, input: Input, *, output: type[Output] | None = None, **options: Unpack[TurnOptions]
    ) -> Turn[Output]:
        """Returns once the turn is stored. From then on it outlives this process."""
        return Turn(finish(self._inner.start(input, output=output, **options)))

    def edit(
        self, invocation_id: str, input: Input, *, output: type[Output] | None = None, **options: Unpack[TurnOptions]
    ) -> Turn[Output]:
        """Starts a turn in place of that one and all after it. Its spec is that turn's, but for what is given here."""
        return Turn(finish(self._inner.edit(invocation_id, input, output=output, **options)))

    def regenerate(
        self, invocation_id: str, *, output: type[Output] | None = None, **options: Unpack[TurnOptions]
    ) -> Turn[Output]:
        """An edit that keeps the input."""
        return Turn(finish(self._inner.regenerate(invocation_id, output=output, **options)))

    def attach(
        self, invocation_id: str, *, tools: Sequence[AnyTool] = (), output: type[Output] | None = None
    ) -> Turn[Output]:
        """A handle on a turn that was started earlier, by any process. Makes no request."""
        return Turn(self._inner.attach(invocation_id, tools=tools, output=output))

    run = call(Core.run)
    serve = call(Core.serve)
    stop = call(Core.stop)
    schedule = call(Core.schedule)
    fork = call(Core.fork)
    import_messages = call(Core.import_messages)
    import_export = call(Core.import_export)

    create_invocation = call(Core.create_invocation)
    list_invocations = listing(Core.list_invocations)
    get_invocation = call(Core.get_invocation)
    get_invocation_result = call(Core.get_invocation_result)
    list_model_calls = call(Core.list_model_calls)
    get_model_call_request = call(Core.get_model_call_request)
    stream_invocation = stream(Core.stream_invocation)
    submit_host_tool_results = call(Core.submit_host_tool_results)
    submit_approvals = call(Core.submit_approvals)
    claim_tool_calls = call(Core.claim_tool_calls)
    extend_tool_call = call(Core.extend_tool_call)
    cancel_invocation = call(Core.cancel_invocation)
    interrupt_invocation = call(Core.interrupt_invocation)
    nudge_invocation = call(Core.nudge_invocation)
    list_pending_inputs = listing(Core.list_pending_inputs)
    cancel_pending_input = call(Core.cancel_pending_input)

    create_session = call(Core.create_session)
    list_sessions = listing(Core.list_sessions)
    get_session = call(Core.get_session)
    update_session = call(Core.update_session)
    delete_session = call(Core.delete_session)
    fork_session = call(Core.fork_session)
    list_session_messages = listing(Core.list_session_messages)
    add_session_messages = call(Core.add_session_messages)
    get_session_media = call(Core.get_session_media)
    get_session_transcript = stream(Core.get_session_transcript)
    stream_session_transcript = stream(Core.stream_session_transcript)

    put_schedule = call(Core.put_schedule)
    list_schedules = listing(Core.list_schedules)
    get_schedule = call(Core.get_schedule)
    update_schedule = call(Core.update_schedule)
    delete_schedule = call(Core.delete_schedule)

    list_agents = listing(Core.list_agents)
    get_agent = call(Core.get_agent)
    list_models = call(Core.list_models)
    get_model = call(Core.get_model)
    list_mcp_tools = call(Core.list_mcp_tools)
    get_daily_usage = call(Core.get_daily_usage)
    get_current_identity = call(Core.get_current_identity)

    list_tenants = listing(Core.list_tenants)
    get_tenant = call(Core.get_tenant)
    update_tenant = call(Core.update_tenant)
    list_usage_records = listing(Core.list_usage_records)
    get_usage_summary = call(Core.get_usage_summary)
    export_sessions = stream(Core.export_sessions)
    create_erasure = call(Core.create_erasure)
    get_erasure = call(Core.get_erasure)

    create_client_token = call(Core.create_client_token)
    create_key = call(Core.create_key)
    list_keys = listing(Core.list_keys)
    revoke_key = call(Core.revoke_key)
    set_provider_key = call(Core.set_provider_key)
    list_provider_keys = listing(Core.list_provider_keys)
    revoke_provider_key = call(Core.revoke_provider_key)
    create_signing_key = call(Core.create_signing_key)
    list_deliveries = listing(Core.list_deliveries)
    retry_delivery = call(Core.retry_delivery)
