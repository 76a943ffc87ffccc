"""Limits so large that an API process mostly works from what it learnt a moment ago."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from types import SimpleNamespace
from unittest import mock

import pytest

from app.http.rate_limits import RateLimits
from models.admission import census
from models.admission.quotas import Quotas
from models.errors import Refusal
from models.settings import settings
from models.storage.database import Database
from tasks.bus.link import Link
from tests.support.api import LOOKUP, Api, Script, calling, turn_body, unique
from tests.support.sql import sql_sent


def with_limits(**limits):
    return settings().model_copy(update=limits)


def test_a_rate_limit_admits_what_it_says_with_few_round_trips(stack, db):
    limit, share, clients = 20_000, 20, 64
    scope = SimpleNamespace(app_id=unique())

    def allowed_to(client):
        for allowed in range(limit):
            try:
                processes[client % len(processes)].check(scope, None)
            except Refusal:
                return allowed
            time.sleep(0)  # gives way to the other clients, as serving the request would

    with closing(Link(stack.redis.url, db).redis) as redis, mock.patch.object(redis, "eval", wraps=redis.eval) as takes:
        link = SimpleNamespace(redis=redis)
        processes = [RateLimits(link, with_limits(app_requests_per_minute=limit)) for _ in range(4)]
        with ThreadPoolExecutor(clients) as pool:
            assert sum(pool.map(allowed_to, range(clients))) == limit
    assert takes.call_count <= limit // share + len(processes)


@pytest.fixture
def watched(stack):
    """The database, and every statement that is sent to it."""
    db = Database(stack.postgres.url, 4)
    db.now()  # SQLAlchemy has questions for its first connection
    with sql_sent() as statements:
        yield db, statements
    db.stop()


def session_of(app_id, tenant_key):
    return SimpleNamespace(app_id=app_id, tenant_key=tenant_key)


def park(stack, api, *tenant_keys):
    """Leaves a live turn for each, and returns the App's ID."""
    for tenant_key in tenant_keys:
        turn = api.admit(Script(calling("lookup")), spec={"tools": [LOOKUP]}, tenant_key=tenant_key)
    return stack.sql("SELECT app_id FROM invocations WHERE id = %s", turn.id)[0][0]


def test_far_below_the_limits_all_admissions_share_one_count_and_take_no_lock(watched):
    db, statements = watched
    quotas, app_id = Quotas(db, with_limits(app_live_turns=40_000, tenant_live_turns=20_000)), unique()

    def admit(tenant):
        with quotas.room_for_a_turn(session_of(app_id, str(tenant))):
            pass

    with mock.patch.object(census, "monotonic", return_value=0), ThreadPoolExecutor(64) as pool:
        list(pool.map(admit, range(200)))
    assert len(statements) == 1


def test_a_count_is_taken_again_before_the_room_that_it_showed_can_be_gone(watched):
    db, statements = watched
    quotas, session = Quotas(db, with_limits(app_live_turns=40_000)), session_of(unique(), "a")
    for now in (0, 1, 8):
        with mock.patch.object(census, "monotonic", return_value=now), quotas.room_for_a_turn(session):
            pass
    assert len(statements) == 2


def test_admissions_that_have_yet_to_commit_use_up_the_room(watched):
    db, statements = watched
    quotas, session = Quotas(db, with_limits(app_live_turns=2000)), session_of(unique(), "a")
    with mock.patch.object(census, "monotonic", return_value=0), ExitStack() as uncommitted:
        for _ in range(200):
            uncommitted.enter_context(quotas.room_for_a_turn(session))
    assert any("advisory" in statement for statement in statements)


def test_a_tenant_near_its_limit_holds_up_no_other(stack, api, watched):
    db, _ = watched
    quotas, app_id = Quotas(db, with_limits(tenant_live_turns=2)), park(stack, api, "a")

    def admit_another_tenant():
        with quotas.room_for_a_turn(session_of(app_id, "b")):
            return True

    with ThreadPoolExecutor(1) as pool, quotas.room_for_a_turn(session_of(app_id, "a")):
        assert pool.submit(admit_another_tenant).result(timeout=3)


def test_a_census_never_undercounts_a_tenant_that_it_leaves_out(stack, api, db, monkeypatch):
    app_id = park(stack, api, *"aaabbc")
    assert [census.take(db, app_id).most_of_tenant(key) for key in "abcd"] == [3, 2, 1, 0]
    monkeypatch.setattr(census, "TENANTS_LISTED", 2)
    short = census.take(db, app_id)
    assert (short.total, [short.most_of_tenant(key) for key in "abcd"]) == (6, [3, 2, 2, 2])


@pytest.mark.infrastructure
def test_a_burst_from_far_below_stops_exactly_at_each_limit(own_stack):
    stack = own_stack("serve", "serve2", TURNKEEP_APP_LIVE_TURNS="1500", TURNKEEP_TENANT_LIVE_TURNS="1000")
    callers = [stack.api, Api(stack.url("serve2"), stack.api.key)]

    def admitted(tenant_key, count):
        def status(number):
            return callers[number % 2].send("POST", "/v1/invocations", turn_body(tenant_key=tenant_key)).status_code

        with ThreadPoolExecutor(64) as pool:
            statuses = list(pool.map(status, range(count)))
        assert set(statuses) == {202, 429}
        return statuses.count(202)

    assert (admitted("a", 1100), admitted("b", 600)) == (1000, 500)
