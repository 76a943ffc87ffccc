from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.api import Api, Script, turn_body

HELD = {"say": "one two", "gate": True}
LIMITS = {"APP_LIVE_TURNS": 5, "TENANT_LIVE_TURNS": 3, "APP_REQUESTS_PER_MINUTE": 30, "TENANT_REQUESTS_PER_MINUTE": 20}


@pytest.fixture(scope="module")
def urls(stack):
    """Two API processes, to show that the limits are the installation's."""
    stack.start("serve8", "serve9", **{f"TURNKEEP_{name}": str(limit) for name, limit in LIMITS.items()})
    yield stack.url("serve8"), stack.url("serve9")
    stack.kill("serve8", "serve9")


@pytest.fixture
def callers(urls, api):
    return [Api(url, api.key) for url in urls]


def test_live_turns_are_limited_exactly_and_a_replay_is_still_answered(callers, api):
    def admitted(tenant_key):
        bodies = [turn_body(Script(HELD), tenant_key=tenant_key) for _ in range(8)]
        with ThreadPoolExecutor(8) as pool:
            replies = list(pool.map(lambda n: callers[n % 2].send("POST", "/v1/invocations", bodies[n]), range(8)))
        assert all(reply.ok or (reply.status_code, reply.headers["Retry-After"]) == (429, "1") for reply in replies)
        return [body for body, reply in zip(bodies, replies, strict=True) if reply.ok]

    first, second = admitted("a"), admitted("b")
    assert (len(first), len(second)) == (3, 2)
    replay = callers[0].admit_body(first[0])
    assert replay.ack["deduplicated"]
    callers[0].admit(Script(HELD), session_id=replay.session_id, if_active="supersede").post("cancel")
    callers[0].admit(tenant_key="a")


def test_requests_are_limited_for_a_tenant_then_its_app_but_never_stops_or_replays(callers, api):
    turn = api.admit_body(body := turn_body(Script(HELD), tenant_key="a"))

    def allowed(tenant_key):
        return sum(callers[n % 2].send("GET", "/v1/sessions", tenant_key=tenant_key).ok for n in range(25))

    assert (allowed("a"), allowed("b")) == (20, 10)
    assert 1 <= int(callers[0].send("GET", turn.path).headers["Retry-After"]) <= 60
    callers[0].refused(429)
    callers[0].admit_body(body).post("cancel")
