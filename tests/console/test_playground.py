"""Running and steering turns."""

import json
import os
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from tests.console.steps import button, choose_scripted_model, field, last_status, replies, say
from tests.support.api import Script

pytestmark = pytest.mark.infrastructure


def start(page, visit, *steps):
    """Returns once the first word of a gated reply shows."""
    script = Script(*steps)
    visit("playground")
    choose_scripted_model(page)
    say(page, script)
    expect(page.locator(".preview .markdown")).to_have_text(steps[0]["say"].split()[0])
    return script


def test_a_reply_streams_and_a_reload_in_mid_turn_resumes_it(page, visit):
    script = start(page, visit, {"thinking": "Pondering.", "say": "First **second** third", "gate": True})
    page.reload()
    expect(page.locator(".preview .markdown")).to_have_text("First")
    expect(page.locator(".preview .thinking")).to_have_text("Pondering.")
    expect(last_status(page)).to_have_text("Running")
    expect(field(page, "Model")).to_have_value("anthropic/claude-sonnet-5")

    script.open_gate()
    expect(replies(page).locator(".markdown")).to_have_text("First second third")
    expect(replies(page).locator(".phase")).to_have_text("Final answer")
    expect(page.locator(".preview")).to_have_count(0)
    say(page, Script({"say": "A second turn"}))
    expect(page.locator(".turn .badge")).to_have_text(["Completed", "Completed"])


def test_a_retried_model_call_replaces_its_preview(page, visit):
    visit("playground")
    choose_scripted_model(page)
    script = Script({"say": "Once only", "gate": True, "fail": ["cut"], "ttft_ms": 300})
    say(page, script)
    script.wait_for_requests(2)
    expect(page.locator(".preview .markdown")).to_have_text("Once")
    script.open_gate()
    expect(page.locator(".preview")).to_have_count(0)
    expect(replies(page).locator(".markdown")).to_have_text("Once only")


def test_settings_reach_the_model_and_tool_calls_are_answered(page, visit):
    calls = [{"name": "get_weather", "input": {"city": city}} for city in ("Oslo", "Atlantis")]
    script = Script({"say": "Checking.", "tools": calls}, {"say": "Cold."})
    visit("playground")
    choose_scripted_model(page)
    field(page, "Instructions").fill("Be terse.")
    page.get_by_label("Fetch web pages").check()
    button(page, "Add a host tool").click()
    say(page, script)

    oslo, atlantis = (page.locator(".answer", has_text=city) for city in ("Oslo", "Atlantis"))
    atlantis.get_by_role("textbox").fill("no such city")
    oslo.get_by_role("textbox").fill('{"station": 12345678901234567891}')
    button(oslo, "Send result").click()
    expect(oslo).to_have_count(0)
    atlantis.get_by_label("Error").check()  # what was typed here has outlived the update
    button(atlantis, "Send result").click()

    expect(replies(page).locator(".phase")).to_have_text(["Commentary", "Final answer"])
    results = ['get_weather returned{"station":12345678901234567891}', "get_weather failedno such city"]
    expect(page.locator("[data-role=tool] summary")).to_have_text(results)
    expect(page.locator(".timeline .legend span")).to_contain_text(["Queued", "Running", "Waiting"])
    sent = script.bodies[-1]
    assert "Be terse." in json.dumps(sent["system"])
    assert {tool["name"] for tool in sent["tools"]} == {"get_weather", "nvoken_fetch"}


def test_nudges_are_read_unless_withdrawn(page, visit):
    script = start(page, visit, {"say": "Working away", "gate": True}, {"say": "Noted."})
    for nudge in ("Use metric units", "Never mind this"):
        say(page, nudge)
        expect(page.locator(".nudge").last).to_contain_text(nudge)
    button(page, "Withdraw").last.click()
    expect(page.locator(".nudge")).to_have_count(1)
    script.open_gate()
    expect(last_status(page)).to_have_text("Completed")
    sent = json.dumps(script.bodies[-1])
    assert "Use metric units" in sent and "Never mind" not in sent


def test_interrupt_keeps_the_work_and_cancel_drops_it(page, visit):
    script = start(page, visit, {"say": "Kept work", "gate": True, "stop": "pause_turn"})
    say(page, "Too late")
    expect(page.locator(".nudge")).to_be_visible()
    button(page, "Interrupt").click()
    expect(page.get_by_text("Stopping after this model call")).to_be_visible()
    script.open_gate()
    expect(page.locator(".turn .notice")).to_contain_text(["Interrupted on request", "without reading 1 nudge"])

    say(page, Script({"say": "Dropped work", "gate": True}))
    expect(page.locator(".preview")).to_contain_text("Dropped")
    button(page, "Cancel turn").click()
    expect(last_status(page)).to_have_text("Cancelled")
    expect(page.locator(".transcript .markdown")).to_have_text(["Kept work"])


def test_a_failed_send_says_why_keeps_the_text_and_repeats_safely(page, visit, api):
    def lose_the_reply(route):
        route.fetch()
        route.abort()

    visit("playground")
    button(page, "Add a host tool").click()
    for schema, complaint in (("{", "is not JSON"), ('{"type": "object", "oneOf": []}', "oneOf")):
        field(page, "Input schema").fill(schema)
        say(page, "hello")
        expect(page.get_by_role("alert")).to_contain_text(complaint)
    button(page, "Remove").click()

    page.route("**/v1/invocations", lose_the_reply, times=1)
    button(page, "Send").click()
    expect(page.get_by_role("alert")).to_contain_text("could not be reached")
    button(page, "Send").click()
    expect(replies(page)).to_contain_text("You said: hello")
    assert len(api.pages("/v1/invocations")) == 1


def test_the_copied_curl_and_python_run(page, visit, api):
    awkward = 'it\'s "true" \\ $HOME `null` é🙂'
    visit("playground")
    field(page, "Message").fill(awkward)
    button(page, "Add a host tool").click()
    field(page, "Input schema").fill('{"type": "object", "additionalProperties": false}')
    for language, interpreter in (("curl", "sh"), ("Python", sys.executable)):
        button(page, "View code").click()
        button(page, language).click()
        button(page, "Copy").click()
        expect(page.get_by_text("Copied")).to_be_visible()
        code = page.evaluate("navigator.clipboard.readText()")
        page.keyboard.press("Escape")
        assert api.key not in code
        environment = os.environ | {"TURNKEEP_API_KEY": api.key}
        assert b"completed" in subprocess.check_output([interpreter, "-c", code], env=environment)
    results = [api.get(f"/v1/invocations/{turn['id']}/result") for turn in api.pages("/v1/invocations")]
    assert [result["messages"][0]["content"][0]["text"] for result in results] == [awkward, awkward]
