"""Reading Sessions and turns."""

import re

import pytest
from playwright.sync_api import expect

from tests.console.steps import button, heading, last_status, replies
from tests.support.api import LOOKUP, Script, calling

pytestmark = pytest.mark.infrastructure


def test_each_turn_shows_its_figures_and_its_ending_in_plain_words(page, visit, api):
    first = api.run(Script({"say": "Fine.", "out": 1234}))
    api.run(Script({"say": "Cut", "stop": "max_tokens"}), session_id=first.session_id)
    api.run(Script({"say": "No", "fail": [400]}), session_id=first.session_id)
    visit(f"sessions/{first.session_id}")
    turns = page.locator(".turn")
    expect(turns.locator(".badge")).to_have_text(["Completed", "Incomplete", "Failed"])
    expect(turns.first).to_contain_text(re.compile(r"claude-sonnet-5.*1 attempt.*1\.2K out\$0\.0\d"))
    expect(turns.locator(".notice")).to_contain_text(["limit of output tokens", "The provider refused the request"])

    turns.first.get_by_role("link").click()
    expect(page.locator(".history .badge")).to_have_text(["Queued", "Running", "Completed"])
    expect(page.locator("aside")).to_contain_text("Output1,234")
    expect(turns).to_have_count(1)


def test_an_open_session_shows_new_turns_reconnects_and_reports_erasure(page, visit, api):
    first = api.run()
    page.route("**/transcript/stream*", lambda route: route.abort())
    visit(f"sessions/{first.session_id}")
    expect(last_status(page)).to_have_text("Completed")
    api.admit(Script(calling("lookup")), session_id=first.session_id, spec={"tools": [LOOKUP]})
    page.wait_for_function("() => document.body.textContent.includes('Reconnecting')")
    page.unroute_all()
    expect(page.locator(".turn .badge")).to_have_text(["Completed", "Waiting"])
    expect(page.get_by_text("Reconnecting")).to_have_count(0)
    expect(page.locator("aside")).to_contain_text("Turns2Messages4")

    page.locator(".tool summary").click()
    expect(page.locator(".tool pre")).to_contain_text('"id": "o-0"')
    api.expect(204, "DELETE", first.session_path)
    expect(page.get_by_text("Updates have stopped")).to_be_visible()
    expect(button(page, "Cancel turn")).to_be_hidden()
    page.reload()
    expect(heading(page, "Not found")).to_be_visible()


def test_five_thousand_messages_keep_the_page_small(page, visit, api, stack):
    turn = api.run()
    stack.sql(
        """
        INSERT INTO messages (session_id, sequence, id, invocation_id, role, content, is_answer, omitted, created_at)
        SELECT %s, n, 'smsg_00000000-0000-7000-8000-' || lpad(n::text, 12, '0'), %s,
               CASE n %% 2 WHEN 1 THEN 'user' ELSE 'assistant' END,
               json_build_array(json_build_object('type', 'text', 'text', 'Message **' || n || '**')),
               false, false, now()
        FROM generate_series(3, 5000) n;
        UPDATE sessions SET sequence = 5000 WHERE id = %s
        """,
        *(turn.session_id, turn.id, turn.session_id),
    )

    def check_window(first, in_view):
        expect(page.locator(".message").first).to_have_attribute("data-sequence", str(first))
        expect(page.locator(f"[data-sequence='{in_view}']")).to_be_in_viewport()
        expect(page.locator(".message")).to_have_count(100)
        assert page.locator("*").count() < 1500

    visit(f"sessions/{turn.session_id}")
    check_window(4901, in_view=5000)
    button(page, "Show earlier").click()
    check_window(4851, in_view=4901)
    button(page, "Jump to first").click()
    check_window(1, in_view=1)
    button(page, "Show later").click()
    check_window(51, in_view=100)

    api.run(Script({"say": "The newest"}), session_id=turn.session_id)
    expect(page.get_by_text("4,852 later")).to_be_attached()
    check_window(51, in_view=100)  # a reader is not pulled away by news
    button(page, "Jump to latest").click()
    check_window(4903, in_view=5002)
    expect(replies(page).last).to_contain_text("The newest")
    expect(last_status(page)).to_have_text("Completed")
