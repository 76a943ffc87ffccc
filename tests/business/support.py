"""What the tests of tenants and money share."""

from decimal import Decimal

from tests.support.api import unique
from tests.support.stack import eventually

# Of the model that the tests use, a dollar's worth and a little.
A_DOLLAR = {"say": "ok", "out": 100_000}


def records(api, count=None, **query):
    """The ledger, once it has that many."""
    eventually(lambda: count is None or len(api.pages("/v1/usage/records", **query)) >= count)
    return api.pages("/v1/usage/records", **query)


def totals(api, group_by=None, **query):
    return api.pages("/v1/usage/summary", group_by=group_by, **query)


def cost(rows):
    return sum(Decimal(str(row["estimated_cost_usd"])) for row in rows)


def set_tenant(admin, tenant_key="acme", **settings):
    return admin.expect(200, "PATCH", f"/v1/tenants/{tenant_key}", settings)


def cap(admin, usd, period="month", tenant_key="acme"):
    return set_tenant(admin, tenant_key, spend_cap={"usd": usd, "period": period})


def begin_erasure(admin, **whom):
    return admin.expect(202, "POST", "/v1/erasures", {"idempotency_key": unique(), **whom})


def completed(admin, erasure):
    path = f"/v1/erasures/{erasure['id']}"
    return eventually(lambda: (now := admin.get(path))["status"] == "completed" and now, 60)


def erase(admin, **whom):
    return completed(admin, begin_erasure(admin, **whom))


def reason(refusal):
    return refusal["details"]["reason"]
