"""Calls the scripted provider through an adapter and its SDK, with no turn around the call."""

from dataclasses import replace

from models import catalog
from models.blocks import Text
from models.spec import ModelSelection, Spec
from models.tools import Tool
from tasks import providers
from tasks.entries import Entry
from tasks.providers.clients import Account
from tasks.providers.failures import ProviderError
from tasks.providers.prompt import Prompt
from tests.support.api import MODELS, Script


def prompt_for(provider, script, schema=None, name="lookup", **account):
    model = catalog.find(provider, MODELS[provider])
    tools = [Tool(name, "A tool.", schema, "host")] if schema else []
    spec, entries = Spec(ModelSelection(provider, MODELS[provider])), [Entry("user", [Text(script.text)], 1)]
    return Prompt(Account(provider, "key", **account), spec, model, entries, tools)


def ask(provider, **step):
    """The Reply, or the ProviderError."""
    try:
        return providers.call(replace(prompt_for(provider, Script(step)), may_be_empty=True))
    except ProviderError as error:
        return error


def calls_of(reply):
    return [[call.name, call.input] for call in reply.calls]
