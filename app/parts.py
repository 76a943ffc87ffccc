"""The parts of an API process."""

from collections.abc import Callable
from contextlib import ExitStack

from gevent.lock import Semaphore

from app.http.gate import Gate
from app.http.rate_limits import RateLimits
from app.streams.hub import Hub
from models.access.api_keys import Authenticator
from models.admission.admit import Admission, Admissions
from models.admission.request import TurnRequest
from models.admission.scheduling import Scheduling
from models.domain.scope import Scope
from models.settings import Settings
from tasks.runtime import Runtime, running
from tasks.telemetry.presence import Presence
from tasks.tools.mcp.loop import Mcp


class Parts:
    """Building them connects to nothing and starts nothing."""

    def __init__(self, settings: Settings) -> None:
        self._runtime = runtime = Runtime(settings)
        self._started = ExitStack()
        self.settings, self.db, self.store = settings, runtime.db, runtime.store
        self.link, self.sender, self.effects = runtime.link, runtime.sender, runtime.effects
        self.checker = runtime.checker
        authenticator = Authenticator(self.db)
        self.gate = Gate(self.db, authenticator, RateLimits(self.link, settings))
        self.hub = Hub(self.db, self.link, self.sender, authenticator, settings)
        self._admissions = Admissions(self.store, settings)
        self.scheduling = Scheduling(self.db, self._admissions, settings)
        self.mcp = Mcp(runtime.egress)
        self.rebuilding = Semaphore()  # one request at a time, since each holds a whole history

    def admit(self, scope: Scope, request: TurnRequest, check_rate: Callable[[str], object]) -> Admission:
        admitted = self._admissions.admit(scope, request, check_rate)
        if admitted.change:
            self.hub.watching.wish(admitted.turn.session_id)  # before the worker starts, since a stream may follow
            self.effects.announce(admitted.change.whole)
            self.sender.flush()  # so that the worker starts while the reply is written
        return admitted

    def start(self) -> None:
        presence = Presence(self.link, "api", self.hub.open_streams)
        self._started.enter_context(running(self._runtime, self.hub, self.mcp, presence))

    def stop(self) -> None:
        self._started.close()
