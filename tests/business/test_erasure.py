"""Erasing a tenant or a user reaches all that is held of them, and nothing else."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import redis

from tests.business.support import begin_erasure, cap, completed, cost, erase, reason, records, totals
from tests.business.test_keys import mint
from tests.conversations.support import IMAGE, Chat, exchange, text
from tests.support.api import LOOKUP, Api, Script, calling, turn_body, unique
from tests.support.peers import reply
from tests.support.stack import eventually


def leave_traces(api, word, target, **owner):
    """Puts the word wherever one can be kept. Returns a turn that is still running, and its script."""
    options = {"metadata": {"m": word}, "compaction": {"trigger_tokens": 4096}}
    spec = {"tools": [LOOKUP | {"description": word}], "instructions": word}
    script = Script(
        {"say": word, "thinking": word, "tools": [{"name": "lookup", "input": {"id": word}}]}, {"say": word}
    )
    marked = {"idempotency_key": word, "session_key": word, "metadata": {"m": word}, "session_options": options}
    first = api.admit([IMAGE, text(script.text)], spec=spec, notify={"url": f"{target.url}?{word}"}, **marked, **owner)
    first.nudge(word)
    first.answer(content=f"{word} " * 1000)
    chat = Chat.of(first.finish())
    chat.run(Script({"fail": [[400, word]]}))
    chat.fork(idempotency_key=word).add(exchange(word, word), key=word)
    running, script = chat.speaking(f"{word} two")
    chat.queue(word)
    api.admit(Script(calling("lookup")), spec=spec, **owner).wait_for("waiting")
    return running, script


def everything(stack):
    broker = redis.Redis.from_url(stack.redis.url)
    return stack.dump() + str([(key, broker.dump(key)) for key in broker.scan_iter()])


@pytest.mark.parametrize("whom", ["tenant", "user"])
def test_nothing_is_left_but_the_cost(api, admin, stack, endpoint, signing_secret, whom):
    word, user = unique(), unique()
    neighbour = api.run(**{"tenant_key": "other", "user_key": "ann"} if whom == "tenant" else {"tenant_key": "acme"})
    running, script = leave_traces(api, word, endpoint(reply(status=400)), tenant_key="acme", user_key=user)
    token = Api(api.url, mint(admin, session_id=running.session_id, name=word)["key"])
    before = records(api)
    assert word in everything(stack)
    erasure = erase(admin, tenant_key="acme", idempotency_key=word, **{"user_key": user} if whom == "user" else {})
    assert (erasure["sessions_erased"], erasure["shared_session_ids"]) == (3, [])
    assert list(running.stream)[-1].type == "stream.end"
    eventually(lambda: "hung_up_at" in script.requests[-1])
    after = records(api, len(before) + 1)
    assert word not in (left := everything(stack)) and user not in left
    assert after[:-1] == [one | {"user_key": None} if one["tenant_key"] == "acme" else one for one in before]
    assert cost(totals(api, "user_key")) == cost(totals(api)) == cost(after)
    assert [session["id"] for session in api.pages("/v1/sessions")] == [neighbour.session_id]
    token.expect(401, "GET", "/v1/identity")
    assert api.run(tenant_key="acme", user_key=user).output_text == "ok"


def test_a_tenants_keys_and_settings_go_with_it_and_the_apps_stay(api, admin):
    mint(admin, tenant_key="acme")
    cap(admin, 5)
    for whose in ({"tenant_key": "acme"}, {}):
        admin.expect(200, "PUT", "/v1/provider-keys/anthropic", {"api_key": "k"}, **whose)
    api.run()
    erasures = [begin_erasure(admin, tenant_key="acme"), begin_erasure(admin, default_tenant=True)]
    assert [completed(admin, erasure)["sessions_erased"] for erasure in erasures] == [0, 1]
    assert [key["tenant_key"] for name in ("keys", "provider-keys") for key in admin.pages(f"/v1/{name}")] == [None] * 3
    assert admin.pages("/v1/tenants") == []


def test_sessions_that_a_user_only_wrote_in_are_listed_and_kept(api, admin, stack):
    shared, user = Chat(api, tenant_key="acme", user_key="ann"), unique()
    shared.run("from a guest", user_key=user)
    fork, namesake = shared.fork(), api.run(tenant_key="other", user_key="ann")
    running, script = shared.speaking(user_key=user)
    assert [record["user_key"] for record in records(api, tenant_key="acme")] == [user]
    erasure = erase(admin, tenant_key="acme", user_key=user)
    assert (erasure["sessions_erased"], erasure["shared_session_ids"]) == (0, sorted([shared.id, fork.id]))
    script.open_gate()
    assert running.finish().output_text == "one two three" and shared.texts()[0] == "from a guest"
    assert user not in stack.dump()
    assert erase(admin, tenant_key="acme", user_key="ann")["sessions_erased"] == 2 and namesake.get()


def test_a_replay_erases_nothing_new(api, admin):
    first = erase(admin, tenant_key="acme", idempotency_key="k")
    turn = api.run(tenant_key="acme")
    assert begin_erasure(admin, tenant_key="acme", idempotency_key="k") == first and turn.get()
    admin.expect(409, "POST", "/v1/erasures", {"idempotency_key": "k", "tenant_key": "other"})


@pytest.mark.parametrize(
    "whom",
    [
        {},
        {"user_key": "ann"},
        {"default_tenant": False},
        {"tenant_key": "a", "default_tenant": True},
        {"tenant_key": "a", "user_key": None},
        {"tenant_key": "a", "user_key": ""},
    ],
)
def test_an_erasure_must_say_whom(admin, whom):
    admin.expect(400, "POST", "/v1/erasures", {"idempotency_key": "k", **whom})


def test_no_work_slips_past_an_erasure(api, admin):
    owner, done = {"tenant_key": "acme", "user_key": "ann"}, threading.Event()
    chat = Chat(api, **owner)
    requests = [
        lambda: ("/v1/invocations", turn_body(**owner)),
        lambda: ("/v1/sessions", owner),
        lambda: (f"{chat.path}/fork", {"idempotency_key": unique()}),
    ]

    def keep_sending(request):
        replies = (
            api.send("POST", *request()) for _ in itertools.takewhile(lambda _: not done.is_set(), itertools.count())
        )
        return {reason(one.json()) if one.status_code == 403 else one.status_code for one in replies}

    with ThreadPoolExecutor(3) as pool:
        outcomes = pool.map(keep_sending, requests)
        try:
            eventually(lambda: len(api.pages("/v1/sessions")) > 5)
            erasure = erase(admin, **owner)
        finally:
            done.set()
    assert set().union(*outcomes) <= {201, 202, 404, "erasure_in_progress"}
    assert all(session["created_at"] > erasure["created_at"] for session in api.pages("/v1/sessions"))


@pytest.mark.infrastructure
def test_an_erasure_refuses_its_own_and_outlives_a_crash(own_stack):
    stack = own_stack("serve", TURNKEEP_LEASE_SECONDS="4")
    admin = stack.api
    admin.key = stack.cli("keys", "create", "--app", "app", "--profile", "admin")
    chats = [Chat(admin, tenant_key="acme", user_key="ann") for _ in range(250)]
    shared = Chat(admin, tenant_key="acme", user_key="bob")
    erasure = begin_erasure(admin, tenant_key="acme", user_key="ann")
    for naming in ({"tenant_key": "acme"}, {"session_id": shared.id}):
        assert reason(admin.refused(403, user_key="ann", **naming)) == "erasure_in_progress"
    admin.refused(403, session_id=chats[0].id)
    chats[0].try_fork(403)
    shared.admit()
    stack.sql(f"CREATE TABLE holds (id text REFERENCES sessions); INSERT INTO holds VALUES ('{chats[125].id}')")
    stack.start("worker", "beat")
    eventually(lambda: admin.get(f"/v1/erasures/{erasure['id']}")["sessions_erased"])
    stack.kill("worker")
    stack.sql("DROP TABLE holds")
    stack.start("worker")
    assert completed(admin, erasure)["sessions_erased"] == 250
    assert [session["id"] for session in admin.pages("/v1/sessions")] == [shared.id]
