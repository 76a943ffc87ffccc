"""Lists, usage, and using the console by keyboard, in the dark and on a phone."""

import re

import pytest
from playwright.sync_api import expect

from tests.console.steps import button, field, heading, last_status, link, replies
from tests.support.api import LOOKUP, Script, calling

pytestmark = pytest.mark.infrastructure


def rows(page):
    return page.locator("tbody tr")


def test_sessions_page_and_filter_through_the_address(page, visit, api):
    visit("sessions")
    expect(heading(page, "No Sessions yet")).to_be_visible()
    for number in range(27):
        body = {"agent_key": "support" if number else "billing", "session_key": f"chat-{number}"}
        api.expect(201, "POST", "/v1/sessions", body)
    field(page, "Agent").fill("support")
    button(page, "Filter").click()
    expect(rows(page)).to_have_count(25)
    link(page, "Older").click()
    expect(rows(page)).to_have_text([re.compile("support.*chat-1")])
    page.reload()
    expect(rows(page)).to_have_count(1)
    expect(field(page, "Agent")).to_have_value("support")
    page.go_back()
    expect(rows(page)).to_have_count(25)

    field(page, "Tenant").fill("nobody")
    button(page, "Filter").click()
    link(page, "Clear the filters").click()
    expect(field(page, "Agent")).to_have_value("")


def test_invocations_filter_and_errors_can_be_recovered_from(page, visit, api):
    completed, failed = api.run(), api.run(Script({"say": "no", "fail": [400]}))
    page.route("**/v1/invocations?*", lambda route: route.abort(), times=1)
    visit("invocations")
    expect(heading(page, "No connection")).to_be_visible()
    button(page, "Try again").click()
    expect(rows(page).locator(".badge")).to_have_text(["Failed", "Completed"])
    field(page, "Status").select_option("failed")
    button(page, "Filter").click()
    expect(rows(page).get_by_role("link")).to_have_text([re.compile(failed.id[-8:])])

    page.goto(f"/console#/sessions/{completed.session_id}")
    link(page, "View turns").click()
    expect(rows(page).locator(".badge")).to_have_text(["Completed"])
    field(page, "Session ID").fill("nonsense")
    button(page, "Filter").click()
    expect(page.locator(".state")).to_contain_text("session_id must be")
    page.goto("/console#/nowhere")
    expect(heading(page, "Not found")).to_be_visible()


def test_usage_is_charted_by_day_and_model(page, visit, api, stack):
    earlier = api.run(Script({"say": "ok", "out": 3000}))
    api.run(Script({"say": "ok", "out": 1000}), provider="openai")
    stack.sql("UPDATE model_calls SET day = day - 10, estimated_cost = 4 WHERE session_id = %s", earlier.session_id)
    visit("usage")
    columns = page.locator(".plot").get_by_role("img")
    expect(rows(page)).to_have_text([re.compile(r"anthropic/claude-sonnet-5.*3,000\$4\.00"), re.compile("openai/")])
    expect(page.locator(".column")).to_have_count(30)
    expect(columns).to_have_count(2)
    expect(columns.first.locator(".bar")).to_have_attribute("style", re.compile("height: 100%"))
    columns.first.focus()
    expect(page.locator(".tip:visible")).to_contain_text("anthropic/claude-sonnet-5$4.00")

    link(page, "7 days").click()
    expect(page.locator(".column")).to_have_count(7)
    link(page, "Tokens").click()
    expect(columns).to_have_accessible_name(re.compile(r"openai/gpt-5\.4 1(\.\d)?K$"))


def test_the_keyboard_alone_runs_a_turn_and_finds_it_again(page, visit):
    def tab_to(target):
        for _ in range(25):
            page.keyboard.press("Tab")
            if target.evaluate("node => node === document.activeElement"):
                return
        raise AssertionError(f"Tab never reached {target}")

    visit("playground")
    expect(heading(page, "Playground")).to_be_visible()
    page.keyboard.press("Tab")
    expect(button(page, "Skip to content")).to_be_in_viewport()
    page.keyboard.type("/one/1")
    page.keyboard.press("Shift+Enter")
    page.keyboard.type("two\n")
    expect(replies(page).locator("p")).to_have_text(re.compile(r"one/1\ntwo$"), use_inner_text=True)
    expect(field(page, "Message")).to_be_focused()

    tab_to(link(page, "Sessions"))
    page.keyboard.press("Enter")
    expect(page).to_have_title("Sessions · turnkeep")
    tab_to(rows(page).get_by_role("link"))
    page.keyboard.press("Enter")
    expect(last_status(page)).to_have_text("Completed")


def test_the_theme_follows_the_system_until_it_is_switched(page, visit):
    light, dark = "rgb(255, 255, 255)", "rgb(19, 20, 25)"
    visit("usage")
    expect(page.locator("body")).to_have_css("background-color", light)
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", dark)
    button(page, "Switch theme").click()
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", light)
    button(page, "Switch theme").click()
    expect(page.locator("body")).to_have_css("background-color", dark)
    assert page.evaluate("localStorage.length") == 0  # it follows the system again


def test_nothing_overflows_a_narrow_screen(page, visit, api):
    wide = f"{'x' * 300}\n\n```\n{'y' * 300}\n```\n\n{'| cell ' * 30}\n{'|-' * 30}"
    turn = api.admit(Script(calling("lookup", say=wide)), spec={"tools": [LOOKUP]}, session_key="k" * 100)
    page.set_viewport_size({"width": 360, "height": 740})
    overflowing = "nodes => nodes.filter(node => node.scrollWidth > node.clientWidth).map(node => node.className)"
    for path, last_to_load in (
        (f"sessions/{turn.session_id}", button(page, "Send result")),
        ("sessions", heading(page, "Sessions")),
        ("invocations", heading(page, "Invocations")),
        ("usage", page.locator(".chart")),
        (f"playground/{turn.session_id}", button(page, "Send result")),
    ):
        visit(path)
        expect(last_to_load).to_be_visible()
        assert page.locator("html, main, .transcript, .dock").evaluate_all(overflowing) == [], path
    expect(button(page, "Cancel turn")).to_be_in_viewport(ratio=1)
    expect(field(page, "Model")).to_be_hidden()
    button(page, "Settings").click()
    expect(field(page, "Model")).to_be_in_viewport(ratio=1)
