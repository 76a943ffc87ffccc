"""Calls the scripted provider through an adapter and its SDK, with no turn around the call."""

from dataclasses import replace

from models import catalog
from models.domain.blocks import Text
from models.domain.routes import Key
from models.domain.spec import ModelSelection, Spec
from models.domain.tools import Tool
from tasks.providers import calling
from tasks.providers.account import Account
from tasks.providers.clients import Clients
from tasks.providers.conversation import Entry
from tasks.providers.failures import ProviderError
from tasks.providers.prompt import Prompt
from tasks.runtime import running
from tests.support.api import MODELS, Script


def prompt_for(provider, script, schema=None, name="lookup", **account):
    model = catalog.find(provider, MODELS[provider])
    tools = [Tool(name, "A tool.", schema, "host")] if schema else []
    spec, entries = Spec(ModelSelection(provider, MODELS[provider])), [Entry("user", [Text(script.text)], 1)]
    return Prompt(Account(provider, Key("key"), **account), spec, model, entries, tools)


def call(prompt, clients=None):
    """With clients of its own, unless it is given some."""
    if clients:
        return calling.call(clients, prompt)
    with running(own := Clients()):
        return calling.call(own, prompt)


def ask(provider, **step):
    """The Reply, or the ProviderError."""
    try:
        return call(replace(prompt_for(provider, Script(step)), may_be_empty=True))
    except ProviderError as error:
        return error


def calls_of(reply):
    return [[use.name, use.input] for use in reply.calls]
