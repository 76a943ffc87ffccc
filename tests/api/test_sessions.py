from concurrent.futures import ThreadPoolExecutor

import pytest
import redis

from tests.support.api import LOOKUP, Script, calling, turn_body, unique
from tests.support.stack import eventually

RETAINED = {"retention": {"ttl_seconds": 3600}}


def create(api, status=201, **body):
    return api.expect(status, "POST", "/v1/sessions", body)


def test_an_empty_session_is_bound_by_its_first_turn(api):
    session = create(api, user_key="u", session_options=RETAINED | {"metadata": {"title": "T"}})
    assert (session["agent_id"], session["usage"], session["metadata"]) == (None, None, {"title": "T"})
    turn = api.run(session_id=session["id"])
    bound = api.get(turn.session_path)
    assert (bound["agent_id"], bound["usage"]) == (turn.ack["agent_id"], turn.invocation["usage"])
    assert bound["expires_at"] > session["expires_at"]


def test_a_keyed_create_is_an_upsert(api):
    with ThreadPoolExecutor(8) as pool:
        sessions = list(pool.map(lambda n: create(api, agent_key="a", session_key="s", user_key=str(n)), range(8)))
    assert all(session == sessions[0] for session in sessions)
    create(api, 400, session_key="s")
    create(api, 400, session_options={"compaction": {"trigger_tokens": "auto"}})


def test_concurrent_patches_compose(api):
    path = f"/v1/sessions/{create(api)['id']}"
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(lambda n: api.expect(200, "PATCH", path, {"metadata": {f"k{n}": "v"}}), range(16)))
    assert len(api.get(path)["metadata"]) == 16
    api.expect(400, "PATCH", path, {"metadata": {"one-too-many": "v"}})
    api.expect(400, "PATCH", path, {"metadata": None})
    swap = {f"k{n}": None for n in range(16)} | {"title": "T"}
    assert api.expect(200, "PATCH", path, {"metadata": swap})["metadata"] == {"title": "T"}


def test_a_session_shows_its_parked_turn(api):
    turn = api.admit(Script(calling("lookup")), spec={"tools": [LOOKUP]})
    calls = turn.pending_calls()
    [listed] = api.pages("/v1/sessions")
    assert listed == api.get(turn.session_path)
    assert (listed["active_invocation_id"], [call["id"] for call in listed["pending_tool_calls"]]) == (turn.id, calls)


def test_erasure_stops_the_turn_and_leaves_nothing(api, stack):
    secret, script = unique(), Script({"say": "one two", "gate": True})
    body = turn_body(f"{secret} {script.text}", spec={"instructions": secret})
    turn = api.admit_body(body)
    turn.nudge(secret)
    frames = turn.frames()
    script.wait_for_requests()
    api.expect(204, "DELETE", turn.session_path)
    assert list(frames)[-1].type == "stream.end"
    eventually(lambda: "hung_up_at" in script.requests[0])
    api.expect(404, "GET", turn.path)
    api.expect(404, "DELETE", turn.session_path)
    left = stack.dump(but="ledger") + str(redis.Redis.from_url(stack.redis.url).keys())
    assert not any(trace in left for trace in (turn.id, turn.session_id)) and secret not in left + stack.dump()
    assert not api.admit_body(body).ack["deduplicated"]


def test_erasure_keeps_a_spec_that_another_session_uses(api):
    first, second = api.run(), api.run()
    api.expect(204, "DELETE", first.session_path)
    assert second.get()["spec"] == first.invocation["spec"]


def test_the_sweep_erases_idle_sessions_and_spares_live_ones(api, stack):
    idle, fresh = api.run(session_options=RETAINED), api.run(session_options=RETAINED)
    parked = api.admit(Script(calling("lookup")), spec={"tools": [LOOKUP]}, session_options=RETAINED)
    parked.wait_for("waiting")
    stack.sql("UPDATE sessions SET expires_at = now() WHERE id IN %s", (idle.session_id, parked.session_id))
    stack.cli("sweep", own_process=True)
    assert {session["id"] for session in api.pages("/v1/sessions")} == {fresh.session_id, parked.session_id}


