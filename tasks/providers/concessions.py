"""Finds, in a provider's refusal, something that the call can do without."""

import re

from tasks.providers.complaints import any_of
from tasks.providers.failures import Cause, ProviderError
from tasks.providers.offers import Offer
from tasks.providers.prompt import Prompt

FEWEST_MAX_TOKENS = 1024
ODD_REFUSALS = (Cause.PERMISSION, Cause.MODEL)  # for a summary that needs a verified account, and for an unknown item

# Each is a member of Concessions, with the words that call for it. The first that is still to be had is made.
BLAMES = {
    "reasoning_summary": any_of(r"reasoning[. ]summar"),
    "silent_calls": any_of(r"reasoning_content.{0,80}(passed back|missing|required)|missing.{0,20}reasoning_content"),
    "reasoning": any_of(
        r"signature|encrypted.content|reasoning_(content|details)|extra_content|item with id|item_conflict",
        r"\breasoning\W{1,3}(is unsupported|was provided)|\.reasoning\b|\"reasoning\"\]",
        r"thinking.{0,3} block|expected .?thinking",
    ),
    "usage_option": any_of(r"stream_options|include_usage"),
    "max_tokens_name": any_of(r"max_tokens.{0,60}not supported.{0,60}max_completion_tokens"),
}
TOO_MANY_TOKENS = any_of(r"max_?(output_?|completion_|new_)?tokens|in the completion|output tokens")
TOOL_INDEX = re.compile(r"function_?declarations\[(\d+)|tools[.\[](\d+)(?!\d|\]\.function_?d)", re.IGNORECASE)


def concede(prompt: Prompt, error: ProviderError) -> str | None:
    """Adds to the prompt's concessions, and names what was given up. Each is made once, so that tries run out."""
    if error.had_begun or error.charge or not (error.kind == "upstream_rejected" or error.cause in ODD_REFUSALS):
        return None
    without, words = prompt.without, error.complaint.words
    for name, blame in BLAMES.items():
        if blame.search(words) and not getattr(without, name):
            setattr(without, name, True)
            return name
    if error.cause is Cause.SCHEMA:
        return _give_up_on_schemas(prompt, words)
    max_tokens = prompt.max_tokens or 0
    if error.kind == "upstream_rejected" and max_tokens > FEWEST_MAX_TOKENS and TOO_MANY_TOKENS.search(words):
        without.max_tokens = max(max_tokens // 2, FEWEST_MAX_TOKENS)
        return "max_tokens"
    is_about_media = error.cause is Cause.MEDIA or error.complaint.status == 413
    if is_about_media and not without.earlier_media and prompt.has_earlier_media:
        without.earlier_media = True
        return "earlier_media"
    return None


def _give_up_on_schemas(prompt: Prompt, words: str) -> str | None:
    """First on a schema being enforced. Then on an MCP server's tool, which the caller did not write."""
    without, blamed = prompt.without, _blamed(prompt.offers, words)
    if strict := {offer.tool.name for offer in blamed or prompt.offers} - without.loose_tools:
        without.loose_tools |= strict
        return "loose_tools"
    if foreign := {offer.tool.name for offer in blamed if offer.tool.mode == "mcp"}:
        without.dropped_tools |= foreign
        return "dropped_tools"
    return None


def _blamed(offers: list[Offer], words: str) -> list[Offer]:
    indexes = {int(index) for match in TOOL_INDEX.findall(words) for index in match if index}
    names = set(re.findall(r"(?:function|tool|schema\]) \W{0,2}([\w-]+)", words))
    return [offer for index, offer in enumerate(offers) if index in indexes or offer.name in names]
