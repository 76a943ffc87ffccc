"""The host's TLS endpoint for callbacks, notifications, pages and MCP. It is slow, and at times refuses."""

import asyncio
import random
import ssl
from collections import defaultdict
from contextlib import asynccontextmanager

import trustme
from aiohttp import web

from app.cli.local_servers import free_port
from tests.support.mcp_server import CALLS, mcp_server

REFUSED_SHARE = 0.05
LONGEST_PAUSE_SECONDS = 0.1


def callback_answer(call_id):
    return f"the callback's answer to {call_id}"


def page_text(name):
    return f"the page named {name}."


class Receiver:
    def __init__(self, seed):
        self.authority, self._chance, self._seen = trustme.CA(), random.Random(seed), set()
        CALLS.clear()
        self.accepted = defaultdict(list)  # by "callback" or "notify", and the turn's key

    @asynccontextmanager
    async def listening(self):
        tls, port = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH), free_port()
        self.authority.issue_cert("127.0.0.1").configure_cert(tls)
        server = web.Application()
        server.router.add_post("/{kind}/{key}", self._receive)
        server.router.add_get("/page/{name}", self._serve_page)
        runner = web.AppRunner(server, access_log=None, handler_cancellation=True)
        await runner.setup()
        try:
            await web.TCPSite(runner, "127.0.0.1", port, ssl_context=tls).start()
            self.url = f"https://127.0.0.1:{port}"
            with mcp_server(self.authority.issue_cert("localhost"), json_response=False) as self.mcp_url:
                yield
        finally:
            await runner.cleanup()

    async def _serve_page(self, request):
        await asyncio.sleep(self._chance.uniform(0, LONGEST_PAUSE_SECONDS))
        return web.Response(text=page_text(request.match_info["name"]))

    async def _receive(self, request):
        body = await request.json()
        about = body["nvoken"]
        is_first = about["delivery_id"] not in self._seen
        self._seen.add(about["delivery_id"])
        if is_first and self._chance.random() < REFUSED_SHARE:
            return web.Response(status=503)
        self.accepted[request.match_info["kind"], request.match_info["key"]].append(body)
        # A fault in this pause leaves the sender unsure, and so makes a duplicate.
        await asyncio.sleep(self._chance.uniform(0, LONGEST_PAUSE_SECONDS))
        return web.json_response({"content": callback_answer(about.get("tool_call_id"))})
