"""Lists, and using the console by keyboard, in the dark and on a phone."""

import re

import pytest
from playwright.sync_api import expect

from tests.console.steps import button, field, heading, last_status, link, replies, rows
from tests.support.api import LOOKUP, Script, calling

pytestmark = pytest.mark.infrastructure


def test_sessions_page_and_filter_through_the_address(page, visit, api):
    visit("sessions")
    expect(heading(page, "No Sessions yet")).to_be_visible()
    for number in range(27):
        body = {"agent_key": "support" if number else "billing", "session_key": f"chat-{number}"}
        api.expect(201, "POST", "/v1/sessions", body)
    field(page, "Agent").fill("support")
    button(page, "Filter").click()
    expect(rows(page)).to_have_count(25)
    link(page, "Next").click()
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
    expect(page.locator(".state")).to_contain_text("Session ID must be")
    page.goto("/console#/nowhere")
    expect(heading(page, "Not found")).to_be_visible()


def test_the_keyboard_alone_runs_a_turn_and_finds_it_again(page, visit):
    def tab_to(target):
        for _ in range(40):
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
        (f"invocations/{turn.id}", page.locator(".step").first),
        ("tenants", heading(page, "Tenants")),
        ("usage", page.locator(".chart")),
        (f"playground/{turn.session_id}", button(page, "Send result")),
    ):
        visit(path)
        expect(last_to_load).to_be_visible()
        assert page.locator("html, main, .transcript, .dock, .table").evaluate_all(overflowing) == [], path
    expect(button(page, "Cancel turn")).to_be_in_viewport(ratio=1)
    expect(field(page, "Model")).to_be_hidden()
    button(page, "Settings").click()
    expect(field(page, "Model")).to_be_in_viewport(ratio=1)


@pytest.mark.parametrize("width", [360, 1280])
def test_rows_can_be_told_apart_at_any_width(page, visit, api, width):
    keys = [f"{'customer-' * 9}{number}" for number in range(2)]
    for key in keys:
        api.expect(201, "POST", "/v1/sessions", {"agent_key": "a", "session_key": key, "tenant_key": key[-1]})
    page.set_viewport_size({"width": width, "height": 900})
    visit("sessions")
    expect(page.locator("td[data-label=Key]")).to_have_text(keys[::-1], use_inner_text=True)
    assert page.locator("td:visible").count() == page.locator("td").count()
    assert not page.locator("td, td > div").evaluate_all("all => all.some(one => one.scrollWidth > one.clientWidth)")
