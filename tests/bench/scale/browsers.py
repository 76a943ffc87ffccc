"""The routes for browsers."""

import uuid
from functools import partial

from turnkeep_client import Client

from tests.bench import adapter
from tests.bench.load import http_session
from tests.bench.scale.conversations import stored
from tests.bench.scale.tools import median_ms, script


async def browsers(system, load):
    """Median milliseconds, each time in a chat of that many messages."""
    client, figures = Client(system.url, system.key), {}
    for count in (10, 1000, 10_000):
        user = f"user-{count}"
        for start in range(0, count, 1000):
            chat = client.create_session(agent_key="default", user_key=user, chat_id="c").id
            messages = stored(min(count, 1000))
            for at in range(0, len(messages), 2 if start == count - 1000 else 1000):  # the newest, a turn each
                client.add_session_messages(chat, messages[at : at + (2 if start == count - 1000 else 1000)])
        async with http_session(client.create_client_token(user, {"model": adapter.MODEL}).token) as http:

            async def call(method, path, body=None, http=http):
                async with http.request(method, f"{system.url}/v1/ui/{path}", json=body and body()) as reply:
                    assert reply.ok and await reply.read()

            for name, request in {
                "messages": ("GET", "ai-sdk/c/messages"),
                "snapshot": ("POST", "ag-ui", lambda: {"threadId": "c", "runId": "r"}),
                "chats": ("GET", "chats"),
                "turn": ("POST", "ai-sdk", a_message),
            }.items():
                if count < 10_000 or name != "turn":  # too long for the model
                    figures[f"{name}, {count}"] = await median_ms(partial(call, *request), 15)
    return figures


def a_message():
    parts = [{"type": "text", "text": script({"deltas": 20})}]
    return {"id": "c", "messages": [{"id": uuid.uuid4().hex, "role": "user", "parts": parts}]}
