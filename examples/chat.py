"""A streaming chat backend: `flask --app examples.chat run`. It stores nothing, and its replies outlive it.

It has no login. In your own, take the conversation's owner from yours and pass it as `tenant_key`.
"""

import json
import os
from collections.abc import Iterator
from typing import Any

from flask import Flask, Response, request
from turnkeep_client import ApiError, Client, NoAnswer, Turn

MODEL = os.environ.get("TURNKEEP_MODEL", "anthropic/claude-sonnet-5")

app = Flask(__name__)
client = Client()


@app.post("/chats/<chat>")
def say(chat: str) -> Response:
    """The page makes an ID for each message, so sending one again gives the same reply and no second turn."""
    message = request.get_json()
    turn = client.start(
        message["text"],
        model=MODEL,
        instructions="You are a friendly, brief assistant.",
        agent_key="chat",
        session_key=chat,
        idempotency_key=f"{chat}:{message['id']}",
        if_active="interrupt",
    )
    return Response((json.dumps(line) + "\n" for line in edits(turn)), mimetype="application/x-ndjson")


@app.get("/chats/<chat>")
def history(chat: str) -> list[dict[str, str]]:
    sessions = client.list_sessions(agent_key="chat", session_key=chat)
    messages = (message for session in sessions for message in client.list_session_messages(session.id))
    return [{"role": message.role, "text": message.text} for message in messages]


@app.errorhandler(ApiError)
def refused(error: ApiError) -> tuple[dict[str, str], int]:
    status = error.status if error.status in (400, 409, 429) else 502  # the page can do nothing about the others
    return {"error": error.code}, status


def edits(turn: Turn) -> Iterator[dict[str, Any]]:
    """The page applies each as `text = text.slice(0, keep) + add`, counting code points."""
    shown = ""
    try:
        for text in turn.text():
            keep = len(shown) if text.startswith(shown) else 0
            yield {"keep": keep, "add": text[keep:]}
            shown = text
    except NoAnswer as ending:
        yield {"done": False, "reason": ending.invocation.stop_reason or ending.invocation.status}
    else:
        yield {"done": True}
