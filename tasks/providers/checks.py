"""Tries what the catalog promises of a model against the real endpoint, with a few short calls."""

import base64
import io
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, Literal, NamedTuple

import gevent
from PIL import Image

from models import catalog
from models.domain import schema_subset
from models.domain.blocks import Text
from models.domain.reply import Reply
from models.domain.spec import (
    Effort,
    HostTool,
    ModelSelection,
    ProviderTool,
    Reasoning,
    Sampling,
    Spec,
    StructuredOutput,
    ToolChoice,
    ToolChoiceMode,
    WebSearch,
)
from models.domain.tools import SUBMIT, toolbox
from tasks.providers import calling
from tasks.providers.account import Account
from tasks.providers.clients import Clients
from tasks.providers.concessions import concede
from tasks.providers.conversation import Answer, Attachment, Entry, Item
from tasks.providers.failures import ProviderError
from tasks.providers.prompt import Concessions, Prompt

MAX_TOKENS, SECONDS = 4096, 120
SAY_HELLO = "Say hello, in one short sentence."
ASK_WEATHER = "What is the weather in Paris? Call the get_weather tool."
CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
WEATHER = HostTool("get_weather", "Get the current weather in a city.", CITY)


class Finding(NamedTuple):
    subject: str
    verdict: Literal["ok", "FAIL"]
    detail: str


class Shortfall(Exception):
    """The call worked, but the model did not do as it was asked."""


