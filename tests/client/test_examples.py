import io
import json
import runpy
import shutil
import subprocess
import sys

import pytest
from PIL import Image
from turnkeep_client import attachment
from werkzeug import Request, Response

from tests.client.support import MODEL, calls, submits
from tests.support.api import Script
from tests.support.stack import ROOT, eventually

needs_node = pytest.mark.skipif(not shutil.which("node"), reason="node is not on the PATH")


def load(name):
    return runpy.run_path(ROOT / f"examples/{name}.py")


def picture(format):
    Image.new("RGB", (8, 8)).save(file := io.BytesIO(), format)
    return file.getvalue()


@pytest.fixture
def background(environment):
    """Starts a program, and stops it as a process manager would."""
    started = []

    def start(*arguments):
        started.append(subprocess.Popen([sys.executable, *arguments], cwd=ROOT, stdout=subprocess.PIPE, text=True))
        return started[-1]

    yield start
    for process in started:
        process.terminate()
        process.communicate(timeout=10)
        assert process.returncode == 0


@pytest.mark.infrastructure
def test_a_chats_tools_run_with_the_page_closed_and_the_backend_gone(background):
    script = Script(calls("order_status", order_id="7") | {"say": "Looking."}, {"say": "Shipped."})
    load("chat")["app"].test_client().post("/chats/c1", json={"id": "m1", "text": script.text}).close()
    assert "Looking up 7" in background("-m", "flask", "--app", "examples.chat", "tools").stdout.readline()
    page = load("chat")["app"].test_client()
    eventually(lambda: page.get("/chats/c1").json[-1]["text"] == "Shipped.")


def test_a_chat_can_be_stopped_and_edited(environment):
    page = load("chat")["app"].test_client()
    message = {"id": "m1", "text": Script({"say": "Hello there.", "gate": True}).text}
    lines = map(json.loads, page.post("/chats/c1", json=message).response)
    assert next(lines)["add"] == "Hello" and page.post("/chats/c1/stop").status_code == 200
    assert list(lines) == [{"done": False, "reason": "interrupted"}]
    assert page.post(
        "/chats/c1", json={"id": "m2", "text": "Hi", "replaces": page.get("/chats/c1").json[0]["turn"]}
    ).text
    assert [one["text"] for one in page.get("/chats/c1").json] == ["Hi", "ok"]


def test_chat(environment):
    page, script = load("chat")["app"].test_client(), Script({"say": "Hello there.", "gate": True})
    message = {"id": "m1", "text": script.text}
    lines = map(json.loads, page.post("/chats/c1", json=message).response)
    assert next(lines) == {"keep": 0, "add": "Hello"}
    script.open_gate()
    assert list(lines) == [{"keep": 5, "add": " there."}, {"done": True}]

    def said(message):
        return [json.loads(line) for line in page.post("/chats/c1", json=message).text.splitlines()]

    assert said(message) == [{"keep": 0, "add": "Hello there."}, {"done": True}]
    assert [(one["role"], one["text"]) for one in page.get("/chats/c1").json[1:]] == [("assistant", "Hello there.")]
    cut_short = Script({"say": "Well", "stop": "max_tokens"})
    assert said({"id": "m2", "text": cut_short.text})[-1] == {"done": False, "reason": "max_output_tokens"}
    assert page.post("/chats/c1", json={"id": "m1", "text": "changed"}).status_code == 409


@pytest.mark.infrastructure
def test_approval(program, background):
    script = Script(calls("refund", order_id="1042", dollars=30), {"say": "Refunded."})
    asked = program(sys.executable, "examples/approval.py", "ask", script.text)
    assert asked.startswith("Needs approval: {'order_id': '1042', 'dollars': 30}")
    assert program(sys.executable, "examples/approval.py", "list") == asked
    worker = background("examples/approval.py", "work")
    assert program(sys.executable, "examples/approval.py", "approve", *asked.split()[-2:]) == "Refunded."
    assert worker.stdout.readline().startswith("Paying 30.0 for order 1042")


