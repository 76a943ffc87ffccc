"""An installation with a short lease, which these tests break and then put right."""

import pytest

from tests.support.api import Api
from tests.support.stack import Stack

LEASE_SECONDS = 4
SERVICES = ("serve", "worker", "beat")


@pytest.fixture(scope="package")
def fragile(base_settings):
    timing = {"TURNKEEP_LEASE_SECONDS": str(LEASE_SECONDS), "TURNKEEP_DRAIN_SECONDS": "3"}
    with Stack.running(*SERVICES, settings=base_settings | timing | {"TURNKEEP_METRICS_TOKEN": "token"}) as stack:
        stack.api = Api(stack.url(), stack.cli("keys", "create", "--app", "app"), "app")
        stack.cli("signing-keys", "create", "--app", "app")
        yield stack


@pytest.fixture
def api(fragile):
    """Once a turn has run, every service is known to be up."""
    fragile.start(*(name for name in SERVICES if name not in fragile.processes))
    assert fragile.api.run().output_text == "ok"
    return fragile.api
