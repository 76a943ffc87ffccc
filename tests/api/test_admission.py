from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.api import LOOKUP, Script, calling, turn_body

HELD = {"say": "one two", "gate": True}


def race(count, work):
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(work, range(count)))


def test_a_turn_runs_to_its_answer(api):
    spec, metadata = {"instructions": "Be brief.", "limits": {"max_iterations": 2}}, {"ticket": "A-1"}
    turn = api.run(Script({"say": "Hello there."}), spec=spec, metadata=metadata)
    limits = {"total_timeout_seconds": 1800, "active_timeout_seconds": 1800, "waiting_timeout_seconds": None}
    assert turn.ack["limits"] == turn.invocation["limits"] == limits | {"max_iterations": 2}
    assert (turn.ack["status"], turn.ending, turn.output_text) == ("queued", ("completed", "end_turn"), "Hello there.")
    assert [(message["sequence"], message.get("phase")) for message in turn.messages] == [
        (1, None),
        (2, "final_answer"),
    ]
    assert turn.invocation["spec"] == turn_body(spec=spec)["spec"]
    assert (turn.invocation["metadata"], turn.invocation["attempt"]) == (metadata, 1)


@pytest.mark.parametrize("selector", [{}, {"session_key": "s"}])
def test_sixteen_racing_replays_make_one_turn_and_one_model_call(api, selector):
    script = Script()
    body = turn_body(script, **selector)
    turns = race(16, lambda _: api.admit_body(body))
    assert len({turn.id for turn in turns}) == 1
    assert sum(not turn.ack["deduplicated"] for turn in turns) == 1
    assert turns[0].finish().roles == ["user", "assistant"]
    assert len(script.requests) == len(api.pages("/v1/sessions")) == 1


def test_of_racing_turns_for_one_session_one_is_admitted(api):
    replies = race(12, lambda _: api.send("POST", "/v1/invocations", turn_body(Script(HELD), session_key="s")))
    [winner] = [reply.json() for reply in replies if reply.status_code == 202]
    refusals = [reply.json() for reply in replies if reply.status_code != 202]
    assert {(r["code"], r["details"]["invocation_id"]) for r in refusals} == {
        ("session_invocation_active", winner["invocation_id"])
    }


def test_racing_supersedes_leave_one_live_turn(api):
    race(8, lambda _: api.admit(Script(HELD), session_key="s", if_active="supersede"))
    statuses = [turn["status"] for turn in api.pages("/v1/invocations")]
    assert (len(statuses), statuses.count("cancelled")) == (8, 7)


def test_a_replay_may_differ_in_what_is_not_material(api):
    body = turn_body("hi", spec={"limits": {"max_iterations": 2}}, metadata={"a": "1", "b": "2"})
    first = api.admit_body(body).finish()
    spec = {"limits": {"max_iterations": 2.0}, "model": body["spec"]["model"]}
    respelled = {"input": [{"text": "hi", "type": "text"}], "spec": spec, "metadata": {"b": "2", "a": "1"}}
    replay = api.admit_body(body | respelled | {"if_active": "reject", "user_key": "someone"})
    assert (replay.id, replay.ack["deduplicated"], replay.ack["status"]) == (first.id, True, "completed")


@pytest.mark.parametrize(
    ("member", "value"),
    [
        ("input", "hi "),
        ("session_key", "s"),
        ("metadata", {"a": "1"}),
        ("if_active", "supersede"),
        ("notify", {"url": "https://localhost/hook"}),
        ("spec", turn_body(spec={"limits": {"max_iterations": 3}})["spec"]),
    ],
)
def test_a_changed_replay_names_what_changed(api, member, value):
    api.admit_body(body := turn_body("hi"))
    refusal = api.expect(409, "POST", "/v1/invocations", body | {member: value})
    assert (refusal["code"], refusal["details"]) == ("idempotency_conflict", {"conflicting_paths": [f"/{member}"]})


def test_an_idempotency_key_belongs_to_one_app_tenant_and_agent(api, new_api):
    body = turn_body()
    turns = [api.admit_body(body | more) for more in ({}, {"tenant_key": "t"}, {"agent_key": "other"})]
    assert len({turn.id for turn in [*turns, new_api().admit_body(body)]}) == 4


def test_a_session_id_brings_its_tenant_and_refuses_another_agent(api):
    first = api.run(tenant_key="acme")
    body = turn_body(session_id=first.session_id)
    assert api.admit_body(body).id == api.admit_body(body | {"tenant_key": "acme"}).id
    api.refused(404, session_id=first.session_id, tenant_key="other")
    api.refused(404, session_id=first.session_id, agent_key="other")


def test_equal_specs_share_a_snapshot(api):
    first, second, third = api.run(), api.run(), api.run(spec={"instructions": "x"})
    assert first.invocation["spec_id"] == second.invocation["spec_id"] != third.invocation["spec_id"]


def test_the_longest_keys_in_the_widest_characters_fit(api):
    keys = {
        name: "".join(chr(0x10000 + 997 * n + len(name)) for n in range(255))
        for name in ("agent_key", "tenant_key", "session_key", "user_key", "idempotency_key")
    }
    assert api.get(api.run(**keys).session_path)["session_key"] == keys["session_key"]


def test_nul_key_order_and_big_integers_survive(api):
    value = {"z": "row\x001", "a": 10**30}
    tool = LOOKUP | {
        "input_schema": {"type": "object", "properties": {"z": {"type": "string"}, "a": {"type": "integer"}}}
    }
    script = Script({"tools": [{"name": "lookup", "input": value}]}, {"say": "got\x00it"})
    turn = api.admit(f"in\x00put {script.text}", spec={"tools": [tool]}, metadata={"k": "\x00"})
    turn.answer(content=value)
    asked, called, answered, _ = (message["content"][0] for message in turn.finish().messages)
    assert asked["text"].startswith("in\x00put") and turn.output_text == "got\x00it"
    sent = script.bodies[1]
    for stored in (called["input"], answered["content"], sent["messages"][1]["content"][0]["input"]):
        assert list(stored.items()) == list(value.items())
    assert list(sent["tools"][0]["input_schema"]["properties"]) == ["z", "a"]


def test_a_replay_of_a_parked_turn_still_has_a_deadline(api):
    turn = api.admit_body(body := turn_body(Script(calling("lookup")), spec={"tools": [LOOKUP]}))
    assert turn.wait_for("waiting")["deadline_at"] is None
    assert api.admit_body(body).ack["deadline_at"] > turn.ack["deadline_at"]
