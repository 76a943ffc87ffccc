"""A worker that lacks a key leaves the work that needs it to one that has it."""

from datetime import datetime

from cachetools import LRUCache, TTLCache
from cryptography.fernet import InvalidToken

from models import catalog
from models.access import credentials, crypto, provider_keys
from models.domain.routes import Route
from models.domain.turns import Turn
from models.errors import Unavailable
from models.settings import variable
from tasks.bus.link import REDIS_ERRORS
from tasks.runtime import Runtime
from tasks.telemetry import presence
from tasks.telemetry.presence import Process

PEERS_SECONDS = 1
HAND_ONS, HAND_ONS_SECONDS = 5, 5  # for one turn, so that workers do not pass it round for ever


class LeftToOthers(Exception):
    """Another worker has a key that this one lacks."""


class Fitness:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._providers = runtime, credentials.platform_providers()
        self._readable_keys: LRUCache[str, bool] = LRUCache(10_000)  # by version ID
        self._handed_on: TTLCache[str, int] = TTLCache(100_000, HAND_ONS_SECONDS)
        self._peers: TTLCache[None, list[Process]] = TTLCache(1, PEERS_SECONDS)

    def should_leave(self, turn: Turn, now: datetime) -> bool:
        """Once no other worker could do better, and none has come for a lease, the turn must be run and so fail."""
        troubles = self._runtime.link.troubles
        if missing := next((route.provider for route in turn.routes if self._lacks_provider(route)), None):
            troubles.note(f"leaves turns for {missing} to other workers", "its key or base URL is not set here")
            has_help = self.only_others_have({missing})
        elif not self._can_decrypt(turn):
            has_help = self.should_leave_a_secret()
        else:
            return False
        return has_help or now - turn.progress.since < self._runtime.settings.lease

    def should_leave_a_secret(self) -> bool:
        """For one that this worker cannot decrypt."""
        self._runtime.link.troubles.note("cannot decrypt a secret", f"{variable('secret_key')} lacks its key")
        return any(set(peer.secret_keys) - set(crypto.fingerprints()) for peer in self._workers())

    def only_others_have(self, providers: set[str]) -> bool:
        missing = providers - set(self._providers)
        return bool(missing) and any(missing & set(peer.providers) for peer in self._workers())

    def may_hand_on(self, work_id: str) -> bool:
        count = self._handed_on.get(work_id, 0)
        if count < HAND_ONS:
            self._handed_on[work_id] = count + 1
        return count < HAND_ONS

    def _lacks_provider(self, route: Route) -> bool:
        if route.provider in self._providers:
            return False
        return route.key_source == "platform" or route.provider not in catalog.installed()

    def _can_decrypt(self, turn: Turn) -> bool:
        try:
            credentials.unseal(turn)
            for version_id in (route.key_version_id for route in turn.routes):
                if version_id and version_id not in self._readable_keys:
                    provider_keys.key_of(self._runtime.db, version_id)
                    self._readable_keys[version_id] = True
        except InvalidToken:
            return False
        return True

    def _workers(self) -> list[Process]:
        if (known := self._peers.get(None)) is None:
            try:
                everyone = presence.processes(self._runtime.link)
            except REDIS_ERRORS as error:
                raise Unavailable(str(error)) from None
            known = self._peers[None] = [one for one in everyone if one.role == "worker" and one.is_alive]
        return known
