"""Serving the console, signing in, and what each kind of key sees."""

import pytest
import requests
from playwright.sync_api import expect

from tests.console.steps import button, field, heading, last_status, link, replies, say
from tests.support.api import LOOKUP, Script, calling

pytestmark = pytest.mark.infrastructure


def test_files_are_served_under_a_strict_policy(stack):
    for path, kind in (("/console", "text/html"), ("/console/", "text/html"), ("/console/main.js", "text/javascript")):
        headers = requests.get(stack.url() + path).headers
        policy = headers["Content-Security-Policy"]
        assert headers["Content-Type"].startswith(kind)
        assert headers["X-Content-Type-Options"] == "nosniff"
        assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
        assert "unsafe" not in policy and "*" not in policy
    for path in ("/console/missing.js", "/console/..%2f..%2fconsole.py"):
        assert requests.get(stack.url() + path).status_code == 404


def test_the_link_signs_in_and_leaves_the_key_only_in_the_tab(page, api, stack):
    page.goto(f"/console#key={api.key}")
    expect(heading(page, "Playground")).to_be_visible()
    history = page.context.new_cdp_session(page).send("Page.getNavigationHistory")["entries"]
    assert [entry["url"] for entry in history] == ["about:blank", f"{stack.url()}/console"]
    assert page.evaluate("[Object.values(sessionStorage), localStorage.length, document.cookie]") == [[api.key], 0, ""]

    button(page, "Sign out").click()
    expect(field(page, "API key")).to_be_focused()
    assert page.evaluate("sessionStorage.length") == 0


def test_signing_in_keeps_the_linked_page_and_a_refused_key_signs_out(page, api):
    page.goto("/console#/usage")
    field(page, "API key").fill("tk_wröng…")
    button(page, "Sign in").click()
    expect(page.get_by_role("alert")).to_contain_text("not accepted")
    field(page, "API key").fill(api.key)
    button(page, "Sign in").click()
    expect(heading(page, "No usage in the last 30 days")).to_be_visible()

    session = api.expect(201, "POST", "/v1/sessions", {})
    page.goto(f"/console#/sessions/{session['id']}")
    expect(heading(page, "No messages yet")).to_be_visible()
    # What the next poll meets after a revocation, without the wait for the server's key cache.
    page.evaluate("sessionStorage.setItem('turnkeep.key', 'tk_revoked')")
    expect(page.get_by_role("alert")).to_contain_text("revoked")


def test_a_viewer_follows_a_turn_and_sees_no_controls(page, visit, api, new_api):
    turn = api.admit(Script(calling("lookup"), {"say": "It has shipped."}), spec={"tools": [LOOKUP]})
    turn.wait_for("waiting")
    turn.nudge("Be brief.")
    visit("", new_api(api.app, profile="Viewer"))
    expect(heading(page, "Sessions")).to_be_visible()
    expect(link(page, "Playground")).to_have_count(0)
    page.goto("/console#/playground")
    expect(heading(page, "Not allowed")).to_be_visible()

    for path in (f"sessions/{turn.session_id}", f"invocations/{turn.id}"):
        page.goto(f"/console#/{path}")
        expect(page.get_by_role("heading", level=1)).to_contain_text(path[-8:])
        expect(last_status(page)).to_have_text("Waiting")
        expect(page.locator("main").locator("button:visible, form, textarea, input")).to_have_text(["Copy"])
    turn.answer()
    expect(last_status(page)).to_have_text("Completed")


def test_a_key_bound_to_a_session_plays_in_that_session(page, visit, api, new_api):
    turn = api.run(tenant_key="acme")
    visit("playground", new_api(api.app, session_id=turn.session_id))
    say(page, "again")
    expect(replies(page)).to_contain_text(["ok", "ok"])
