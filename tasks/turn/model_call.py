"""One iteration's call to the model, with its retries and its checkpoint."""

import random
import re
import time
from dataclasses import dataclass, field
from functools import partial

import structlog

from models.domain.spec import Spec
from models.domain.tools import Toolbox
from models.domain.turns import Failure
from models.rules import decide, lifecycle
from models.rules.change import TurnChange
from models.settings import ProviderSettings
from tasks import providers
from tasks.providers.clients import Account
from tasks.providers.concessions import concede
from tasks.providers.failures import Cause, ProviderError
from tasks.providers.prompt import Concessions, Prompt
from tasks.turn import prompting
from tasks.turn.checkpoints import Checkpoints
from tasks.turn.context import Context
from tasks.turn.kit import Kit
from tasks.turn.previews import Previewer

log = structlog.get_logger()

LONGEST_BACKOFF = 16  # times the first
TOKENS_OVER_WINDOW = re.compile(r"(\d{1,9}) tokens > (\d{1,9})")


class TooLong(Exception):
    """The conversation does not fit the model. Nothing has been written, so that a summary can be tried."""

    def __init__(self, failure: Failure) -> None:
        self.failure = failure


@dataclass
class Patience:
    """A failure that cost nothing is waited out. One that may have been paid for gets a few tries."""

    settings: ProviderSettings
    since: float = field(default_factory=time.monotonic)
    failures: int = 0
    paid_tries: int = 0

    def pause_after(self, error: ProviderError) -> float | None:
        """None once it is time to give up."""
        self.failures += 1
        self.paid_tries += error.may_be_paid_for
        if not error.is_passing or self.paid_tries >= self.settings.provider_tries:
            return None
        if not error.may_be_paid_for and time.monotonic() - self.since >= self.settings.provider_patience_seconds:
            return None
        backoff = self.settings.provider_backoff_seconds * min(2 ** (self.failures - 1), LONGEST_BACKOFF)
        return max(error.complaint.retry_after, backoff * random.uniform(0.9, 1.1))


class ModelCaller:
    """Makes a segment's model calls. What a provider has refused once is not sent to it again."""

    def __init__(self, kit: Kit, run: Checkpoints, spec: Spec, context: Context) -> None:
        self._kit, self._run, self._spec, self._context = kit, run, spec, context
        self._previewer, self._without = Previewer(kit.runtime.sender, run), Concessions()

    def call(self, tools: Toolbox, account: Account) -> None:
        """Writes the reply or the failure, or nothing if the turn is stopped between tries."""
        run, runtime = self._run, self._kit.runtime
        patience, last_cause = Patience(runtime.settings), None
        while True:
            prompt = prompting.next_prompt(
                runtime.db, run.turn, self._spec, tools, self._context, account, self._without
            )
            if last_cause is Cause.GARBLED_CALL:
                prompting.ask_to_call_again(prompt)
            try:
                with run.until_deadline():
                    reply = providers.call(self._kit.clients, prompt, self._previewer.next_try())
            except ProviderError as error:
                log_failure("model call failed", prompt, error)
                if not self._prepare_retry(prompt, error, patience):
                    return None
                last_cause = error.cause
            else:
                runtime.sender.flush()
                return run.write(partial(decide.decide, reply=reply, spec=self._spec, tools=tools))

    def _prepare_retry(self, prompt: Prompt, error: ProviderError, patience: Patience) -> bool:
        run = self._run
        if given_up := concede(prompt, error):
            log.info("trying the model call again with less", without=given_up)
            return True
        pause = patience.pause_after(error)
        if pause is None or pause >= run.seconds_left():
            failure = _failure(error, prompt, bool(self._context.media_at))
            if error.cause is Cause.TOO_LONG:
                raise TooLong(failure)
            run.write(partial(_give_up, error=error, failure=failure))
            return False
        if error.charge:
            run.write(partial(decide.discard, charge=error.charge, spec=self._spec))
        if run.is_ours:
            with run.lease.stoppable():
                self._kit.drain.pause(pause)
            run.reload()
        return run.is_ours and not run.turn.progress.interrupted and not self._kit.drain.has_begun


def log_failure(event: str, prompt: Prompt, error: ProviderError) -> None:
    log.warning(
        event,
        provider=prompt.provider,
        model=prompt.model_id,
        reason=error.kind,
        cause=error.cause.name.lower(),
        status=error.complaint.status,
        error_type=error.complaint.type,
        provider_request_id=error.complaint.request_id,
    )


def _give_up(change: TurnChange, error: ProviderError, failure: Failure) -> None:
    if error.charge:
        decide.count(change, error.charge)
    lifecycle.fail(change, failure, refused_input=error.refuses_input)


def _failure(error: ProviderError, prompt: Prompt, has_media: bool) -> Failure:
    words = error.complaint.words
    if error.cause is Cause.MEDIA and has_media:
        modality = "image" if "image" in words.lower() else "document"
        return Failure("input_media_rejected", error.cause.message, {"modality": modality})
    if error.cause is Cause.TOO_LONG:
        counts = {
            "context_window_tokens": prompt.model.context_window_tokens,
            "requested_output_tokens": prompt.max_tokens,
        }
        if stated := TOKENS_OVER_WINDOW.search(words):
            counts |= {"input_tokens": int(stated[1]), "context_window_tokens": int(stated[2])}
        known = {name: count for name, count in counts.items() if count}
        return Failure("context_window_exceeded", error.cause.message, known)
    if error.cause is Cause.MEDIA:
        error.cause = Cause.REJECTED
    return Failure("provider_error", error.message, {"provider_failure_class": error.kind})
