"""One iteration's call to the model, with its retries, its fallback and its checkpoint."""

import re
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import TypeVar

import structlog

from models.domain.reply import Charge
from models.domain.spec import Spec
from models.domain.tools import Toolbox
from models.domain.turns import Failure
from models.rules import decide, lifecycle
from models.rules.change import TurnChange
from tasks.providers.account import Account
from tasks.providers.concessions import concede
from tasks.providers.draft import Draft, Part, Step, Watcher
from tasks.providers.failures import Cause, ProviderError
from tasks.providers.prompt import Concessions, Prompt
from tasks.turn import prompting
from tasks.turn.brakes import Brake
from tasks.turn.checkpoints import Checkpoints
from tasks.turn.context import Context
from tasks.turn.kit import Kit
from tasks.turn.patience import LONGEST_BACKOFF, Patience
from tasks.turn.previews import Previewer
from tasks.turn.trying import Trying
from tasks.worker.shares import Share

log = structlog.get_logger()

T = TypeVar("T")

TOKENS_OVER_WINDOW = re.compile(r"(\d{1,9}) tokens > (\d{1,9})")


class TooLong(Exception):
    """The conversation does not fit the model. Nothing has been written, so that a summary can be tried."""

    def __init__(self, failure: Failure) -> None:
        self.failure = failure


class ModelCaller:
    """Makes a segment's model calls. What a provider has refused once is not sent to it again."""

    def __init__(self, kit: Kit, run: Checkpoints, share: Share, spec: Spec, context: Context) -> None:
        self._kit, self._run, self._share, self._spec, self._context = kit, run, share, spec, context
        self.trying, self._previewer = Trying(kit, run, share), Previewer(kit.audiences, run)
        self._without: defaultdict[int, Concessions] = defaultdict(Concessions)  # by route
        self.draft = Draft()  # of the last try, until its reply is stored

    def call(self, tools: Toolbox, account: Account) -> None:
        """Writes the reply, the failure or the move to a fallback; or nothing if the turn is stopped between tries."""
        patience, brake = Patience(self._kit.runtime.settings), self._kit.brakes.of(account, self._run.turn.route.model)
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
        without = self._without[run.turn.progress.route]
        prompt = prompting.next_prompt(runtime.db, run.turn, self._spec, tools, self._context, account, without)
        if was_garbled := patience.last_cause is Cause.GARBLED_CALL:
            prompting.ask_to_call_again(prompt)
        recipe = prompting.recipe(prompt, run.turn, self._context, asks_to_call_again=was_garbled)
        self.draft = Draft(_releasing(brake, self._previewer.next_try()))
        try:
            with brake.trying():
                reply = self.trying.call(prompt, recipe, self.draft)
        except ProviderError as error:
            return self._after_failure(prompt, error, brake, patience)
        brake.release()
        runtime.sender.flush()
        faults = runtime.checker.faults(run.turn.app_id + run.turn.tenant_key, reply.calls, tools)
        is_at_cap = bool(reply.calls) and self.trying.meter.is_at_cap()
        run.write(partial(decide.decide, reply=reply, spec=self._spec, tools=tools, faults=faults, is_at_cap=is_at_cap))
        self.draft = Draft()
        return None

    def _after_failure(self, prompt: Prompt, error: ProviderError, brake: Brake, patience: Patience) -> float | None:
        run = self._run
        if given_up := concede(prompt, error):
            log.info("trying the model call again with less", without=given_up)
            return 0
        pause, failure = patience.pause_after(error), _failure(error, prompt, bool(self._context.media_at))
        if error.is_the_providers and error.is_passing and not error.had_begun:
            is_certain = run.turn.can_fall_back and error.cause is Cause.UNREACHABLE and not error.complaint.status
            brake.note(run.turn.id, failure, error.complaint.retry_after, is_certain=is_certain)
        is_given_up = pause is None or pause >= run.seconds_left()
        if run.turn.can_fall_back and (error.is_the_providers or (is_given_up and error.is_passing)):
            self.fall_back(error.charge)
        elif is_given_up and error.cause is Cause.TOO_LONG:
            raise TooLong(failure)
        elif is_given_up:
            run.write(partial(_give_up, error=error, failure=failure))
        else:
            if error.charge:
                run.write(partial(decide.discard, charge=error.charge, spec=self._spec))
            return pause if run.is_ours else None
        return None

    def fall_back(self, charge: Charge | None = None) -> None:
        log.info("falling back", provider=self._run.turn.route.provider, model=self._run.turn.route.model)
        self._run.write(partial(decide.fall_back, charge=charge, spec=self._spec))

    def _wait_for_brake(self, brake: Brake, patience: Patience) -> bool:
        """False if the turn has been stopped, has fallen back, or has failed as the tries of others have."""
        longest = patience.settings.provider_backoff_seconds * LONGEST_BACKOFF
        may_try = brake.take_a_try()
        if not may_try and self._run.turn.can_fall_back:
            self.fall_back()
            return False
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
        self._run.store_tries()
        with self._run.lease.stoppable():
            self._share.lend_slot()
            outcome = wait()
            self._share.take_slot_back()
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
