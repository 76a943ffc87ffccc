"""Builds a turn's next Prompt from its state and its Session's history."""

from functools import cache, partial
from typing import Any

from msgspec import structs, to_builtins

from models import catalog
from models.catalog import Model
from models.domain.blocks import Text
from models.domain.spec import ModelSelection, Spec
from models.domain.tools import Toolbox
from models.domain.tries import Recipe
from models.domain.turns import Turn
from models.rules import budget, decide
from models.storage import media
from models.storage.database import Database
from tasks.providers.account import Account
from tasks.providers.conversation import Entry
from tasks.providers.prompt import Concessions, Prompt
from tasks.turn.attachments import Room
from tasks.turn.context import Context

# What a tool may show to a model that the catalog does not describe.
COMMON_IMAGE_TYPES = ("image/jpeg", "image/png", "image/webp")
CALL_AGAIN = Text(
    "<system-reminder>Your last tool call could not be read. Make it again, in valid JSON.</system-reminder>"
)


def next_prompt(
    db: Database, turn: Turn, spec: Spec, tools: Toolbox, context: Context, account: Account, without: Concessions
) -> Prompt:
    route = turn.route
    model = catalog.find(route.provider, route.model)
    left = budget.allowance(turn, model.prices)
    follows_results = turn.progress.iteration > 0 and context.entries[-1].role == "tool"
    return Prompt(
        account=account,
        spec=structs.replace(spec, model=ModelSelection(route.provider, route.model)) if turn.progress.route else spec,
        model=model,
        entries=_with_media(db, turn, model, context, without),
        tools=list(tools.values()),
        tool_choice=decide.tool_choice(turn, spec),
        allowance=left.tokens if left else None,
        searches_done=turn.progress.searches,
        may_be_empty=follows_results or turn.progress.output is not None,
        has_earlier_media=any(not _is_input(context.entries[index], turn) for index in context.media_at),
        without=without,
    )


def recipe(prompt: Prompt, turn: Turn, context: Context, **more: Any) -> Recipe:
    return Recipe(
        through_sequence=context.through,
        summary_through=context.summary_through,
        route=turn.progress.route,
        allowance=prompt.allowance,
        searches_done=prompt.searches_done,
        concessions=to_builtins(prompt.without),
        **more,
    )


def ask_to_call_again(prompt: Prompt) -> None:
    """A model that is sent the same prompt often makes the same slip."""
    prompt.entries = [*prompt.entries, Entry("user", [CALL_AGAIN], 0)]


def _is_input(entry: Entry, turn: Turn) -> bool:
    return entry.sequence == turn.first_sequence


def _with_media(db: Database, turn: Turn, model: Model, context: Context, without: Concessions) -> list[Entry]:
    if not context.media_at:
        return context.entries
    route = turn.route
    protocol = catalog.installed()[route.provider].protocol
    is_described = (route.provider, route.model) in catalog.cataloged() or protocol == "chat"
    room = Room(
        media_types=model.media_types,
        result_media_types=model.media_types if is_described else COMMON_IMAGE_TYPES,
        load=cache(partial(media.load, db, turn.session_id)),
        crowds_must_be_small=protocol == "anthropic",
    )
    entries = list(context.entries)
    for index in sorted(context.media_at, reverse=True):
        is_given_up = without.earlier_media and not _is_input(entries[index], turn)
        entries[index] = (Room((), (), room.load) if is_given_up else room).fill(entries[index])
    return entries
