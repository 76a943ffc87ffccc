"""A provider, and the key with which it is called."""

from typing import NamedTuple

from models import catalog
from models.catalog import Provider
from models.domain.routes import Key


class Account(NamedTuple):
    provider: str
    key: Key
    is_operators: bool = False  # the key is the installation's own, and not an App's, a tenant's or a caller's

    @property
    def endpoint(self) -> Provider:
        return catalog.installed()[self.provider]
