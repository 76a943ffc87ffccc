"""A receiver of callbacks and notifications: its turns need no process that follows them.

flask --app examples.receiver run --cert cert.pem --key key.pem
flask --app examples.receiver ask https://HOST/turnkeep "Where is order 1042?"
"""

import os
from typing import Any

import click
from flask import Flask, abort, request
from turnkeep_client import Callback, Client, InvalidSignature, NoAnswer, Tool, ToolError, verify

MODEL = os.environ.get("TURNKEEP_MODEL", "anthropic/claude-sonnet-5")
SECRET = os.environ["TURNKEEP_SIGNING_SECRET"]

app = Flask(__name__)
app.config["MAX_CONTENT_LENGTH"] = 1024 * 1024
client = Client()
reported: set[str] = set()  # deliveries can repeat; in your own, this is a unique column


@Tool
def order_status(order_id: str) -> str:
    """Look up where an order is."""
    if order_id != "1042":
        raise ToolError("There is no such order.")
    return "shipped"


@app.post("/turnkeep")
def receive() -> dict[str, Any]:
    try:
        delivery = verify(request.get_data(), request.headers, SECRET)
    except InvalidSignature:
        abort(401)
    if isinstance(delivery, Callback):
        try:
            run_tool = order_status.bind(delivery.call)
            return {"content": run_tool()}
        except ToolError as error:
            return {"content": str(error), "is_error": True}
    if delivery.event == "invocation.settled" and delivery.delivery_id not in reported:
        report(delivery.invocation_id)
        reported.add(delivery.delivery_id)
    return {}


def report(turn_id: str) -> None:
    try:
        click.echo(f"{turn_id}: {client.attach(turn_id).answer().text}")
    except NoAnswer as ending:
        click.echo(ending)


@app.cli.command()
@click.argument("url")
@click.argument("question")
def ask(url: str, question: str) -> None:
    """Start a turn that calls back to URL, and exit."""
    tools = [order_status.declaration(callback_url=url)]
    click.echo(client.start(question, model=MODEL, tools=tools, notify={"url": url}).id)
