"""Finds the credential of each call to a cloud."""

from typing import Any

from gevent.pool import Group

from models import imports
from models.catalog.providers import Platform
from tasks.providers.account import Account
from tasks.providers.clouds.credentials import Credential, Renewer
from tasks.providers.failures import Cause, ProviderError


def cloud(platform: Platform) -> Any:
    return imports.when_needed(f"tasks.providers.clouds.{platform}")


class Keyring:
    def __init__(self, running: Group) -> None:
        self._running, self._renewers = running, dict[str, Renewer]()

    def credential(self, account: Account) -> Credential:
        if account.key.secret:
            return Credential(account.key.secret)
        if not account.is_operators:
            raise ProviderError(Cause.KEY)
        if account.provider not in self._renewers:
            endpoint = account.endpoint
            assert endpoint.platform
            self._renewers[account.provider] = Renewer(cloud(endpoint.platform).OperatorsChain(endpoint), self._running)
        return self._renewers[account.provider].current()
