"""Streams recorded from real providers, each with the result worked out apart from our adapters."""

import json

import pytest

from tasks.providers.failures import ProviderError
from tests.support.contract import SHARED, needs_shared
from tests.support.models import ask, calls_of

RECORDINGS = SHARED / "recordings"
EXPECTED = json.loads((RECORDINGS / "expected.json").read_text()) if RECORDINGS.exists() else {}


@needs_shared
@pytest.mark.parametrize("name", EXPECTED)
def test_a_recording_is_read_as_it_was_meant(name):
    folder, expected = name.partition("/")[0], EXPECTED[name]
    reply = ask("local" if folder == "chat" else folder, file=str(RECORDINGS / name))
    if expected.get("error"):
        assert isinstance(reply, ProviderError)
        return
    usage = reply.charge.usage
    assert expected | {"source": None} == {
        "text": reply.text,
        "calls": calls_of(reply),
        "stop": reply.stop,
        "prompt_tokens": usage.prompt_tokens,
        "output_tokens": usage.output_tokens,
        "cached_tokens": usage.cache_read_input_tokens,
        "source": None,
    }
