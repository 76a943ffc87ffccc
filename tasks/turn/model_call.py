"""One iteration's call to the model, with its retries and its checkpoint."""

import random
import re
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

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
from tasks.providers.draft import Part, Step, Watcher
from tasks.providers.failures import Cause, ProviderError
from tasks.providers.prompt import Concessions, Prompt
from tasks.tools.submissions.checking import faults_by_call
from tasks.turn import prompting
from tasks.turn.brakes import Brake
from tasks.turn.checkpoints import Checkpoints
from tasks.turn.context import Context
from tasks.turn.kit import Kit
from tasks.turn.previews import Previewer
from tasks.worker.shares import Share

log = structlog.get_logger()

T = TypeVar("T")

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


class ModelCaller:
    """Makes a segment's model calls. What a provider has refused once is not sent to it again."""

    def __init__(self, kit: Kit, run: Checkpoints, share: Share, spec: Spec, context: Context) -> None:
        self._kit, self._run, self._share, self._spec, self._context = kit, run, share, spec, context
        self._previewer, self._without = Previewer(kit.runtime.sender, run), Concessions()

    def call(self, tools: Toolbox, account: Account) -> None:
        """Writes the reply or the failure, or nothing if the turn is stopped between tries."""
        patience, brake = Patience(self._kit.runtime.settings), self._kit.brakes.of(account, self._run.turn.model)
        while self._wait_for_brake(brake, patience):
            pause = self._try(tools, account, brake, patience)
            if pause is None:
                return
            if pause:
                self._rest(partial(self._kit.drain.pause, pause))
            if not self._may_go_on():
                return
            self._run.wait_until_writable()

    def _try(self, tools: Toolbox, account: Account, brake: Brake, patience: Patience) -> float | None:
        """Returns the pause before the next try, if there is to be one."""
        run, runtime = self._run, self._kit.runtime
        prompt = prompting.next_prompt(runtime.db, run.turn, self._spec, tools, self._context, account, self._without)
        if patience.last_cause is Cause.GARBLED_CALL:
            prompting.ask_to_call_again(prompt)
        try:
            with run.until_deadline():
                reply = providers.call(self._kit.clients, prompt, _releasing(brake, self._previewer.next_try()))
        except ProviderError as error:
            log_failure("model call failed", prompt, error)
            return self._after_failure(prompt, error, brake, patience)
        brake.release()
        runtime.sender.flush()
        faults = faults_by_call(reply.calls, tools)
        run.write(partial(decide.decide, reply=reply, spec=self._spec, tools=tools, faults=faults))
        return None

    def _after_failure(self, prompt: Prompt, error: ProviderError, brake: Brake, patience: Patience) -> float | None:
        run = self._run
        if given_up := concede(prompt, error):
            log.info("trying the model call again with less", without=given_up)
            return 0
        pause, failure = patience.pause_after(error), _failure(error, prompt, bool(self._context.media_at))
        if error.is_passing and not error.may_be_paid_for:
            brake.note(run.turn.id, failure, error.complaint.retry_after)
        if pause is None or pause >= run.seconds_left():
            if error.cause is Cause.TOO_LONG:
                raise TooLong(failure)
            run.write(partial(_give_up, error=error, failure=failure))
            return None
        if error.charge:
            run.write(partial(decide.discard, charge=error.charge, spec=self._spec))
        return pause if run.is_ours else None

    def _wait_for_brake(self, brake: Brake, patience: Patience) -> bool:
        """False if the turn has been stopped, or has failed as the tries of others have."""
        longest = patience.settings.provider_backoff_seconds * LONGEST_BACKOFF
        may_try = brake.take_a_try()
        while not may_try:
            is_too_late = brake.next_try_at - time.monotonic() >= self._run.seconds_left()
            if brake.failure and (is_too_late or brake.failed_at >= patience.ends_at):
                self._run.fail(brake.failure)
                return False
            may_try = self._rest(partial(brake.wait_for_a_try, longest, self._kit.drain))
            if not self._may_go_on():
                return False
        return True

    def _rest(self, wait: Callable[[], T]) -> T:
        with self._run.lease.stoppable(), self._share.resting():
            outcome = wait()
        self._run.reload()
        return outcome

    def _may_go_on(self) -> bool:
        return self._run.is_ours and not self._run.turn.progress.interrupted and not self._kit.drain.has_begun


def _releasing(brake: Brake, watcher: Watcher) -> Watcher:
    """The first word of a reply shows that the provider is back."""

    def watch(step: Step, part: Part, text: str) -> None:
        if step == "begin":
            brake.release()
        watcher(step, part, text)

    return watch if brake.failure else watcher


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