def test_invoice(environment, scripts, monkeypatch, tmp_path, capsys):
    fields = {"number": "7", "seller": "Acme", "currency": "EUR"}
    script = Script(submits(**fields, lines=[{"description": "Bolts", "amount": 9.5}]), {"say": "Read."})
    scripts["Read this invoice."] = script
    (pdf := tmp_path / "invoice.pdf").write_bytes(picture("PDF"))
    monkeypatch.setattr(sys, "argv", ["invoice.py", str(pdf)])
    load("invoice")
    lines = [{"description": "Bolts", "quantity": 1, "amount": "9.5"}]
    assert json.loads(capsys.readouterr().out) == fields | {"due": None, "lines": lines}
    assert script.bodies[0]["messages"][0]["content"][0]["source"]["media_type"] == "application/pdf"


def test_every_kind_of_image_is_recognised(sync_client):
    formats = ["png", "jpeg", "gif", "webp"]
    answer = sync_client.run([attachment(picture(format)) for format in formats], model=MODEL)
    assert [block["media_type"] for block in answer.messages[0].content] == [f"image/{name}" for name in formats]
    with pytest.raises(ValueError, match="must be a PDF"):
        attachment(b"plain text")


def test_receiver(environment, signing_secret, serve_https, monkeypatch, capsys):
    monkeypatch.setenv("TURNKEEP_SIGNING_SECRET", signing_secret)
    example = load("receiver")
    app, steps = example["app"], (calls("order_status", order_id=order) for order in ("7", "1042"))
    script = Script(*steps, {"say": "It has shipped.", "gate": True})
    turn_id = app.test_cli_runner().invoke(args=["ask", serve_https(app) + "/turnkeep", script.text]).stdout.strip()
    script.open_gate()
    eventually(lambda: example["reported"])
    assert capsys.readouterr().out == f"{turn_id}: It has shipped.\n"
    results = [message["content"][0]["content"] for message in script.bodies[-1]["messages"][2::2]]
    assert "no such order" in str(results[0]) and "shipped" in str(results[1])
    assert app.test_client().post("/turnkeep", json={}).status_code == 401


@needs_node
def test_fetch(program):
    script = Script(calls("clock"), {"say": "It is late."})
    assert program("node", "examples/fetch.mjs", script.text) == "It is late."
    with pytest.raises(AssertionError, match="No answer: incomplete"):
        program("node", "examples/fetch.mjs", Script({"say": "It is", "stop": "max_tokens"}).text)


@needs_node
def test_fetch_resumes_a_dropped_stream(program, api, monkeypatch, serve_http):
    script, cursors = Script(calls("clock"), {"say": "It is late.", "gate": True}), []

    def drop_at_a_preview(chunks):
        for chunk in chunks:
            yield chunk
            if b"output_text.delta" in chunk:
                raise ConnectionError

    @Request.application
    def proxy(asked):
        reply = api.send(asked.method, asked.path, data=asked.data, stream=True, **asked.args.to_dict())
        chunks = reply.iter_content(None)
        if "cursor" in asked.args:
            cursors.append(asked.args["cursor"])
            script.open_gate()
        return Response(chunks if cursors else drop_at_a_preview(chunks), reply.status_code)

    monkeypatch.setenv("TURNKEEP_URL", serve_http(proxy))
    assert program("node", "examples/fetch.mjs", script.text) == "It is late."
    assert len(cursors) == 1


def test_nightly_report(api, environment, scripts, monkeypatch, capsys):
    def command(*arguments):
        monkeypatch.setattr(sys, "argv", ["nightly_report.py", *arguments])
        load("nightly_report")
        return capsys.readouterr().out.splitlines()

    asked = [{"name": name, "input": {"input": "copper"}} for name in ("news", "figures", "critics")]
    scripts["Write today's report on copper."] = Script({"tools": asked}, {"say": "Copper is up."})
    assert command("set", "copper")[0].endswith(":30:00+00:00") and command("now", "copper")
    assert eventually(lambda: command("read")) == ["Copper is up.", "3 researchers took part"]
    command("stop")
    assert [one["status"] for one in api.pages("/v1/schedules")] == ["finished"]
