"""What a worker lends to each of its turns."""

from dataclasses import dataclass
from typing import Self

from tasks.bus.audiences import Audiences
from tasks.bus.handovers import Handovers
from tasks.providers.clients import Clients
from tasks.runtime import Runtime
from tasks.tools.fetch import Fetcher
from tasks.tools.mcp.loop import Mcp
from tasks.turn.brakes import Brakes
from tasks.turn.context import Contexts
from tasks.worker.drain import Drain


@dataclass(frozen=True)
class Kit:
    runtime: Runtime
    drain: Drain
    clients: Clients
    brakes: Brakes
    contexts: Contexts
    fetcher: Fetcher
    mcp: Mcp
    audiences: Audiences
    handovers: Handovers

    @classmethod
    def of(cls, runtime: Runtime, drain: Drain) -> Self:
        brakes = Brakes(runtime.settings.provider_backoff_seconds)
        tools, handovers = (Fetcher(runtime.egress), Mcp(runtime.egress)), Handovers()
        audiences = Audiences(runtime.link, runtime.sender, handovers)
        return cls(runtime, drain, Clients(), brakes, Contexts(), *tools, audiences, handovers)
