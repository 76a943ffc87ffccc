"""A streaming chat backend. It stores nothing, and its replies outlive it and the page.

flask --app examples.chat run      (the web server)
flask --app examples.chat tools    (the tool worker)

It has no login. In your own, take the conversation's owner from yours and pass it as `tenant_key`.
"""

import json
import os
from collections.abc import Iterator
from typing import Any

from flask import Flask, Response, request
from turnkeep_client import ApiError, Client, NoAnswer, Tool, ToolCall, Turn

MODEL = os.environ.get("TURNKEEP_MODEL", "anthropic/claude-sonnet-5")

app = Flask(__name__)
client = Client()


def order_status(order_id: str, call: ToolCall) -> str:
    """Look up where an order is."""
    print(f"Looking up {order_id} for tenant {call.tenant_key}", flush=True)  # which the model cannot choose
    return "shipped"


@app.cli.command()
def tools() -> None:
    """Answers tool calls, whether or not a page is still open."""
    client.serve([order_status], agent_key="chat")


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
        tools=[Tool(order_status).declaration()],
        if_active="queue",
        replaces=message.get("replaces"),
    )
    return Response((json.dumps(line) + "\n" for line in edits(turn)), mimetype="application/x-ndjson")


@app.post("/chats/<chat>/stop")
def stop(chat: str) -> dict[str, Any]:
    for session in client.list_sessions(agent_key="chat", session_key=chat):
        if session.active_invocation_id:
            client.stop(session.active_invocation_id)
    return {}


@app.get("/chats/<chat>")
def history(chat: str) -> list[dict[str, str]]:
    sessions = client.list_sessions(agent_key="chat", session_key=chat)
    messages = (message for session in sessions for message in client.list_session_messages(session.id, current=True))
    return [{"role": one.role, "text": one.text, "turn": one.invocation_id} for one in messages if one.text]


@app.errorhandler(ApiError)
def refused(error: ApiError) -> tuple[dict[str, str], int]:
    status = error.status if error.status in (400, 409, 429) else 502  # the page can do nothing about the others
    return {"error": error.code}, status


def edits(turn: Turn) -> Iterator[dict[str, Any]]:
    """The page applies each as `text = text.slice(0, keep) + add`, counting code points."""
    shown = ""
    try:
        for text in turn.text(wait=True):
            keep = len(shown) if text.startswith(shown) else 0
            yield {"keep": keep, "add": text[keep:]}
            shown = text
    except NoAnswer as ending:
        yield {"done": False, "reason": ending.invocation.stop_reason or ending.invocation.status}
    else:
        yield {"done": True}
