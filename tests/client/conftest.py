import os
import ssl
import subprocess
import threading
from contextlib import ExitStack
from functools import partial

import pytest
from anyio.from_thread import start_blocking_portal
from turnkeep_client import AsyncClient, Client, inputs, retries
from werkzeug.serving import make_server

from tests.client.support import Awaited, Wire
from tests.support.stack import ROOT


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(retries, "FIRST_PAUSE_SECONDS", 0.01)
    monkeypatch.setattr(retries, "LONGEST_PAUSE_SECONDS", 0.05)


@pytest.fixture
def connect(api):
    """Makes a client of either flavour. Its `wire` records and disturbs its traffic."""
    with ExitStack() as opened:

        def make(flavour, url=api.url, key=api.key, **options):
            wire = Wire()
            if flavour == "sync":
                made = opened.enter_context(Client(url, key, http=wire.client(), **options))
            else:
                portal = opened.enter_context(start_blocking_portal())
                managed = portal.wrap_async_context_manager(AsyncClient(url, key, http=wire.async_client(), **options))
                made = Awaited(opened.enter_context(managed), portal)
            made.wire = wire
            return made

        yield make


@pytest.fixture(params=["sync", "async"])
def client(request, connect):
    return connect(request.param)


@pytest.fixture
def sync_client(connect):
    """For logic in which the flavours cannot differ."""
    return connect("sync")


@pytest.fixture
def environment(api, monkeypatch):
    monkeypatch.setenv("TURNKEEP_URL", api.url)
    monkeypatch.setenv("TURNKEEP_API_KEY", api.key)
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def scripts(monkeypatch):
    """For code whose prompt is fixed: the script kept here under that prompt is sent along with it."""
    by_prompt, blocks = {}, inputs.blocks

    def with_script(input):
        given = blocks(input)
        script = by_prompt.get(given[-1].get("text"))
        return given + blocks(script.text) if script else given

    monkeypatch.setattr(inputs, "blocks", with_script)
    return by_prompt


@pytest.fixture
def program(environment):
    """Runs a command to its successful end, and returns its output."""

    def run(*command):
        done = subprocess.run(command, cwd=ROOT, env=os.environ, capture_output=True, text=True, timeout=60)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    return run


@pytest.fixture
def serve_http():
    """Serves a WSGI application on loopback, and returns its URL."""
    with ExitStack() as running:

        def serve(application, context=None):
            server = make_server("127.0.0.1", 0, application, threaded=True, ssl_context=context)
            threading.Thread(target=server.serve_forever, args=(0.01,)).start()
            running.callback(server.shutdown)
            return f"{'https' if context else 'http'}://127.0.0.1:{server.port}"

        yield serve


@pytest.fixture
def serve_https(serve_http, authority):
    """The same, with a certificate that the installation trusts."""
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    return partial(serve_http, context=context)