class Checker:
    def __init__(self, clients: Clients, account: Account, model_id: str) -> None:
        self._clients = clients
        self._account, self._selection = account, ModelSelection(account.provider, model_id)
        self._model = catalog.find(account.provider, model_id)
        self._given_up: list[str] = []

    def checks(self) -> dict[str, Callable[[], str]]:
        """Each returns what it saw, or raises."""
        model = self._model
        checks = {"text": self._text, "tool round trip": self._round_trip, "structured output": self._structured}
        if model.temperature:
            checks["temperature"] = partial(self._accepted, sampling=Sampling(0))
        for effort in model.efforts:
            checks[f"effort {effort}"] = partial(self._effort, effort)
        if model.budget_tokens:
            checks["thinking budget"] = partial(
                self._accepted, reasoning=Reasoning(budget_tokens=model.budget_tokens[0])
            )
        for mode in model.tool_choices:
            if mode != "auto":
                checks[f"tool choice {mode}"] = partial(self._tool_choice, mode)
        if model.web_search:
            checks["web search"] = self._web_search
        for media_type in model.media_types:
            checks[media_type] = partial(self._medium, media_type)
        return checks

    def findings(self) -> Iterator[Finding]:
        """Stops after a plain call fails, since the rest would fail the same way."""
        for subject in self.checks():
            yield (finding := self.check(subject))
            if subject == "text" and finding.verdict != "ok":
                return

    def check(self, subject: str) -> Finding:
        self._given_up = []
        try:
            with gevent.Timeout(SECONDS, Shortfall(f"There was no whole answer within {SECONDS} s.")):
                seen = self.checks()[subject]()
        except Shortfall as shortfall:
            return Finding(subject, "FAIL", str(shortfall))
        except ProviderError as error:
            said = self._account.masked(error.complaint.words or error.complaint.type or "")
            return Finding(subject, "FAIL", error.message + (f" It said: {_quoted(said, 400)}" if said else ""))
        refused = f" (the provider refused, and we went without: {', '.join(self._given_up)})" if self._given_up else ""
        return Finding(subject, "ok", seen + refused)

    def _ask(self, *conversation: str | Entry, **members: Any) -> Reply:
        spec, without = Spec(self._selection, **members), Concessions()
        entries = [Entry("user", [Text(one)], 0) if isinstance(one, str) else one for one in conversation]
        tools, choice = list(toolbox(spec, []).values()), spec.tool_choice or ToolChoice("auto")
        while True:
            prompt = Prompt(self._account, spec, self._model, entries, tools, choice, MAX_TOKENS, without=without)
            try:
                return calling.call(self._clients, prompt)
            except ProviderError as error:
                if not (given_up := concede(prompt, error)):
                    raise
                self._given_up.append(given_up.replace("_", " "))

    def _text(self) -> str:
        reply = self._ask(SAY_HELLO)
        usage = reply.charge.usage
        if not usage.output_tokens:
            raise Shortfall("It answered, but reported no usage, so limits on tokens and cost cannot work.")
        return f"{_quoted(reply.text)}, in {usage.prompt_tokens} + {usage.output_tokens} tokens"

    def _forcing(self) -> ToolChoice | None:
        return ToolChoice("required") if "required" in self._model.tool_choices else None

    def _round_trip(self, **members: Any) -> str:
        first = self._ask(ASK_WEATHER, tools=(WEATHER,), **members or {"tool_choice": self._forcing()})
        _require_call(first, WEATHER.name)
        answers: list[Item] = [
            Answer(call.id, call.name, position, "It is 17 degrees and foggy.", False)
            for position, call in enumerate(first.calls)
        ]
        history = Entry("assistant", [*first.content], 0), Entry("tool", answers, 0)
        second = self._ask(ASK_WEATHER, *history, tools=(WEATHER,), tool_choice=ToolChoice("none"), **members)
        if "17" not in second.text and "fog" not in second.text.lower():
            raise Shortfall(f"It called the tool, but its answer ignores the result: {_quoted(second.text)}")
        return f"called {WEATHER.name} with {first.calls[0].input}, then said {_quoted(second.text)}"

    def _structured(self) -> str:
        question = f"Which city is the capital of France? Submit it with the {SUBMIT} tool."
        reply = self._ask(question, structured_output=StructuredOutput(CITY), tool_choice=self._forcing())
        _require_call(reply, SUBMIT)
        if not schema_subset.validator(CITY).is_valid(submitted := reply.calls[0].input):
            raise Shortfall(f"It submitted {submitted}, which does not match the schema.")
        return f"submitted {submitted}"

    def _accepted(self, **members: Any) -> str:
        self._ask(SAY_HELLO, **members)
        return "accepted"

    def _effort(self, effort: Effort) -> str:
        """The first goes through a tool call, which is where replayed reasoning is checked."""
        if effort != self._model.efforts[0]:
            return self._accepted(reasoning=Reasoning(effort))
        self._round_trip(reasoning=Reasoning(effort))
        return "accepted, through a tool round trip"

    def _tool_choice(self, mode: ToolChoiceMode) -> str:
        choice = ToolChoice(mode, WEATHER.name if mode == "named" else None)
        reply = self._ask(ASK_WEATHER, tools=(WEATHER,), tool_choice=choice)
        if mode != "none":
            _require_call(reply, WEATHER.name)
        elif reply.calls:
            raise Shortfall("It called a tool all the same.")
        return "obeyed"

    def _web_search(self) -> str:
        search = ProviderTool("web_search", WebSearch(max_uses=1))
        if not self._ask("Search the web for today's news, and give one headline.", provider_tools=(search,)).searches:
            raise Shortfall("It did not search.")
        return "searched"

    def _medium(self, media_type: str) -> str:
        Image.new("RGB", (64, 64), "red").save(saved := io.BytesIO(), media_type.partition("/")[2])
        attachment = Attachment(media_type, saved.tell(), data=base64.b64encode(saved.getvalue()).decode())
        reply = self._ask(Entry("user", [attachment, Text("What colour is this? Answer in one word.")], 0))
        if "red" not in reply.text.lower():
            raise Shortfall(f"Shown a red square, it said {_quoted(reply.text)}")
        return "read"


def _require_call(reply: Reply, name: str) -> None:
    if not reply.calls:
        raise Shortfall(f"It called no tool, and said {_quoted(reply.text)}")
    if reply.calls[0].name != name or reply.calls[0].unreadable_input is not None:
        raise Shortfall(f"It did not call {name} with a JSON object.")


def _quoted(text: str, most: int = 60) -> str:
    """On one line, and with nothing that a terminal would obey."""
    plain = " ".join(text.split())
    return repr(plain[:most] + "…" if len(plain) > most else plain)
