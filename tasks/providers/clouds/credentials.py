"""What a call to a cloud is made with, and how the operator's is kept fresh."""

import time
from abc import ABC, abstractmethod
from typing import NamedTuple

import gevent
from gevent.pool import Group
from msgspec import Struct, structs

from models.catalog import Provider
from tasks.providers.failures import Cause, Complaint, ProviderError

FETCH_SECONDS, REQUEST_SECONDS = 20, 10  # for a whole chain, and for each request that it makes
RENEW_AHEAD_SECONDS, SPARE_SECONDS, SECONDS_BETWEEN_RENEWALS = 240, 30, 10


class Credential(Struct, frozen=True):
    """A key or a bearer token; or, with an `access_key`, the secret that signs for it."""

    secret: str
    access_key: str | None = None
    session_token: str | None = None

    def __repr__(self) -> str:
        return "Credential(...)"

    def hidden_in(self, complaint: Complaint) -> Complaint:
        """AWS, for one, quotes the session token when it refuses a signature."""
        words, message = complaint.words, complaint.message
        for secret in filter(None, (self.secret, self.session_token)):
            words, message = words.replace(secret, "<key>"), message.replace(secret, "<key>")
        return structs.replace(complaint, words=words, message=message)


class Grant(NamedTuple):
    credential: Credential
    expires_at: float


class Chain(ABC):
    """A cloud's own search for the operator's credentials. It does nothing until it is asked."""

    def __init__(self, endpoint: Provider) -> None:
        self.endpoint = endpoint

    @abstractmethod
    def fetch(self) -> Grant: ...

    @abstractmethod
    def is_outage(self, error: Exception) -> bool:
        """Whether `fetch` failed for want of an answer, and not for want of good credentials."""


class Renewer:
    """Shares a chain's credential among calls. Only a call that finds none left waits for the next."""

    def __init__(self, chain: Chain, running: Group) -> None:
        self._chain, self._running = chain, running
        self._grant: Grant | None = None
        self._fetching: gevent.Greenlet | None = None
        self._renew_at = 0.0

    def current(self) -> Credential:
        now = time.time()
        if self._grant and now < self._grant.expires_at - SPARE_SECONDS:
            if now >= self._renew_at:
                self._renewal()
            return self._grant.credential
        outcome = self._renewal().get()
        if isinstance(outcome, Grant):
            return outcome.credential
        # Each call gets an error of its own. A greenlet that was killed has none to give.
        raise ProviderError(*outcome) if isinstance(outcome, tuple) else ProviderError(Cause.UNREACHABLE)

    def _renewal(self) -> gevent.Greenlet:
        """In a greenlet of its own, so that a turn that is cancelled does not take it from the others."""
        if self._fetching is None or self._fetching.dead:
            self._fetching = self._running.spawn(self._fetch)
        return self._fetching

    def _fetch(self) -> Grant | tuple[Cause, Complaint]:
        try:
            with gevent.Timeout(FETCH_SECONDS):
                self._grant = self._chain.fetch()
            return self._grant
        except (Exception, gevent.Timeout) as error:  # the libraries' words are left out, since they can quote secrets
            if isinstance(error, gevent.Timeout) or self._chain.is_outage(error):
                return Cause.OUTAGE, Complaint(type=type(error).__name__, message="The token service is unavailable.")
            return Cause.NO_CREDENTIALS, Complaint(type=type(error).__name__)
        finally:
            due_at = self._grant.expires_at - RENEW_AHEAD_SECONDS if self._grant else 0
            self._renew_at = max(due_at, time.time() + SECONDS_BETWEEN_RENEWALS)
