"""One installation serves most tests, each under an App of its own. Tests that break things get their own."""

import os
from contextlib import ExitStack

import pytest
import trustme
from hypothesis import HealthCheck, settings

from models import keys, signing_keys
from tests.support.api import Api, Script, unique
from tests.support.peers import https_server
from tests.support.stack import Stack, clean_environment, provider_settings, scratch_directory, scripted_provider

settings.register_profile(
    "quick", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def authority():
    """The certificate authority that the installations trust for outbound calls."""
    return trustme.CA()


@pytest.fixture(scope="session")
def endpoint(authority):
    """Makes an HTTPS endpoint that the installations may call."""
    with https_server(authority.issue_cert("localhost")) as make:
        yield make


@pytest.fixture(scope="session")
def base_settings(authority):
    with scripted_provider() as url, scratch_directory() as directory:
        Script.provider_url = url
        authority.cert_pem.write_to_path(directory / "ca.pem")
        yield provider_settings(url) | {
            "TURNKEEP_ECHO": "true",
            "TURNKEEP_PROVIDER_BACKOFF_SECONDS": "0.02",
            "TURNKEEP_PROVIDER_PATIENCE_SECONDS": "1.5",
            "TURNKEEP_EGRESS_ALLOW": "127.0.0.1/32, ::1/128",
            "TURNKEEP_EGRESS_CA_FILE": str(directory / "ca.pem"),
        }


@pytest.fixture(scope="session", autouse=True)
def stack(base_settings):
    """This process gets its settings too, so that tests can use `models` on the same database."""
    with Stack.running("serve", "worker", "beat", settings=base_settings) as running:
        environment = clean_environment() | running.settings
        os.environ.clear()
        os.environ.update(environment)
        yield running


@pytest.fixture
def new_api(stack):
    """Makes a caller: of a new App, or with another key of the App named."""

    def make(app=None, **constraints):
        app = app or unique()
        return Api(stack.url(), keys.create(app, **constraints), app)

    return make


@pytest.fixture
def api(new_api):
    return new_api()


@pytest.fixture
def signing_secret(api):
    return signing_keys.rotate(api.app)


@pytest.fixture
def own_stack(base_settings):
    """Starts an installation that the test may break. Its `api` is a caller of it."""
    with ExitStack() as running:

        def start(*services, **more_settings):
            stack = running.enter_context(Stack.running(*services, settings=base_settings | more_settings))
            stack.api = Api(stack.url() if stack.ports else None, stack.cli("keys", "create", "--app", "app"), "app")
            return stack

        yield start
