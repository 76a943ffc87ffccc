"""A turn's page says why it did what it did."""

import re

import pytest
from playwright.sync_api import expect

from tests.console.steps import button, field, last_status, questions
from tests.delegation.support import DONE, agent, asking
from tests.support.api import LOOKUP, Script, calling
from tests.tools.test_approvals import PAY

pytestmark = pytest.mark.infrastructure


@pytest.mark.parametrize("profile", ["Runtime", "Viewer"])
def test_each_failure_gives_its_own_cause(page, visit, api, new_api, profile):
    session_id = api.run().session_id
    scripts = [*(Script({"fail": [status]}) for status in (400, 401, 402, 404)), Script(window=7)]
    errors = [api.run(script, session_id=session_id).invocation["error"] for script in scripts]
    visit(f"sessions/{session_id}", new_api(api.app, profile))
    notices = page.locator(".turn .notice")
    expect(notices).to_contain_text([error["message"] for error in errors])
    assert len({error["message"] for error in errors}) == 5
    expect(notices.last).to_contain_text("Context window tokens: 7")
    expect(notices.locator("q")).to_contain_text(
        ["400", "401", "402", "404", "too long"] if profile == "Runtime" else []
    )


def test_the_waterfall_has_every_try_tool_approval_and_child(page, visit, api, new_api):
    script = Script(calling("lookup", "pay", say="One moment.", fail=["cut", 529]), asking("help"), DONE)
    fallback = [{"provider": "anthropic", "id": "claude-opus-4-8"}]
    spec = {"tools": [LOOKUP, PAY, agent()], "fallback_models": fallback, "limits": {"max_iterations": 5}}
    turn = api.admit(script, spec=spec)
    visit(f"invocations/{turn.id}")
    steps = page.locator(".step-name")
    expect(steps.last).to_have_text("Approval pay")
    turn.decide(decided_by="ann"), turn.answer()
    expect(steps).to_have_text(
        [
            re.compile(pattern)
            for pattern in (
                *("^Model call anthropic/claude-sonnet-5", "^Fallback .*opus.*529.*RAW-PROVIDER", "^Retry .*opus"),
                *(
                    "^Tool lookup",
                    "^Approval payApproved by ann",
                    "^Tool pay",
                    "^Model call",
                    "^Child helper",
                    "^Model call",
                ),
            )
        ]
    )
    steps.nth(1).click()
    expect(page.locator(".step[open]")).to_contain_text("req_scripted")
    button(page, "Show the request").click()
    expect(page.locator(".step[open] pre")).to_contain_text(script.tag)
    expect(page.locator("aside")).to_contain_text("LimitsModel calls5")
    page.locator(".step", has_text="Child helper").click()
    page.locator(".step[open]").get_by_role("link").click()
    expect(page.locator("aside")).to_contain_text(f"Parentinvk_…{turn.id[-8:]}")

    page.goto(f"/console#key={new_api(api.app, 'Viewer').key}")
    page.goto(f"/console#/invocations/{turn.id}")
    expect(steps.filter(has_text="Reply")).to_have_count(3)


def test_a_turn_opens_in_the_playground_on_a_fork_that_ends_with_it(page, visit, api):
    first = api.run("first", spec={"instructions": "Be terse."})
    api.run("second", session_id=first.session_id)
    visit(f"invocations/{first.id}")
    button(page, "Open in the playground").click()
    expect(field(page, "Instructions")).to_have_value("Be terse.")
    button(page, "Regenerate").click()
    expect(page.locator(".turn .badge")).to_have_text(["Completed"] * 2)
    expect(questions(page)).to_have_text(["first"])
    assert not any("replaced_by" in turn for turn in api.pages("/v1/invocations", session_id=first.session_id))


def test_a_queued_turns_page_follows_it_from_the_queue_to_its_end(page, visit, api):
    script = Script({"say": "Working away", "gate": True})
    queued = api.admit("mine", session_id=api.admit(script).session_id, if_active="queue")
    visit(f"invocations/{queued.id}")
    expect(last_status(page)).to_have_text("Queued")
    script.open_gate()
    expect(last_status(page)).to_have_text("Completed")
    expect(questions(page)).to_have_text(["mine"])
