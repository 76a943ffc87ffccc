"""Whatever stands in any place of a front end's request, the answer is a stream or a refusal."""

import pytest

from tests.browsers.support import Browser, said
from tests.conversations.support import IMAGE

ODD = [None, 7, "", "\0", [[]], {"a": {}}]
CALL = {"toolCallId": "t", "state": "approval-responded", "approval": {"approved": True, "reason": "r"}}
SOURCE = {"type": "data", "value": IMAGE["source"]["data"], "mimeType": "image/png"}
FILE = {"type": "file", "url": f"data:image/png;base64,{SOURCE['value']}", "filename": "f"}
BODIES = [
    ("ai-sdk", {"messages": [said("hi", "m", FILE)], "id": "c", "messageId": "m", "trigger": "submit-message"}),
    ("ai-sdk", {"messages": [{"id": "a", "role": "assistant", "parts": [CALL]}], "id": "c"}),
    (
        "ag-ui",
        {
            "messages": [
                {"id": "t", "role": "tool", "toolCallId": "t", "content": "x", "error": "e"},
                {"id": "u", "role": "user", "content": [{"source": SOURCE, "metadata": {"filename": "f"}}]},
                {"id": "r", "role": "reasoning"},
            ],
            "resume": [{"interruptId": "i", "status": "resolved", "payload": {"approved": True}}],
            "threadId": "c",
            "runId": "r",
            "forwardedProps": {"regenerate": False},
        },
    ),
]


def with_one_oddity(value):
    yield from ODD
    if isinstance(value, dict):
        yield from (value | {name: odd} for name in value for odd in with_one_oddity(value[name]))
    if isinstance(value, list):
        yield from (
            [*value[:at], odd, *value[at + 1 :]] for at in range(len(value)) for odd in with_one_oddity(value[at])
        )


@pytest.mark.infrastructure
@pytest.mark.parametrize(("route", "body"), BODIES, ids=range(len(BODIES)))
def test_no_body_breaks_a_route(api, route, body):
    for number, odd in enumerate(with_one_oddity(body)):
        if number % 100 == 0:  # within one user's rate
            browser = Browser(api, user_key=str(number))
        assert browser.send("POST", f"/v1/ui/{route}", odd).status_code in (200, 400, 404), odd
