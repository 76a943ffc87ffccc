"""What a worker lends to each of its turns."""

from dataclasses import dataclass

from tasks.providers.clients import Clients
from tasks.runtime import Runtime
from tasks.tools.fetch import Fetcher
from tasks.tools.mcp.loop import Mcp
from tasks.turn.context import Contexts
from tasks.worker.drain import Drain


@dataclass(frozen=True)
class Kit:
    runtime: Runtime
    drain: Drain
    clients: Clients
    contexts: Contexts
    fetcher: Fetcher
    mcp: Mcp
