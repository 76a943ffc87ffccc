"""One try of a model call, within the turn's limits, and its record."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import structlog

from models.catalog.prices import priced
from models.domain.reply import Charge, Reply
from models.domain.tries import ProviderFault, Purpose, Recipe, Record, Try
from models.domain.usage import Usage
from tasks.providers import calling
from tasks.providers.account import Account
from tasks.providers.draft import Draft
from tasks.providers.failures import Cause, ProviderError
from tasks.providers.prompt import Prompt
from tasks.turn.checkpoints import Checkpoints
from tasks.turn.kit import Kit
from tasks.turn.metering import Meter
from tasks.worker.shares import Share

log = structlog.get_logger()

MAX_WORDS_CHARACTERS = 2000


class Trying:
    def __init__(self, kit: Kit, run: Checkpoints, share: Share) -> None:
        self._clients, self._run, self._share = kit.clients, run, share
        self.meter = Meter(kit.runtime.db, run)

    def call(self, prompt: Prompt, recipe: Recipe, draft: Draft) -> Reply:
        run = self._run
        record = Record(
            attempt=run.turn.attempt,
            iteration=run.turn.progress.iteration + 1,
            purpose="compaction" if recipe.summarized_entries else "turn",
            provider=prompt.provider,
            model=prompt.model_id,
            outcome="cut_off",  # if the turn is stopped in the middle
            recipe=recipe,
        )
        with run.until_deadline(), self._share.calling(prompt.provider):
            self.meter.admit(prompt)
            with self._timed(record, draft), self.meter.measuring(prompt, draft, record.purpose) as charges:
                charges.append((reply := self._ask(prompt, draft, record)).charge)
                return reply

    def _ask(self, prompt: Prompt, draft: Draft, record: Record) -> Reply:
        try:
            reply = calling.call(self._clients, prompt, draft)
        except ProviderError as error:
            _log(prompt, error, record.purpose)
            record.outcome = "cut_off" if error.cause is Cause.CUT_OFF else "failed"
            record.error, record.usage = _fault(error, prompt.account), _usage(error.charge, prompt)
            raise
        record.outcome, record.usage = "ok", _usage(reply.charge, prompt)
        return reply

    @contextmanager
    def _timed(self, record: Record, draft: Draft) -> Iterator[None]:
        run, started = self._run, time.monotonic()
        run.tries.append(Try(run.session.id, run.turn.id, run.now(), record))
        try:
            yield
        finally:
            record.duration_ms = round((time.monotonic() - started) * 1000)
            record.first_token_ms = round((draft.began_at - started) * 1000) if draft.began_at else None
            record.request_checksum = draft.request_checksum


def _usage(charge: Charge | None, prompt: Prompt) -> Usage | None:
    return priced(charge.usage, prompt.model.prices) if charge else None


def _fault(error: ProviderError, account: Account) -> ProviderFault:
    said = error.complaint
    message = account.masked(said.message or said.words)[:MAX_WORDS_CHARACTERS] or error.cause.message
    return ProviderFault(said.status, said.type and account.masked(said.type), message, said.request_id)


def _log(prompt: Prompt, error: ProviderError, purpose: Purpose) -> None:
    log.warning(
        "model call failed" if purpose == "turn" else "a call for a summary failed",
        provider=prompt.provider,
        model=prompt.model_id,
        reason=error.kind,
        cause=error.cause.name.lower(),
        status=error.complaint.status,
        error_type=error.complaint.type,
        provider_request_id=error.complaint.request_id,
    )
