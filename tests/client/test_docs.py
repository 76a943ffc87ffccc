import re

import pytest
from flask import Flask, request
from turnkeep_client import Tool

from tests.client.support import MODEL, calls, submits, tool_results
from tests.delegation.support import asking
from tests.support.api import Api, Script
from tests.support.stack import ROOT

ORDER = "Where is order 1042?"


@pytest.fixture
def run_samples(environment, scripts, capsys):
    """Runs a page's Python samples as one program. Returns what it defined and the lines that it printed."""
    scripts[ORDER] = Script(calls("order_status", order_id="1042"), {"say": "Shipped."})
    scripts["Refund order 1042."] = Script(calls("refund", order_id="1042"), {"say": "Refunded."})
    scripts["Ask the clerk about order 1042."] = Script(asking(scripts[ORDER], name="clerk"), {"say": "It has."})
    scripts["Write a long story."] = Script({"say": "Once", "stop": "max_tokens"})
    scripts["My parcel must arrive by 5 March 2027."] = Script(
        submits(topic="shipping", needed_by="2027-03-05"), {"say": "Noted."}
    )

    def run(page):
        defined = {"__name__": "__main__"}
        for sample in re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL):
            exec(compile(sample, page, "exec"), defined)
        return defined, capsys.readouterr().out.splitlines()

    return run


def test_the_readme(run_samples):
    defined, printed = run_samples("client/README.md")
    assert printed == ["Shipped."]
    assert tool_results(defined["answer"])[0]["content"] == "shipped"


def test_the_projects_readme(run_samples):
    assert run_samples("README.md")[1] == ["Shipped."]


def test_the_manual(run_samples, signing_secret, serve_https, monkeypatch):
    defined, printed = run_samples("docs/client.md")
    assert printed.pop(2) == "Refunded." and tool_results(defined["answer"])[0]["content"] == "Shipped."
    assert printed[:3] == ["Shipped.", "Stopped by max_output_tokens", "shipping 2027-03-05"]
    assert printed.pop(5).startswith("message 0: a system message")
    assert printed[3:] == ["ok", "ok", "ok 2", "Shipped.", "['user', 'assistant']", "2 True"]

    monkeypatch.setenv("TURNKEEP_SIGNING_SECRET", signing_secret)
    receiver = Flask("receiver")
    receiver.post("/")(lambda: defined["receive"](request.get_data(), dict(request.headers)))
    tool = Tool(defined["order_status"]).declaration(callback_url=serve_https(receiver))
    assert tool_results(defined["client"].run(ORDER, model=MODEL, tools=[tool]))[0]["content"] == "shipped"
    assert defined["receive"](b"{}", {}) == ({}, 401)


def test_the_keyless_model_that_the_docs_name_exists(sync_client):
    assert sync_client.run("hi", model="echo/echo").text.endswith("You said: hi")


def test_a_customers_life(run_samples, admin, monkeypatch, tmp_path):
    monkeypatch.setenv("TURNKEEP_API_KEY", admin.key)
    monkeypatch.chdir(tmp_path)
    printed = run_samples("docs/how-to/customers.md")[1]
    assert re.fullmatch(r"claude-sonnet-5: 1 calls, \$0\.000[1-9]", printed.pop(3))
    assert printed == ["ok", "spend_cap_reached", "tenant_byok", "2 Sessions erased", "[None, None]"]
    assert "Say hello." in (tmp_path / "acme.jsonl").read_text()


def test_the_backend_of_a_browsers_chat(run_samples, api):
    token = run_samples("docs/how-to/web-chat.md")[0]["token_for"]("ann")
    assert Api(api.url, token).get("/v1/ui/chats")["items"] == []