def test_the_transcript_is_a_fixed_cut_with_messages_first(api):
    turn = api.run(session_key="s")
    api.run(session_key="s")
    path = f"{turn.session_path}/transcript"
    pages = [api.get(path, limit=3)]
    api.run(session_key="s")
    while token := pages[-1]["next_page_token"]:
        pages.append(api.get(path, limit=3, page_token=token))
    assert [(len(page["messages"]), len(page["invocation_changes"])) for page in pages] == [
        (3, 0),
        (1, 0),
        (0, 3),
        (0, 3),
    ]
    changes = pages[2]["invocation_changes"]
    assert [(c["revision"], c["status"], c["through_message_sequence"]) for c in changes] == [
        (1, "queued", 1),
        (2, "running", 1),
        (3, "completed", 2),
    ]
    assert [change["usage"] for change in changes] == [None, None, turn.invocation["usage"]]
    assert [m["sequence"] for m in api.get(path, cursor=pages[-1]["resume_cursor"])["messages"]] == [5, 6]
    assert [m["sequence"] for m in api.pages(f"{turn.session_path}/messages", limit=4)] == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize("kind", ["invocation", "session"])
def test_filters_combine_and_pages_do_not_overlap(api, kind):
    turns = [
        api.run(),
        api.run(tenant_key="a", user_key="u", session_key="s"),
        api.run(tenant_key="a", agent_key="other"),
        api.run(Script({"fail": [400]}), tenant_key="b", user_key="u"),
    ]

    def found(**query):
        ids = [turn.ack[f"{kind}_id"] for turn in turns]
        return [ids.index(item["id"]) for item in api.pages(f"/v1/{kind}s", limit=1, **query)]

    assert found() == found(default_tenant="false") == [3, 2, 1, 0]
    assert (found(tenant_key="a"), found(default_tenant="true"), found(user_key="u")) == ([2, 1], [0], [3, 1])
    assert found(agent_key="other") == found(agent_id=turns[2].ack["agent_id"]) == [2]
    assert (found(tenant_key="a", user_key="u"), found(agent_key="nobody")) == ([1], [])
    if kind == "session":
        assert found(session_key="s") == [1]
    else:
        assert (found(status="failed"), found(status=["failed", "completed", "failed"])) == ([3], [3, 2, 1, 0])
        assert found(session_id=turns[1].session_id) == [1]


def test_a_cursor_is_bound_to_its_caller_and_filters(api, new_api):
    [agent_id] = {api.run().ack["agent_id"] for _ in range(2)}
    cursor = api.get("/v1/invocations", agent_key="agent", limit=1)["next_cursor"]
    assert len(api.get("/v1/invocations", agent_id=agent_id, cursor=cursor)["items"]) == 1
    api.expect(400, "GET", "/v1/invocations", cursor=cursor)
    api.expect(400, "GET", "/v1/sessions", agent_key="agent", cursor=cursor)
    new_api().expect(400, "GET", "/v1/invocations", agent_id=agent_id, cursor=cursor)
    assert [agent["id"] for agent in api.pages("/v1/agents", agent_key="agent")] == [agent_id]


def test_racing_erasures_leave_no_spec_behind(api, stack):
    spec = {"instructions": unique()}
    turns = [turn.finish() for turn in [api.admit(spec=spec) for _ in range(8)]]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda turn: api.expect(204, "DELETE", turn.session_path), turns))
    assert not stack.sql("SELECT 1 FROM specs WHERE id = %s", turns[0].invocation["spec_id"])


def test_a_part_of_a_transcript_has_its_own_changes_and_a_cursor_to_go_on_from(api):
    first = api.run()
    second, third = (api.run(session_id=first.session_id) for _ in range(2))
    path = f"{first.session_path}/transcript"
    messages = api.get(path, after_sequence=2, through_sequence=4)
    changes = api.get(path, page_token=messages["next_page_token"])
    assert messages["messages"] == second.messages and not changes["has_more"]
    assert [change["invocation_id"] for change in changes["invocation_changes"]] == [second.id] * 3
    assert api.get(path, cursor=changes["resume_cursor"])["messages"] == third.messages
    for empty in ({"after_sequence": 99}, {"after_sequence": 4, "through_sequence": 1}, {"through_sequence": 0}):
        page = api.get(path, **empty)
        assert (page["messages"], page["invocation_changes"], page["has_more"]) == ([], [], False)
    api.expect(400, "GET", path, after_sequence=1, cursor=changes["resume_cursor"])
