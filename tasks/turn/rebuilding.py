"""Builds a try's request again from the transcript, since storing each would cost more than the transcript itself."""

from dataclasses import replace
from typing import Any

from msgspec import Struct, convert, structs

from models import catalog
from models.codec import Json
from models.domain.blocks import Written
from models.domain.routes import Key
from models.domain.state import State
from models.domain.tools import toolbox
from models.domain.tries import Recipe, Record
from models.errors import not_found
from models.reads import feed
from models.storage.store import Store
from tasks.providers.account import Account
from tasks.providers.adapters import request_for
from tasks.providers.conversation import Answer, Attachment, Entry
from tasks.providers.prompt import Concessions, Prompt
from tasks.turn import prompting, summary_prompts
from tasks.turn.context import MAX_HISTORY_BYTES, Context

PRIVATE = "[private]"
# The members of a provider's own blocks that say what a block is, and nothing of what it holds.
STRUCTURAL = ("type", "id", "role", "name", "phase", "status", "format", "tool_use_id")


class ModelCallRequest(Struct):
    body: Json
    is_exact: bool  # but for its placeholders


def rebuild(store: Store, state: State, record: Record) -> ModelCallRequest:
    if record.provider not in catalog.installed():
        raise not_found("provider of this call")
    prompt = _prompt(store, state, record)
    is_exact = request_for(prompt).checksum == record.request_checksum
    shown = [Entry(entry.role, [_shown(item, record.provider) for item in entry.items], 0) for entry in prompt.entries]
    return ModelCallRequest(request_for(replace(prompt, entries=shown)).body, is_exact)


def _prompt(store: Store, state: State, record: Record) -> Prompt:
    turn, recipe = state.the_turn, record.recipe
    then = {"iteration": record.iteration - 1, "route": recipe.route, "searches": recipe.searches_done}
    turn = structs.replace(turn, progress=structs.replace(turn.progress, **then))
    account, without = Account(record.provider, Key("")), convert(recipe.concessions, Concessions)
    context, policy = _context(store, state, recipe), state.session.compaction
    if recipe.summarized_entries and policy:
        transcript = summary_prompts.transcript(context.entries[: recipe.summarized_entries])
        return summary_prompts.prompt(policy, turn.route, account, transcript, without)
    spec = store.spec(turn)
    tools = toolbox(spec, store.discovered_tools(turn) or [])
    prompt = prompting.next_prompt(store.db, turn, spec, tools, context, account, without)
    if recipe.asks_to_call_again:
        prompting.ask_to_call_again(prompt)
    return replace(prompt, allowance=recipe.allowance)


def _context(store: Store, state: State, recipe: Recipe) -> Context:
    """As it was before the turn's ending, or a later turn, could leave any messages out."""
    context, session, turn_id = Context(), state.session, state.the_turn.id
    if recipe.summary_through:
        context.begin_with(store.summary_through(session, recipe.summary_through))
    while context.through < recipe.through_sequence:
        page = feed.messages_between(store.db, session, context.through, recipe.through_sequence)
        if context.size > MAX_HISTORY_BYTES:
            raise not_found("history of this call")
        for message in page:
            message.omitted &= message.invocation_id != turn_id
            if message.replaced_at and message.replaced_at > recipe.through_sequence:
                message.replaced_at = None
        context.extend(page, turn_id)
    return context


def _shown(item: Any, provider: str) -> Any:
    match item:
        case Attachment():
            return structs.replace(item, data=f"[{item.size} bytes]")
        case Answer(content=list(parts)):
            return structs.replace(item, content=[_shown(part, provider) for part in parts])
        case Written():
            return item.with_native(provider, _masked(item.native(provider)))
    return item


def _masked(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: member if name in STRUCTURAL else _masked(member) for name, member in value.items()}
    if isinstance(value, list):
        return [_masked(item) for item in value]
    return PRIVATE if isinstance(value, str) else value
