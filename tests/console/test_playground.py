"""Running and steering turns."""

import json

import pytest
from playwright.sync_api import expect

from tests.console.steps import (
    button,
    choose_scripted_model,
    field,
    last_status,
    lose_the_reply,
    questions,
    replies,
    say,
    start,
)
from tests.conversations.support import PIXELS
from tests.delegation.support import agent, through
from tests.support.api import LOOKUP, Script, calling
from tests.tools.test_approvals import PAY

pytestmark = pytest.mark.infrastructure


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
    expect(last_status(page)).to_have_text("Interrupted")

    say(page, Script({"say": "Dropped work", "gate": True}))
    expect(page.locator(".preview")).to_contain_text("Dropped")
    button(page, "Cancel turn").click()
    expect(last_status(page)).to_have_text("Cancelled")
    expect(page.locator(".transcript .markdown")).to_have_text(["Kept work"])
    page.reload()
    expect(page.locator(".turn .notice")).to_contain_text(
        ["Interrupted on request", "without reading 1 nudge.Too late"]
    )


def test_a_failed_send_says_why_keeps_the_text_and_repeats_safely(page, visit, api):
    visit("playground")
    button(page, "Add a host tool").click()
    for schema, complaint in (
        ("{", "is not JSON"),
        ('{"type": "object", "oneOf": []}', "The input schema of get_weather/oneOf"),
    ):
        field(page, "Input schema").fill(schema)
        say(page, "hello")
        expect(page.get_by_role("alert")).to_contain_text(complaint)
    field(page, "Input schema").fill("{}")
    expect(page.get_by_role("alert")).to_have_count(0)
    button(page, "Remove").click()

    page.route("**/v1/invocations", lose_the_reply, times=1)
    button(page, "Send").click()
    expect(page.get_by_role("alert")).to_contain_text("could not be reached")
    button(page, "Send").click()
    expect(replies(page)).to_contain_text("You said: hello")
    assert len(api.pages("/v1/invocations")) == 1


@pytest.mark.parametrize("typed", ["12e345", "1.10", '{"price": 1.10}', '{"2": 1, "1": 2}', '{"a": 1, "a": 2}'])
def test_a_tools_answer_reaches_the_model_as_it_was_typed(page, visit, api, typed):
    script = Script(calling("lookup"), {"say": "Noted."})
    visit(f"sessions/{(turn := api.admit(script, spec={'tools': [LOOKUP]})).session_id}")
    field(page, "Result of lookup").fill(typed)
    button(page, "Send result").click()
    assert turn.finish().tool_results[0]["content"] == typed


def test_a_sessions_link_brings_its_own_settings_and_another_apps_link_none(page, api, new_api):
    spec = {
        "instructions": "Be terse.",
        "tools": [PAY, agent()],
        "limits": {"max_iterations": 7, "max_output_tokens": 900},
    }
    first = api.run(provider="openai", spec=spec)
    page.goto(f"/console#key={api.key}")
    field(page, "Instructions").fill("A draft of the first App's.")
    page.goto(f"/console#/playground/{first.session_id}")
    expect(field(page, "Model")).to_have_value("openai/gpt-5.4")
    say(page, "again")
    expect(page.locator(".turn .badge")).to_have_text(["Completed"] * 2)
    assert api.get(f"/v1/invocations/{api.pages('/v1/invocations')[0]['id']}")["spec"] == first.invocation["spec"]

    page.goto(f"/console#key={new_api().key}")
    expect(field(page, "Model")).to_have_value("echo/echo")
    expect(field(page, "Instructions")).to_have_value("")


def test_a_turn_is_stopped_and_queued_behind(page, visit):
    start(page, visit, {"say": "Half said", "gate": True})
    following = Script().text
    for text in (following, "never"):
        field(page, "Message").fill(text)
        button(page, "Queue").click()
    expect(page.locator(".nudge .plain")).to_have_text([following, "never"])
    page.reload()
    button(page.locator(".nudge", has_text="never"), "Withdraw").click()
    expect(page.locator(".nudge")).to_have_count(1)
    button(page, "Stop").click()
    expect(page.locator(".turn .badge")).to_have_text(["Interrupted", "Completed"])
    expect(replies(page).first.locator(".markdown")).to_have_text("Half")


def test_a_message_with_a_file_is_edited_and_regenerated(page, visit, api):
    visit("playground")
    choose_scripted_model(page)
    files = page.locator("input[type=file]")
    files.set_input_files({"name": "notes.txt", "mimeType": "text/plain", "buffer": b"a"})
    expect(page.get_by_role("alert")).to_contain_text("notes.txt is not a PDF")
    files.set_input_files({"name": "dot.png", "mimeType": "image/png", "buffer": PIXELS})
    say(page, "What is this?")
    page.wait_for_function("() => document.querySelector('.attachment img')?.naturalWidth > 0")

    button(page, "Edit").click()
    expect(field(page, "Message")).to_have_value("What is this?")
    say(page, "And this?")
    expect(page.locator(".turn[data-replaced]")).to_have_count(1)
    button(page, "Regenerate").dblclick()
    expect(page.locator(".turn .badge")).to_have_text(["Completed"] * 3)
    expect(questions(page)).to_have_text(["And this?"])
    [session] = api.pages("/v1/sessions")
    [asked, _] = api.pages(f"/v1/sessions/{session['id']}/messages", current="true")
    assert [block["type"] for block in asked["content"]] == ["image", "text"]


def test_a_childs_call_is_approved_and_answered_on_its_roots_page(page, visit, api):
    root = api.admit(through(1, Script(calling("pay"), {"say": "Paid."})), spec={"tools": [agent(tools=[PAY])]})
    visit(f"playground/{root.session_id}")
    button(page, "Approve").click()
    field(page, "Result of pay").fill("done")
    button(page, "Send result").click()
    expect(last_status(page)).to_have_text("Completed")
    assert root.finish().tool_results[0]["content"] == "Paid."
