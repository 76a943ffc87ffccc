"""A child is started once, reports once, and does not outlive its parent."""

import pytest

from tests.business.support import erase, records
from tests.delegation.support import DONE, agent, asking, children, nested, results, through
from tests.support.api import LOOKUP, Script, calling
from tests.support.stack import eventually
from tests.tools.test_approvals import PAY

HELPED = {"tools": [agent()]}
OBJECT = {"schema": {"type": "object"}, "ends_turn": True}


def held():
    return Script({"say": "half a word", "gate": True})


def test_children_run_side_by_side_and_their_answers_are_the_results(api):
    scripts = [Script({"say": f"answer {number}", "gate": True}) for number in range(3)]
    main = Script(asking(*scripts), DONE)
    parent = api.admit(main, spec=HELPED, tenant_key="acme", user_key="ann", metadata={"order": "7"})
    for script in scripts:
        script.wait_for_requests()
    waiting = parent.get()
    assert waiting["status"] == "waiting" and not {"pending_tool_calls", "waiting_descendants"} & set(waiting)
    for script in scripts:
        script.open_gate()

    assert results(parent) == ["answer 0", "answer 1", "answer 2"] and parent.output_text == "done"
    assert list(main.bodies[0]["tools"][0]["input_schema"]["properties"]) == ["input"]
    for child, call in zip(children(parent), parent.messages[1]["content"], strict=True):
        assert child.get()["parent"] == {"invocation_id": parent.id, "tool_call_id": call["id"]}
        assert child.get()["metadata"] == {"order": "7"} and child.session_id != parent.session_id
        session = api.get(child.session_path)
        assert (session["tenant_key"], session["user_key"]) == ("acme", "ann")
    assert sorted(row["agent_key"] for row in records(api, 5)) == ["agent"] * 2 + ["helper"] * 3
    assert "parent" not in parent.invocation


@pytest.mark.parametrize(
    ("step", "spec", "expected"),
    [
        ({"tools": [{"name": "nvoken_submit_output", "input": {"n": 1}}]}, {"structured_output": OBJECT}, {"n": 1}),
        ({"fail": [400]}, {}, {"code": "child_failed", "reason": "provider_error"}),
        ({"say": "So far", "stop": "max_tokens"}, {}, {"code": "child_incomplete", "last_words": "So far"}),
    ],
)
def test_structured_output_or_a_failure_is_the_result(api, step, spec, expected):
    parent = api.run(Script(asking(Script(step)), DONE), spec={"tools": [agent(**spec)]})
    [result] = parent.tool_results
    assert expected.items() <= result["content"].items() and result.get("is_error", False) == ("code" in expected)
    assert parent.ending == ("completed", "end_turn") and "RAW-PROVIDER" not in str(result)


def test_a_call_with_no_task_starts_no_child(api):
    parent = api.run(Script(asking(""), DONE), spec=HELPED)
    assert results(parent)[0]["code"] == "invalid_arguments" and not children(parent)


def test_what_a_grandchild_waits_for_is_found_from_the_root(api, signing_secret, endpoint):
    hook, leaf = endpoint(), Script(calling("lookup", "pay"), {"say": "paid"})
    root = api.admit(through(2, leaf), spec={"tools": [nested(2, tools=[LOOKUP, PAY])]}, notify={"url": hook.url})
    frames = root.frames()
    [waiting] = next(
        found for frame in frames if (found := frame.data.get("invocation", {}).get("waiting_descendants"))
    )
    [grandchild] = children(children(root)[0])
    assert waiting["invocation_id"] == grandchild.id
    assert (waiting["tool_call_ids"], waiting["approval_ids"]) == (
        grandchild.pending_calls(),
        grandchild.pending_approvals(),
    )
    root.answer(*waiting["tool_call_ids"], status=404)

    grandchild.answer()
    eventually(lambda: root.get()["waiting_descendants"][0]["tool_call_ids"] == [])
    grandchild.decide()
    eventually(lambda: root.get()["waiting_descendants"][0]["tool_call_ids"] == waiting["approval_ids"])
    [claimed] = api.claim("pay", agent_key="helper")
    grandchild.answer(claimed["id"])
    assert root.finish().ending == ("completed", "end_turn")
    eventually(lambda: len(hook.received) == 3)
    told = [request.body["invocation"] for request in hook.received]
    assert told[0]["waiting_descendants"] == [waiting] and told[2]["status"] == "completed"


@pytest.mark.parametrize("approved", [True, False])
def test_an_agent_can_itself_need_approval(api, approved):
    parent = api.admit(Script(asking("hi"), DONE), spec={"tools": [agent() | {"approval": "required"}]})
    assert parent.pending_approvals() and not children(parent)
    parent.decide(approved=approved)
    assert (results(parent) == ["ok"]) == approved and len(children(parent)) == approved


@pytest.mark.parametrize("ending", ["cancel", "interrupt", "supersede", "deadline"])
def test_however_a_parent_ends_its_whole_tree_hangs_up(api, ending):
    leaf, limits = held(), {"waiting_timeout_seconds": 2} if ending == "deadline" else {}
    root = api.admit(through(3, leaf), spec={"tools": [nested(3)], "limits": limits})
    leaf.wait_for_requests()
    if ending == "supersede":
        api.admit(session_id=root.session_id, if_active="supersede")
    elif ending != "deadline":
        root.post(ending)
    eventually(lambda: "hung_up_at" in leaf.requests[0])
    assert [turn["status"] for turn in api.pages("/v1/invocations", agent_key="helper")] == ["cancelled"] * 3
    assert results(root)[0]["code"] == "tool_call_abandoned"


@pytest.mark.parametrize("code", ["child_cancelled", "child_erased"])
def test_a_parent_goes_on_without_a_child_and_does_not_start_it_again(api, code):
    parent = api.admit(Script(asking(script := held()), DONE), spec=HELPED)
    script.wait_for_requests()
    [child] = children(parent)
    child.post("cancel") if code == "child_cancelled" else api.expect(204, "DELETE", child.session_path)
    assert results(parent)[0]["code"] == code and len(script.requests) == 1


@pytest.mark.parametrize("how", ["session", "retention", "user"])
def test_erasing_a_parent_erases_its_tree(api, admin, stack, how):
    leaf = Script() if how == "retention" else held()
    root = api.admit(through(2, leaf), spec={"tools": [nested(2)]}, user_key="ann")
    leaf.wait_for_requests()
    if how == "session":
        api.expect(204, "DELETE", root.session_path)
    elif how == "user":
        assert erase(admin, default_tenant=True, user_key="ann")["sessions_erased"] == 3
    else:
        stack.sql("UPDATE sessions SET expires_at = now() WHERE id = %s", root.finish().session_id)
        stack.cli("sweep", own_process=True)
    assert api.pages("/v1/sessions") == []
    assert not stack.sql("SELECT 1 FROM messages WHERE content::text LIKE %s", f"%{leaf.tag}%")
    eventually(lambda: how == "retention" or "hung_up_at" in leaf.requests[0])


def test_a_fork_has_no_children_and_a_childs_fork_no_parent(api):
    parent = api.run(Script(asking("hi"), DONE), spec=HELPED)
    [child] = children(parent)
    forks = [api.expect(201, "POST", f"{one.session_path}/fork", {"idempotency_key": "k"}) for one in (parent, child)]
    api.expect(204, "DELETE", f"/v1/sessions/{forks[0]['id']}")
    assert child.get() and "parent" not in api.pages("/v1/invocations", session_id=forks[1]["id"])[0]
