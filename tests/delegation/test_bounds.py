"""What a tree may use, and whose keys."""

from decimal import Decimal

import pytest

from tests.business.support import cap, cost, records, set_tenant
from tests.delegation.support import DONE, agent, asking, children, nested, results, through
from tests.support.api import LOOKUP, Script, calling
from tests.support.mcp_server import CALLS, mcp_server
from tests.support.stack import eventually

AGENT = "/spec/tools/0/agent"


def limit_of(turn):
    return Decimal(str(turn.get()["limits"]["max_estimated_cost_usd"]))


def test_children_share_what_is_left_of_the_cost_limit_and_give_back_what_they_do_not_use(api):
    main = Script(asking("a", Script({"say": "dear", "out": 20_000})), asking("c"), DONE)
    parent = api.run(main, spec={"tools": [agent()], "limits": {"max_estimated_cost_usd": 1, "max_iterations": 4}})
    first, second, third = map(limit_of, children(parent))
    assert first == second and Decimal("0.49") < first < Decimal("0.5")
    assert 0 <= 1 - cost(records(api, 6)[:4]) - third < Decimal("0.000001") and third < Decimal("0.8")


def test_a_grandchilds_spending_ends_the_root_at_its_limit(api):
    leaf = Script({"say": "dear", "out": 11_000})
    root = api.run(through(2, leaf), spec={"tools": [nested(2)], "limits": {"max_estimated_cost_usd": 0.1}})
    assert root.ending == ("incomplete", "max_estimated_cost") and len(records(api, 3)) == 3
    assert leaf.bodies[0]["max_tokens"] < 10_000


def test_a_childs_own_limit_holds_if_it_is_lower(api):
    tool = agent(limits={"max_estimated_cost_usd": 0.25, "max_iterations": 2.0})
    parent = api.run(Script(asking("a"), DONE), spec={"tools": [tool], "limits": {"max_estimated_cost_usd": 1}})
    assert limit_of(children(parent)[0]) == Decimal("0.25")


@pytest.mark.infrastructure
def test_a_tree_is_bounded_and_needs_no_more_than_one_slot_and_one_live_turn(own_stack):
    tight = dict.fromkeys(("TURNKEEP_WORKER_TURNS", "TURNKEEP_APP_LIVE_TURNS", "TURNKEEP_TENANT_LIVE_TURNS"), "1")
    api = own_stack("serve", "worker", "beat", TURNKEEP_MAX_DESCENDANTS="10", **tight).api
    greedy = Script(asking("a", "b", "c"))
    often = {"limits": {"max_iterations": 5}}
    root = api.run(Script(asking(greedy, greedy)), spec={"tools": [agent(tools=[agent()], **often)], **often})
    assert root.ending == ("completed", "end_turn") and len(api.pages("/v1/invocations")) == 11
    assert results(root)[-1]["code"] == "too_many_children"


@pytest.mark.parametrize(
    ("tool", "path"),
    [
        (nested(4), "/spec/tools"),
        (agent(tools=[agent(f"a{i}", tools=[agent(), agent("b")]) for i in range(22)]), "/spec/tools"),
        (agent() | {"input_schema": {}}, "/spec/tools/0/input_schema"),
        (agent() | {"agent": {"agent_key": "a", "spec": 1}}, f"{AGENT}/spec"),
        (agent(provider="nobody", model="m"), f"{AGENT}/spec/model/provider"),
        (nested(2, limits={"max_iterations": 101}), f"{AGENT}{AGENT}/spec/limits/max_iterations"),
        (agent(provider="local"), f"{AGENT}/spec/model"),
        (
            agent(tools=[LOOKUP | {"mode": "callback", "callback": {"url": "https://localhost/a"}}]),
            f"{AGENT}/spec/tools/0/callback",
        ),
    ],
)
def test_a_bad_child_is_refused_with_its_root(api, tool, path):
    spec = {"tools": [tool], "limits": {"max_estimated_cost_usd": 1}}
    refusal = api.refused(400, spec=spec)
    assert refusal["details"]["path"] == path and refusal["message"].startswith(path)


@pytest.mark.parametrize("dialect", [{}, {"schema_dialect": "2020-12"}])
def test_a_childs_schemas_are_checked_in_its_own_dialect(api, dialect):
    tool = agent(tools=[LOOKUP | {"input_schema": {"type": "object", "required": 1}}], **dialect)
    assert api.refused(400, spec={"tools": [tool]})["details"]["location"] == f"{AGENT}/spec/tools/0/input_schema"


def test_a_session_bound_key_cannot_delegate_or_see_children(api, new_api):
    parent = api.run(Script(asking("hi"), DONE), spec={"tools": [agent()]})
    bound = new_api(api.app, session_id=parent.session_id)
    bound.refused(403, session_id=parent.session_id, spec={"tools": [agent()]})
    for caller in (bound, new_api(api.app, tenant_key="other"), new_api()):
        assert caller.pages("/v1/invocations", parent_id=parent.id) == []


def test_whoever_pays_for_the_root_pays_for_the_tree(api):
    leaf, ours = Script(), {"X-Anthropic-Api-Key": "theirs-a"}
    spec = {"tools": [nested(2, provider="openai")]}
    assert "would change who pays" in api.refused(400, spec=spec, headers=ours)["message"]
    api.run(through(2, leaf), spec=spec, headers=ours | {"X-Openai-Api-Key": "theirs-o"})
    api.run(
        through(2, leaf), spec=spec, headers=ours, provider_credentials=[{"provider": "openai", "source": "platform"}]
    )
    assert [request["key"] for request in leaf.requests] == ["theirs-o", "platform-openai"]


def test_a_childs_mcp_headers_reach_its_server_and_no_read_or_column(api, stack, authority):
    with mcp_server(authority.issue_cert("localhost"), json_response=True) as url:
        servers = [{"name": "shop", "url": url, "headers": {"Authorization": "Bearer nested-secret"}}]
        leaf = Script({"tools": [{"name": "shop__look", "input": {"tag": api.app}}]}, {"say": "x", "gate": True})
        root = api.admit(through(2, leaf), spec={"tools": [nested(2, mcp_servers=servers)]})
        leaf.wait_for_requests(2)
        assert CALLS[api.app] == ["Bearer nested-secret"]
        assert "nested-secret" not in str([root.get(), *stack.sql("SELECT t::text FROM specs t")])
        assert not stack.sql("SELECT 1 FROM invocations t WHERE t::text LIKE '%nested-secret%'")
        root.post("cancel")


def test_a_tenant_that_may_not_begin_turns_gets_no_child(api, admin):
    script = Script(asking("hi") | {"say": "wait", "gate": True}, DONE)
    parent = api.admit(script, spec={"tools": [agent()]}, tenant_key="acme")
    script.wait_for_requests()
    set_tenant(admin, suspended=True)
    script.open_gate()
    assert results(parent)[0]["code"] == "child_refused" and not children(parent)
    set_tenant(admin, suspended=False), cap(admin, 5)
    api.refused(403, spec={"tools": [agent(provider="local")]}, tenant_key="acme")


def test_a_wide_reply_is_heard_whole(api):
    parent = api.admit(
        Script(asking(*[Script(calling("lookup"), DONE)] * 40), DONE), spec={"tools": [agent(tools=[LOOKUP])]}
    )
    eventually(lambda: len(parent.get().get("waiting_descendants", ())) == 40)
    parent.post("cancel")
    eventually(lambda: not api.pages("/v1/invocations", status="waiting"))
