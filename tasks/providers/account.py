"""A provider, and the key with which it is called."""

import re
from typing import NamedTuple

from models import catalog
from models.catalog import Provider
from models.domain.routes import Key

SHORTEST_SECRET = 6
# Providers quote keys whole or in part, and a cloud's token is not known here.
LIKE_A_KEY = re.compile(
    r"\b(?:sk|xai|gsk|ya29)[-_.][\w*.-]{6,}|\b(?:AIza|AKIA|ASIA|ABSK|eyJ)[\w*.+/=-]{10,}|(?<=Bearer )\S+"
)


class Account(NamedTuple):
    provider: str
    key: Key
    is_operators: bool = False  # the key is the installation's own, and not an App's, a tenant's or a caller's

    @property
    def endpoint(self) -> Provider:
        return catalog.installed()[self.provider]

    def masked(self, words: str) -> str:
        """A provider's words, less any key."""
        for secret in (self.key.secret, *self.endpoint.headers.values()):
            if len(secret) >= SHORTEST_SECRET:
                words = words.replace(secret, "<key>")
        return LIKE_A_KEY.sub("<key>", words)
