import pytest

from models.access import provider_keys
from models.access.apps import app_id
from models.domain.routes import Key
from tests.support.api import LOOKUP, Script, calling, turn_body, unique

HEADERS = {
    "anthropic": "X-Anthropic-Api-Key",
    "openai": "X-Openai-Api-Key",
    "google": "X-Gemini-Api-Key",
    "xai": "X-Xai-Api-Key",
}


def source(name, **more):
    return {"provider_credentials": [{"provider": "anthropic", "source": name, **more}]}


def key_used(api, **members):
    script = Script()
    provenance = api.run(script, **members).invocation["provenance"]
    assert ("credential_version_id" in provenance) == provenance["credential_source"].endswith("byok")
    return provenance["credential_source"], script.requests[0]["key"]


def test_the_order_is_header_then_app_then_platform(api, db):
    assert key_used(api) == ("platform", "platform-anthropic")
    provider_keys.store(db, app_id(db, api.app), "anthropic", "acme", Key("of-tenant"))
    assert key_used(api, tenant_key="acme") == ("platform", "platform-anthropic")
    provider_keys.store(db, app_id(db, api.app), "anthropic", "", Key("of-app"))
    assert key_used(api, tenant_key="acme") == ("app_byok", "of-app")
    assert key_used(api, tenant_key="acme", **source("tenant_byok")) == ("tenant_byok", "of-tenant")
    assert key_used(api, **source("platform")) == ("platform", "platform-anthropic")
    assert key_used(api, **source("caller_ephemeral", credential={"api_key": "own\n"})) == ("caller_ephemeral", "own")


@pytest.mark.parametrize("provider", HEADERS)
def test_each_provider_has_a_key_header(api, provider):
    assert key_used(api, provider=provider, headers={HEADERS[provider]: "own"}) == ("caller_ephemeral", "own")


def test_a_choice_that_cannot_be_met_is_refused(api):
    api.refused(400, **source("app_byok"))
    api.refused(400, tenant_key="acme", **source("tenant_byok"))
    api.refused(400, provider="openai", **source("platform"))
    api.refused(400, headers={"X-Openai-Api-Key": "k"})
    api.refused(400, headers={"X-Anthropic-Api-Key": "k"}, **source("platform"))
    assert "has space" not in str(api.refused(400, **source("caller_ephemeral", credential={"api_key": "has space"})))


def test_a_supplied_key_is_encrypted_kept_over_a_replay_and_erased(api, stack):
    secret, script = unique(), Script(calling("lookup"), {"say": "ok"})
    turn = api.admit_body(body := turn_body(script, spec={"tools": [LOOKUP]}), {"X-Anthropic-Api-Key": secret})
    turn.wait_for("waiting")
    assert api.admit_body(body, {"X-Anthropic-Api-Key": "another"}).id == turn.id
    assert secret not in stack.dump()
    turn.answer()
    turn.finish()
    assert [request["key"] for request in script.requests] == [secret, secret]
    assert stack.sql("SELECT secrets FROM invocations WHERE id = %s", turn.id) == [(None,)]


def test_a_turn_keeps_its_version_of_a_key_until_it_is_revoked(api, stack, db):
    secret, command = unique(), ("--app", api.app, "--provider", "Anthropic")
    key_id = stack.cli("provider-keys", "set", *command, stdin=f"\ufeff{secret}\r\n".encode())
    script = Script(calling("lookup"), calling("lookup"), {"say": "ok"})
    turn = api.admit_body(body := turn_body(script, spec={"tools": [LOOKUP]}, **source("app_byok")))
    calls = turn.pending_calls()
    assert provider_keys.store(db, app_id(db, api.app), "anthropic", "", Key("newer")) == key_id
    turn.answer(*calls)
    calls = turn.pending_calls()
    assert key_id in (listed := stack.cli("provider-keys", "list")) and secret not in listed + stack.dump()
    stack.cli("provider-keys", "revoke", *command)
    turn.answer(*calls)
    assert turn.finish().ending == ("failed", "credential_unavailable")
    assert [request["key"] for request in script.requests] == [secret, secret]
    assert api.admit_body(body).ack["deduplicated"]
