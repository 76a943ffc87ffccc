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
    expect(turns.first).to_contain_text(re.compile(r"claude-sonnet-5.*1 attempt.*1,234 out\$0\.01\d+"))
    expect(turns.locator(".notice")).to_contain_text(["limit of output tokens", "Check the model and the spec"])

    turns.first.get_by_role("link").click()
    expect(page.locator(".timeline .legend span")).to_contain_text(["Queued", "Running"])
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
    expect(page.locator("aside")).to_contain_text("Messages4")

    page.locator(".tool summary").click()
    expect(page.locator(".tool pre")).to_contain_text('"id": "o-0"')
    api.expect(204, "DELETE", first.session_path)
    expect(page.get_by_text("Updates have stopped")).to_be_visible()
    expect(button(page, "Cancel turn")).to_be_hidden()
    expect(page.locator(".turn, .message, aside section")).to_have_count(0)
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
        assert page.locator("*").count() < 2000

    reads = []
    page.on("response", lambda reply: "/transcript?" in reply.url and reads.append(reply))
    visit(f"sessions/{turn.session_id}")
    check_window(4901, in_view=5000)
    assert sum(len(reply.json()["messages"]) for reply in reads) == 101
    expect(button(page, "Jump to first")).to_be_in_viewport()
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


def test_each_source_stands_on_its_claim_and_a_messages_own_text_can_be_copied(page, visit, api):
    def claim(text, name):
        source = {"url": f"https://{name}.test/", "title": name, "cited_text": f"So says {name}."}
        return {"type": "text", "text": text, "citations": [{"type": "web_search_result_location", **source}]}

    blocks = [
        claim("Oslo is **cold.**", "met"),
        {"type": "text", "text": " I think so. "},
        claim("Rome is not.", "rai"),
    ]
    visit(f"sessions/{api.run(Script({'blocks': blocks})).session_id}")
    expect(replies(page).locator(".markdown")).to_have_text("Oslo is cold.[1] I think so. Rome is not.[2]")
    expect(replies(page).locator("strong")).to_have_text("cold.")
    expect(page.locator(".citation a").last).to_have_attribute("href", "https://rai.test/")
    expect(page.locator(".sources li")).to_have_text(["metSo says met.", "raiSo says rai."])
    source = "".join(block["text"] for block in blocks)
    button(page, "Source").click()
    expect(page.locator(".source")).to_have_text(source)
    button(replies(page), "Copy").click()
    assert page.evaluate("navigator.clipboard.readText()") == source
