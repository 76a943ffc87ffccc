"""Replaces the older part of a long conversation, for the model only, with a summary."""

from functools import partial

from models import catalog
from models.domain.blocks import InputBlock, Text
from models.domain.ledger import BYTES_A_TOKEN
from models.domain.reply import Charge
from models.domain.sessions import Compaction
from models.domain.turns import Turn
from models.reads import feed
from models.rules import side_records
from tasks.providers.account import Account
from tasks.providers.concessions import concede
from tasks.providers.draft import Draft
from tasks.providers.failures import Cause, ProviderError
from tasks.providers.prompt import Concessions
from tasks.turn import prompting, summary_prompts
from tasks.turn.checkpoints import Checkpoints
from tasks.turn.context import Context
from tasks.turn.kit import Kit
from tasks.turn.summary_prompts import SUMMARY
from tasks.turn.trying import Trying

SMALLEST_PIECE_CHARACTERS = 4000
UNDER_WAY = "\nThe summary includes the work that you have already done on the request above. Carry on from there."


def boundary(policy: Compaction | None, turn: Turn, context: Context, *, overflowed: bool = False) -> int | None:
    """How many of the oldest entries to summarize now, if any. It never parts a tool call from its result."""
    if not policy or not (overflowed or context.tokens >= policy.trigger_tokens):
        return None
    entries = context.entries
    own = [index for index, entry in enumerate(entries) if entry.sequence >= turn.first_sequence]
    replies = [index for index in own if entries[index].role == "assistant"]
    results = [index for index in own if entries[index].role == "tool"]
    has_earlier_turns = any(0 < entry.sequence < turn.first_sequence for entry in entries)
    # The newest reply and its results stay as they are, since the model has not yet read those.
    read_work = sum(entry.tokens for entry in entries[replies[0] : replies[-1]]) if replies else 0
    own_tokens = sum(entries[index].tokens for index in own)
    is_worth_it = overflowed or (read_work >= policy.trigger_tokens // 4 and own_tokens >= policy.trigger_tokens // 2)
    if read_work and is_worth_it:
        return replies[-1]
    if has_earlier_turns:
        return own[0]
    return results[-1] + 1 if overflowed and results else None


def compact(kit: Kit, run: Checkpoints, trying: Trying, context: Context, count: int, account: Account) -> bool:
    """Summarizes the oldest `count` entries. False if the model gave no whole summary."""
    session, turn, kept = run.session, run.turn, context.entries[count:]
    through = kept[0].sequence - 1 if kept else context.through
    if not (summary := _Summarizer(trying, run, account).summarize(context, count)):
        return False
    content: list[InputBlock] = [Text(SUMMARY.format(summary))]
    if through >= turn.first_sequence:  # the turn's own request stays word for word
        [request] = feed.messages_between(kit.runtime.db, session, turn.first_sequence - 1, turn.first_sequence)
        asked = [block for block in request.content if isinstance(block, InputBlock)]
        content = [*asked, Text(SUMMARY.format(summary) + UNDER_WAY)]
    run.write(partial(side_records.record_summary, through_sequence=through, content=content))
    return True


class _Summarizer:
    """Goes through a transcript that is too long for one call piece by piece, carrying the summary along."""

    def __init__(self, trying: Trying, run: Checkpoints, account: Account) -> None:
        assert run.session.compaction
        self._trying, self._run = trying, run
        self._model = summary_prompts.model_for(run.session.compaction, run.turn.route)
        self._prompt = partial(summary_prompts.prompt, run.session.compaction, run.turn.route, account)

    def summarize(self, context: Context, count: int) -> str | None:
        transcript, summary, without = summary_prompts.transcript(context.entries[:count]), "", Concessions()
        window = catalog.find(self._model.provider, self._model.id).context_window_tokens
        size = window * BYTES_A_TOKEN * 2 // 3 if window else len(transcript)
        while transcript and self._run.is_ours:
            piece = transcript[:size]
            prompt = self._prompt(f"{SUMMARY.format(summary)}\n\n{piece}" if summary else piece, without)
            recipe = prompting.recipe(prompt, self._run.turn, context, summarized_entries=count)
            try:
                reply = self._trying.call(prompt, recipe, Draft())
            except ProviderError as error:
                self._count(error.charge)
                if error.cause is Cause.TOO_LONG and len(piece) > SMALLEST_PIECE_CHARACTERS:
                    size = len(piece) // 2
                elif not concede(prompt, error):
                    return None
            else:
                self._count(reply.charge)
                if reply.stop != "done":  # the history is whole, and a summary that was cut short is not
                    return None
                summary, transcript = reply.text.strip(), transcript[size:]
        return summary

    def _count(self, charge: Charge | None) -> None:
        if charge:
            self._run.write(partial(side_records.charge_for_summary, model_id=self._model.id, charge=charge))
