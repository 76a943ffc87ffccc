"""One iteration's call to the model, with its retries and its checkpoint."""

import random
import time
from functools import partial

import structlog

from models import budget, catalog, decide
from models.codec import Json
from models.records import Turn
from models.settings import settings
from models.tools import Toolbox
from tasks import providers, shutdown
from tasks.checkpoints import Checkpoints
from tasks.context import Context
from tasks.previews import previewer
from tasks.providers.failures import ProviderError
from tasks.providers.prompt import Prompt

log = structlog.get_logger()


def call_model(run: Checkpoints, context: Context, spec: Json, tools: Toolbox, api_key: str) -> None:
    """Writes the reply or the failure, or nothing if the turn is stopped between tries."""
    prompt, tries = _prompt(run.turn, context, spec, tools, api_key), settings().provider_tries
    for retry in range(tries + 1):
        try:
            with run.until_deadline():
                reply = providers.call(prompt, previewer(run, retry))
        except ProviderError as error:
            log.warning("model call failed", provider=prompt.provider, reason=error.kind, status=error.status)
            if error.blames_reasoning and prompt.replays_reasoning:
                prompt.replays_reasoning = False
                continue
            pause = max(error.retry_after, _backoff(retry))
            if not error.is_passing or retry + 1 >= tries or pause >= run.seconds_left():
                failure = error.failure(prompt.model.context_window_tokens, prompt.max_tokens, bool(context.media_at))
                run.fail(failure, refused_input=error.refuses_input)
                return
            if not _still_wanted_after(pause, run):
                return
        else:
            time.sleep(0)  # the last previews leave before the checkpoint is built
            run.write(partial(decide.decide, reply=reply, spec=spec, tools=tools))
            return


def _backoff(retry: int) -> float:
    return settings().provider_backoff_seconds * 2**retry * random.uniform(0.9, 1.1)


def _still_wanted_after(pause: float, run: Checkpoints) -> bool:
    with run.lease.stoppable():
        shutdown.draining.wait(pause)
    run.reload()
    return run.is_ours and not run.turn.progress.interrupted and not shutdown.draining.is_set()


def _prompt(turn: Turn, context: Context, spec: Json, tools: Toolbox, api_key: str) -> Prompt:
    model, left = catalog.find(turn.provider, turn.model), budget.allowance(turn)
    return Prompt(
        turn.provider,
        turn.model,
        model,
        api_key,
        spec,
        context.for_model(turn.session_id, model),
        tools=list(tools.values()),
        tool_choice=decide.tool_choice(turn, spec),
        allowance=left.tokens if left else None,
        searches_done=turn.progress.searches,
        may_be_empty=turn.progress.output is not None,
    )
