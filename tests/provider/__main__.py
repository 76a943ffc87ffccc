"""`python -m tests.provider PORT [CERTIFICATE]`"""

import ssl
import sys

import uvloop
from aiohttp import web

from tests.provider import anthropic, chat_completions, gemini, responses
from tests.provider.script import GATES, LOG


@web.middleware
async def ignore_hangups(request, handler):
    try:
        return await handler(request)
    except ConnectionError:
        return web.Response(status=499)


async def log(request):
    return web.json_response(LOG[request.match_info["tag"]])


async def open_gate(request):
    GATES[request.match_info["gate"]].set()
    return web.Response()


server = web.Application(client_max_size=64 << 20, middlewares=[ignore_hangups])
server.add_routes(
    [
        web.post("/v1/messages", anthropic.handle),
        web.post("/v1/responses", responses.handle),
        web.post("/v1/chat/completions", chat_completions.handle),
        web.post("/v1beta/models/{model}:streamGenerateContent", gemini.handle),
        web.get("/_log/{tag}", log),
        web.post("/_open/{gate}", open_gate),
    ]
)
options = {"access_log": None, "print": None, "backlog": 4096, "handler_cancellation": True, "shutdown_timeout": 0.1}
if sys.argv[2:]:
    options["ssl_context"] = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    options["ssl_context"].load_cert_chain(sys.argv[2])
web.run_app(server, host="127.0.0.1", port=int(sys.argv[1]), loop=uvloop.new_event_loop(), **options)
