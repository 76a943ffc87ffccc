"""How long, and how often, one model call is tried."""

import random
import time
from dataclasses import dataclass, field

from models.settings import ProviderSettings
from tasks.providers.failures import Cause, ProviderError

LONGEST_BACKOFF = 16  # times the first


@dataclass
class Patience:
    """A failure that cost nothing is waited out. One that may have been paid for gets a few tries."""

    settings: ProviderSettings
    since: float = field(default_factory=time.monotonic)
    failures: int = 0
    paid_tries: int = 0
    last_cause: Cause | None = None

    @property
    def ends_at(self) -> float:
        return self.since + self.settings.provider_patience_seconds

    def pause_after(self, error: ProviderError) -> float | None:
        """None once it is time to give up."""
        self.failures, self.last_cause = self.failures + 1, error.cause
        self.paid_tries += error.may_be_paid_for
        if not error.is_passing or self.paid_tries >= self.settings.provider_tries:
            return None
        if not error.may_be_paid_for and time.monotonic() >= self.ends_at:
            return None
        backoff = self.settings.provider_backoff_seconds * min(2 ** (self.failures - 1), LONGEST_BACKOFF)
        return max(error.complaint.retry_after, backoff * random.uniform(0.9, 1.1))
