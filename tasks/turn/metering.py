"""What a turn's calls cost its tenant: their entries for the ledger, and the spend cap."""

from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal

from msgspec import structs

from models.domain.ledger import BYTES_A_TOKEN, TOKENS_A_MEDIUM
from models.domain.reply import Charge
from models.domain.sessions import DEFAULT_TENANT
from models.domain.tries import Purpose
from models.domain.usage import Usage
from models.errors import Unavailable
from models.reads import standings
from models.rules import ledger
from models.storage.database import Database
from tasks.providers.adapters import request_for
from tasks.providers.draft import Draft
from tasks.providers.failures import ProviderError
from tasks.providers.prompt import Prompt
from tasks.turn.checkpoints import Checkpoints


class OverCap(Exception):
    """The tenant's cap forbids a call: it has been reached, or the model has no price."""

    def __init__(self, *, is_unpriced: bool) -> None:
        self.is_unpriced = is_unpriced


class Meter:
    """Of one segment."""

    def __init__(self, db: Database, run: Checkpoints) -> None:
        self._db, self._run = db, run
        self._has_cap = bool(run.tenant and run.tenant.spend_cap)
        self._is_fresh = True  # the segment's load has only just shown whether it has
        self._checkpoint, self._paid_since = run.turn.progress.checkpoint, 0

    def admit(self, prompt: Prompt) -> None:
        """Just before a call, so that only calls in flight can pass the cap."""
        may_be_capped, self._is_fresh = self._has_cap or not self._is_fresh, False
        is_at_cap = may_be_capped and self._read()
        if is_at_cap or (self._has_cap and not prompt.model.prices):
            raise OverCap(is_unpriced=not is_at_cap)

    def is_at_cap(self) -> bool:
        """With a reply in hand, which an outage must not lose. The next call is checked again in any case."""
        try:
            return self._has_cap and self._read()
        except Unavailable:
            return False

    @contextmanager
    def measuring(self, prompt: Prompt, draft: Draft, purpose: Purpose) -> Iterator[list[Charge]]:
        """The call puts its charge in the list. One that ends without, but may have been paid for, gets a guess."""
        reported: list[Charge] = []
        may_be_paid_for = True
        try:
            yield reported
        except ProviderError as error:
            may_be_paid_for = error.may_be_paid_for
            reported += filter(None, [error.charge])
            raise
        finally:
            if reported or (may_be_paid_for and draft.request_checksum is not None):
                charge, run = reported[0] if reported else _guess(prompt, draft), self._run
                entry = ledger.entry(
                    self._next_id(), run.turn, purpose, charge, prompt.model.prices, run.now(), estimated=not reported
                )
                run.entries.append(entry)

    def _read(self) -> bool:
        turn = self._run.turn
        if turn.tenant_key == DEFAULT_TENANT:
            return False
        standing = standings.of(self._db, turn.app_id, turn.tenant_key)
        self._has_cap = bool(standing.spend_cap)
        unrecorded = filter(None, (entry.estimated_cost_usd for entry in self._run.entries))
        return standing.is_at_cap(sum(unrecorded, Decimal(0)))

    def _next_id(self) -> str:
        turn = self._run.turn
        earlier = self._paid_since if turn.progress.checkpoint == self._checkpoint else 0
        self._checkpoint, self._paid_since = turn.progress.checkpoint, earlier + 1
        return ledger.entry_id(turn, earlier)


def _guess(prompt: Prompt, draft: Draft) -> Charge:
    written = sum(len(part.text.encode()) for part in draft.parts) // BYTES_A_TOKEN
    if usage := draft.prompt_usage:
        return Charge(prompt.model_id, structs.replace(usage, output_tokens=written))
    media = [len(attachment.data) for entry in prompt.entries for attachment in entry.attachments()]
    read = (len(request_for(prompt).encoded) - sum(media)) // BYTES_A_TOKEN + TOKENS_A_MEDIUM * len(media)
    return Charge(prompt.model_id, Usage(read, written))
