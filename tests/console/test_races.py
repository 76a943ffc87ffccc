"""A slow network, a lost reply, quick fingers and other clients."""

import pytest
from playwright.sync_api import expect

from tests.console.steps import button, choose_scripted_model, field, last_status, lose_the_reply, questions, say, start
from tests.support.api import Script

pytestmark = pytest.mark.infrastructure

LONG = "A line.\n\n" * 40


def long_session(api, messages):
    first = api.run()
    said = [{"role": role, "content": LONG} for role in ("user", "assistant")] * (messages // 2)
    api.expect(201, "POST", f"{first.session_path}/messages", {"idempotency_key": "k", "messages": said})
    return first.session_id


def held_requests(page, pattern):
    held = []
    page.route(pattern, lambda route: held.append(route))
    return held


def test_the_answer_stays_in_view_on_a_busy_machine(page, visit, api):
    session_id = long_session(api, 120)
    page.context.new_cdp_session(page).send("Emulation.setCPUThrottlingRate", {"rate": 4})
    visit(f"sessions/{session_id}")
    for number in range(3):
        script = Script({"say": f"Answer {number}", "gate": True})
        api.admit(script, session_id=session_id)
        expect(button(page, "Cancel turn")).to_be_visible()
        script.open_gate()
        expect(page.locator("[data-role=assistant]", has_text=f"Answer {number}")).to_be_in_viewport()
        expect(button(page, "Cancel turn")).to_be_hidden()
    expect(button(page, "Jump to latest")).to_be_hidden()


def test_a_reader_who_has_scrolled_up_is_left_there_until_they_send(page, visit, api):
    session_id = long_session(api, 4)
    visit(f"playground/{session_id}")
    expect(last_status(page)).to_be_in_viewport()
    page.locator(".transcript").hover()
    page.mouse.wheel(0, -100_000)
    expect(questions(page).first).to_be_in_viewport()
    api.run("from elsewhere", session_id=session_id)
    expect(questions(page).last).to_have_text("from elsewhere")
    expect(questions(page).first).to_be_in_viewport()
    say(page, "from here")
    expect(page.get_by_text("from here", exact=True)).to_be_in_viewport()


@pytest.mark.parametrize("added", ["", " and more"])
def test_a_message_whose_reply_was_lost_is_not_sent_again_as_a_nudge(page, visit, api, added):
    visit(f"playground/{api.run().session_id}")
    script = Script({"say": "Working away", "gate": True})
    page.route("**/v1/invocations", lose_the_reply, times=1)
    say(page, script)
    expect(page.locator(".preview")).to_be_visible()
    expect(field(page, "Message")).to_have_value(script.text)
    say(page, script.text + added)
    expect(page.get_by_role("alert")).to_have_count(0)
    say(page, "the last word")
    expect(page.locator(".nudge .plain")).to_have_text([added.strip(), "the last word"][not added :])
    assert len(api.pages("/v1/invocations")) == 2


def test_typing_goes_on_while_the_first_messages_are_on_their_way(page, visit, api):
    visit("playground")
    choose_scripted_model(page)
    held = held_requests(page, "**/v1/invocations")
    field(page, "Message").press_sequentially("one\ntwo\nthr")
    expect(field(page, "Message")).to_have_value("thr")
    held.pop().continue_()
    page.unroute_all()
    expect(questions(page)).to_have_text(["one", "two"])
    page.keyboard.type("ee")
    expect(field(page, "Message")).to_have_value("three")
    [session] = api.pages("/v1/sessions")
    assert page.url.endswith(session["id"])


def test_a_double_click_withdraws_one_nudge_and_another_clients_nudge_shows(page, visit, api):
    turn = api.admit(Script({"say": "Working away", "gate": True}))
    visit(f"sessions/{turn.session_id}")
    expect(page.locator(".preview")).to_be_visible()
    turn.nudge("first"), turn.nudge("second")
    expect(page.locator(".nudge")).to_have_count(2)
    button(page, "Withdraw").last.hover()
    page.mouse.down(), page.mouse.up()
    expect(page.locator(".nudge")).to_have_count(1)
    page.mouse.down(click_count=2), page.mouse.up(click_count=2)
    say(page, "third")
    expect(page.locator(".nudge .plain")).to_have_text(["first", "third"])


def test_cancel_does_not_wait_for_a_nudge_that_hangs(page, visit):
    start(page, visit, {"say": "Working away", "gate": True})
    held = held_requests(page, "**/nudge")
    say(page, "stuck")
    button(page, "Cancel turn").click()
    expect(last_status(page)).to_have_text("Cancelled")
    assert len(held) == 1


def test_a_failed_stop_is_reported_only_while_its_turn_is_live(page, visit):
    script = start(page, visit, {"say": "Working away", "gate": True})
    page.route("**/cancel", lambda route: route.abort())
    button(page, "Cancel turn").click()
    expect(page.get_by_role("alert")).to_contain_text("could not be reached")
    script.open_gate()
    expect(page.get_by_role("alert")).to_have_count(0)


def test_totals_are_current_when_the_next_turn_starts_at_once(page, visit, api):
    script = Script({"say": "A dear one", "gate": True, "out": 90_000})
    first = api.admit(script)
    api.admit(Script({"say": "Working away", "gate": True}), session_id=first.session_id, if_active="queue")
    visit(f"sessions/{first.session_id}")
    expect(page.locator(".preview")).to_be_visible()
    script.open_gate()
    expect(page.locator("aside")).to_contain_text(
        f"Cost${first.finish().invocation['usage']['estimated_cost']['total']}"
    )
