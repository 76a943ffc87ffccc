"""Usage, tenants, approvals, schedules, keys and deliveries."""

import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.business.support import A_DOLLAR, cap, records
from tests.console.steps import button, field, heading, link, rows
from tests.schedules.support import fire, put, request
from tests.support.api import LOOKUP, Api, Script, calling
from tests.support.peers import reply
from tests.support.stack import eventually
from tests.tools.test_approvals import PAY

pytestmark = pytest.mark.infrastructure

CACHED = {"say": "ok", "out": 850, "usage": {"input_tokens": 100, "cache_read_input_tokens": 31_000}}


def cells(page, label):
    return page.locator(f"td[data-label='{label}']")


@pytest.mark.parametrize("is_bound", [False, True])
def test_usage_has_the_apis_figures_and_says_what_has_no_price(page, visit, api, new_api, is_bound):
    session_id = api.run(Script(CACHED)).session_id
    api.run(provider="local", session_id=session_id)
    visit("usage", new_api(api.app, session_id=session_id) if is_bound else api)
    expect(rows(page).first.locator("td")).to_have_text(
        ["anthropic/claude-sonnet-5", "1", "100", "31,000", "0", "850", "$0.0149"]
    )
    expect(cells(page, "Cost").last).to_have_text("No price")
    expect(page.locator(".notice:visible")).to_contain_text("leaves out 1 call, since no price is known for local/tiny")
    expect(page.locator(".ticks span")).to_have_text(["$0.016", "$0.012", "$0.008", "$0.004", "$0.00"])
    page.locator(".plot").get_by_role("img").focus()
    expect(page.locator(".tip:visible")).to_contain_text("anthropic/claude-sonnet-5$0.0149")
    link(page, "Day").click()
    expect(cells(page, "Cost")).to_have_text(["At least $0.0149"])


def test_usage_is_charted_by_day_and_summed_by_tenant_user_and_agent(page, visit, api, stack):
    api.run(Script(A_DOLLAR), tenant_key="=acme", user_key="ann")
    api.run(tenant_key="small", agent_key="other", provider="openai")
    records(api, 2)
    stack.sql("UPDATE tenant_days SET day = day - 10 WHERE tenant_key = '=acme'")
    visit("usage")
    expect(page.locator(".plot").get_by_role("img")).to_have_count(2)
    for group, names in {"Agent": ["agent", "other"], "User": ["ann of =acme", "No user of small"]}.items():
        link(page, group).click()
        expect(cells(page, group)).to_have_text(names)
    with page.expect_download() as download:
        button(page, "Download CSV").click()
    head, first, _ = Path(download.value.path()).read_text().splitlines()
    assert head.startswith('"tenant_key","user_key","calls"') and first.startswith('"\'=acme","ann","1"')
    link(page, "7 days").click()
    link(page, "Tenant").click()
    expect(cells(page, "Tenant")).to_have_text(["small"])
    expect(page.locator(".column")).to_have_count(7)


def test_a_tenants_spend_is_shown_against_its_cap_which_an_admin_can_change(page, visit, api, admin):
    api.run(Script(CACHED), tenant_key="a/b é"), cap(admin, 0.01)
    visit("tenants", admin)
    expect(cells(page, "Spend")).to_have_text(["$0.0149 this month, with no cap", "$0.00 of $0.01 this month"])
    button(page, "Edit").first.click()
    field(page, "Cap in dollars").fill("0.01")
    button(page, "Save").click()
    expect(cells(page, "Status")).to_have_text(["At cap", "Active"])


def test_the_inbox_shows_approvals_as_they_come_and_decides_them(page, visit, api):
    api.admit(Script(calling("lookup")), spec={"tools": [LOOKUP]}).wait_for("waiting")
    visit("approvals")
    expect(heading(page, "No approvals are waiting")).to_be_visible()
    turn = api.admit(Script(calling("pay", "pay")), spec={"tools": [PAY]})
    expect(page.locator(".approval")).to_have_count(2)
    field(page, "Reason for pay").last.fill("Too much.")
    button(page, "Approve").first.click()
    expect(page.locator(".approval")).to_have_count(1)
    button(page, "Deny").click()
    expect(heading(page, "No approvals are waiting")).to_be_visible()
    assert [(one["approved"], one.get("reason")) for one in turn.get()["approvals"]] == [
        (True, None),
        (False, "Too much."),
    ]


def test_a_schedule_is_read_paused_and_deleted(page, visit, api, stack):
    fire(api, stack, put(api, "a/b", request=request(tenant_key="acme")))
    put(api, "a/b")
    visit("schedules")
    expect(cells(page, "Last")).to_have_text(["\N{EN DASH}", re.compile("^Admitted.*invk_")])
    button(page, "Pause").last.click()
    expect(cells(page, "Status")).to_have_text(["Active", "Paused"])
    button(page, "Delete").first.click()
    button(page.get_by_role("dialog"), "Delete").click()
    expect(cells(page, "Tenant")).to_have_text(["acme"])


def test_an_admin_makes_and_revokes_keys_and_no_other_key_is_offered_that(page, api, admin):
    page.goto(f"/console#key={api.key}")
    expect(link(page, "Tenants")).to_be_visible()
    expect(link(page, "Keys").or_(link(page, "Deliveries"))).to_have_count(0)
    page.goto(f"/console#key={admin.key}")
    link(page, "Keys").click()
    button(page, "New key").click()
    field(page, "Name").fill("reports")
    field(page, "Only for tenant").fill("acme")
    button(page, "Create").click()
    made = Api(api.url, page.locator("dialog .mono").inner_text())
    assert made.get("/v1/identity")["authentication"]["tenant_key"] == "acme"
    button(page, "Close").click()
    button(rows(page).filter(has_text="reports"), "Revoke").click()
    button(page.get_by_role("dialog"), "Revoke").click()
    expect(cells(page, "Status")).to_have_text(["Revoked", "Active", "Active"])


def test_a_failed_notification_is_sent_again(page, visit, api, admin, signing_secret, endpoint):
    target = endpoint(reply(status=400), reply())
    api.run(notify={"url": target.url})
    eventually(lambda: admin.pages("/v1/deliveries"))
    visit("deliveries", admin)
    expect(cells(page, "Last error")).to_have_text(["The server answered 400."])
    button(page, "Retry now").click()
    assert len(target.wait_for(2)) == 2
