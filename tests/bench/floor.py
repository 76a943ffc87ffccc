"""A relay on turnkeep's stack that checks, decides and stores nothing. Its commands are `serve` and `worker`.

It shows what Flask, Celery, Redis and the SDK cost by themselves, so it shares turnkeep's ways of driving them.
"""

import sys
import uuid

import gevent
import msgspec
from flask import Flask, Response, request
from gevent.queue import Queue

from app.http.server import Server
from models import imports
from models.codec import decode, encode
from models.domain.routes import Key
from models.settings import settings
from tasks.bus import wake_ups
from tasks.bus.link import Link
from tasks.bus.sender import Sender
from tasks.bus.signals import Preview, TryId
from tasks.bus.subscriber import listen
from tasks.celery_app import create_celery
from tasks.providers.account import Account
from tasks.providers.clients import Clients
from tasks.providers.sending import exchange
from tasks.providers.wire import Request
from tasks.worker.process import CeleryWorker

ACCOUNT = Account("anthropic", Key("none"))
NO_PLACE = {"invocation_id": "", "attempt": 0, "iteration": 0, "sequence": 0, "try_id": TryId(0, 0)}


def connect():
    link = Link(settings().redis_url, db=None)
    link.prefix = "floor:"
    (sender := Sender(link)).start()
    return link, sender


def create_api():
    (link, sender), api, inboxes = connect(), Flask(__name__), {}
    decode_previews = msgspec.json.Decoder(list[Preview]).decode

    def on_message(data):
        for preview in decode_previews(data):
            inboxes[preview.session_id].put(preview)

    @api.post("/v1/invocations")
    def admit():
        inboxes[turn_id := uuid.uuid4().hex] = Queue()
        sender.wake(wake_ups.RUN_SEGMENT, turn_id, decode(request.data)["input"])
        sender.flush()
        return encode({"invocation_id": turn_id}), 202, {"Content-Type": "application/json"}

    def frames(turn_id):
        yield b": open\n\n"
        said = []
        for preview in inboxes[turn_id]:
            said.append(preview.text)
            if preview.text:
                yield b"data: %s\n\n" % encode({"type": "output_text.delta", "text": preview.text})
            if preview.ends:
                break
        del inboxes[turn_id]
        yield b"data: %s\n\n" % encode({"type": "invocation.result", "result": {"output_text": "".join(said)}})

    api.get("/v1/invocations/<turn_id>/stream")(lambda turn_id: Response(frames(turn_id), direct_passthrough=True))
    gevent.spawn(listen, link, ["previews:api"], on_message, lambda _: None)
    return api


def work():
    (link, sender), clients = connect(), Clients()

    def run(turn_id, prompt):
        body = {"model": "claude-sonnet-5", "max_tokens": 4096, "stream": True}
        asked, offset = Request("/v1/messages", body | {"messages": [{"role": "user", "content": prompt}]}), 0
        with clients.lend(ACCOUNT) as client, exchange(client, ACCOUNT.endpoint, asked) as events:
            for event in events:
                if text := event.get("delta", {}).get("text"):
                    sender.preview("api", Preview(session_id=turn_id, offset=offset, text=text, **NO_PLACE))
                    offset += len(text)
        sender.preview("api", Preview(session_id=turn_id, offset=offset, ends=True, **NO_PLACE))

    with imports.for_good():
        (celery := create_celery(link)).task(name=wake_ups.RUN_SEGMENT)(run)
        clients.start()
    CeleryWorker(app=celery, pool="gevent", quiet=True, without_gossip=True, without_mingle=True).start()


class Api(Server):
    def load(self):
        with imports.for_good():
            return create_api()


if __name__ == "__main__":
    if sys.argv[1] == "worker":
        work()
    else:
        sys.argv[1:] = ["127.0.0.1", sys.argv[-1], "1"]
        Api().run()
