"""The code that the playground gives, run as it was copied."""

import os
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from tests.console.steps import button, choose_scripted_model, field, last_status, say, start
from tests.support.api import Script

pytestmark = pytest.mark.infrastructure


def copied(page, language):
    button(page, language).click()
    page.get_by_role("dialog").locator("button.primary").click()
    expect(button(page, "Copied")).to_be_visible()
    return page.evaluate("navigator.clipboard.readText()")


def run(api, interpreter, code):
    assert api.key not in code
    environment = os.environ | {"TURNKEEP_API_KEY": api.key, "no_proxy": "127.0.0.1"}
    return subprocess.run([interpreter, "-c", code], env=environment, capture_output=True, text=True, timeout=30)


def test_curl_and_python_from_one_dialog_each_get_an_answer(page, visit, api):
    awkward = 'it\'s "true" \\ $HOME `null` é🙂'
    visit("playground")
    field(page, "Message").fill(awkward)
    button(page, "Add a host tool").click()
    field(page, "Input schema").fill('{"type": "object", "additionalProperties": false}')
    button(page, "View code").click()
    assert "invocation.result" in run(api, "sh", copied(page, "curl")).stdout
    assert run(api, sys.executable, copied(page, "Python")).stdout.endswith(f"You said: {awkward}\n")
    results = [api.get(f"/v1/invocations/{turn['id']}/result") for turn in api.pages("/v1/invocations")]
    assert [result["messages"][0]["content"][0]["text"] for result in results] == [awkward, awkward]


@pytest.mark.parametrize(
    ("steps", "printed"),
    [
        ([{"say": "Once only", "fail": ["cut"]}], "Once only\n"),
        ([{"tools": [{"name": "get_weather", "input": {"city": "Oslo"}}]}, {"say": "Cold"}], "Cold\n"),
        ([{"fail": [400]}], ""),
    ],
)
def test_python_outlives_a_retry_and_a_tool_call_and_fails_with_its_turn(page, visit, api, steps, printed):
    visit("playground")
    choose_scripted_model(page)
    button(page, "Add a host tool").click()
    field(page, "Message").fill(Script(*steps).text)
    button(page, "View code").click()
    done = run(api, sys.executable, copied(page, "Python"))
    assert (done.stdout, done.returncode) == (printed, 0 if printed else 1)


def test_the_input_is_the_last_turns_and_not_its_nudge(page, visit):
    script = start(page, visit, {"say": "Working away", "gate": True}, {"say": "Noted."})
    say(page, "a nudge")
    expect(page.locator(".nudge")).to_be_visible()
    script.open_gate()
    expect(last_status(page)).to_have_text("Completed")
    button(page, "View code").click()
    assert script.tag in (code := copied(page, "Python")) and "a nudge" not in code
