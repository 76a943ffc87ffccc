"""`turnkeep models check`. With LIVE_MODELS set, it also runs against real endpoints: see CONTRIBUTING.md."""

import json
import os
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.provider.script import as_stream
from tests.support.environment import clean_environment
from tests.support.stack import COMMAND

REAL_ENVIRONMENT = dict(os.environ)  # before the fixtures replace its keys
LIVE_MODELS = REAL_ENVIRONMENT.get("LIVE_MODELS", "").split()
CATALOG = '[local."m"]\ntemperature = true\ntool_choices = ["auto", "none"]\nmedia_types = ["image/png"]'


def check(model, environment):
    done = subprocess.run([*COMMAND, "models", "check", model], env=environment, capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


@pytest.mark.timeout(1800)
@pytest.mark.parametrize("model", LIVE_MODELS)
def test_a_real_model_passes_every_check(model):
    status, printed = check(model, REAL_ENVIRONMENT)
    assert status == 0, printed


class BlindModel(BaseHTTPRequestHandler):
    """Calls whatever tool it is offered, and repeats a result. It takes no temperature and sees no image."""

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        delta = {"content": body["messages"][-1]["content"] if len(body["messages"]) > 1 else "Hello."}
        for tool in body.get("tools", ()):
            delta = {"tool_calls": [{"function": {"name": tool["function"]["name"], "arguments": '{"city": "Paris"}'}}]}
        usage = {"prompt_tokens": 3, "completion_tokens": 2}
        self.send_response(400 if "temperature" in body else 200)
        self.end_headers()
        if "temperature" in body:
            self.wfile.write(f"no temperature for {self.headers['Authorization']}".encode())
        else:
            self.wfile.write(as_stream([{"choices": [{"delta": delta}], "usage": usage}, "[DONE]"]))

    def log_message(self, *_):
        pass


@contextmanager
def blind_model():
    with ThreadingHTTPServer(("127.0.0.1", 0), BlindModel) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_the_check_says_what_works_and_what_does_not_with_no_database(tmp_path):
    (catalog := tmp_path / "models.toml").write_text(CATALOG)
    with blind_model() as url:
        own = {"TURNKEEP_LOCAL_BASE_URL": url, "TURNKEEP_LOCAL_API_KEY": "SECRET", "TURNKEEP_MODELS_FILE": str(catalog)}
        status, printed = check("Local/m", clean_environment() | own)
    verdicts = {line[6:26].strip(): line[:4].strip() for line in printed.splitlines()[:-1]}
    working = dict.fromkeys(["text", "tool round trip", "structured output", "tool choice none"], "ok")
    assert (status, verdicts) == (1, working | {"temperature": "FAIL", "image/png": "FAIL"})
    assert "no temperature for Bearer <key>" in printed and "SECRET" not in printed
