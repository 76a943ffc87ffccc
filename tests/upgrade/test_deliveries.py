import hmac

import pytest

pytestmark = [pytest.mark.infrastructure, pytest.mark.timeout(600)]


def assert_arrives_as_before(receiver, secret):
    first = receiver.refused[0]
    [again] = receiver.endpoint.wait_for()
    signed = f"v1.{again.headers['X-Nvoken-Delivery-Id']}.{again.headers['X-Nvoken-Timestamp']}.".encode() + again.raw
    assert again.headers["X-Nvoken-Signature"] == "sha256=" + hmac.new(secret.encode(), signed, "sha256").hexdigest()
    assert again.raw == first.raw
    for name in ("Content-Type", "Idempotency-Key", "X-Nvoken-Signing-Key-Id", "X-Nvoken-Signing-Key-Version"):
        assert again.headers[name] == first.headers[name]


@pytest.mark.parametrize("name", ["pending_notification", "waiting_for_a_callback"])
def test_a_pending_delivery_arrives_unchanged_and_signed(upgrade, name):
    assert_arrives_as_before(upgrade.stored[name].receiver, upgrade.keys.signing_secret)


def test_a_failed_notification_is_listed_and_waits_to_be_resent(upgrade):
    receiver = upgrade.stored["failed_notification"].receiver
    delivery_id = receiver.refused[0].headers["X-Nvoken-Delivery-Id"]
    assert delivery_id in upgrade.user.cli("deliveries", "list") and not receiver.endpoint.received
    upgrade.installation.cli("deliveries", "retry", delivery_id)
    assert_arrives_as_before(receiver, upgrade.keys.signing_secret)
