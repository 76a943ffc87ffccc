"""One installation serves most tests, each under an App of its own. Tests that break things get their own."""

import os
import secrets
from contextlib import ExitStack

import pytest
import trustme
from hypothesis import HealthCheck, settings

from models.access import api_keys, signing_keys
from models.access.apps import app_id
from models.storage.database import Database
from tests.support.api import Api, Script, unique
from tests.support.environment import only_settings
from tests.support.peers import https_server
from tests.support.stack import Stack, provider_settings, scratch_directory, scripted_provider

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


@pytest.fixture(scope="session", autouse=True)
def own_settings():
    """This process's settings. They name no server until a test asks for one."""
    unreachable = {"DATABASE_URL": "postgresql://127.0.0.1:1/none", "REDIS_URL": "redis://127.0.0.1:1"}
    with only_settings(unreachable | {"TURNKEEP_SECRET_KEY": secrets.token_urlsafe(32)}):
        yield dict(os.environ)


@pytest.fixture(scope="session")
def base_settings(own_settings, authority):
    """Starts the scripted provider."""
    with scripted_provider() as url, scratch_directory() as directory:
        Script.provider_url = url
        authority.cert_pem.write_to_path(directory / "ca.pem")
        ours = provider_settings(url) | {
            "TURNKEEP_SECRET_KEY": own_settings["TURNKEEP_SECRET_KEY"],
            "TURNKEEP_ECHO": "true",
            "TURNKEEP_PROVIDER_BACKOFF_SECONDS": "0.02",
            "TURNKEEP_PROVIDER_PATIENCE_SECONDS": "1.5",
            "TURNKEEP_EGRESS_ALLOW": "127.0.0.1/32, ::1/128",
            "TURNKEEP_EGRESS_CA_FILE": str(directory / "ca.pem"),
        }
        with only_settings(own_settings | ours):
            yield ours


@pytest.fixture(scope="session")
def stack(base_settings):
    with Stack.running("serve", "worker", "beat", settings=base_settings) as running:
        yield running


@pytest.fixture(scope="session")
def db(stack):
    """The shared installation's database."""
    database = Database(stack.postgres.url, 4)
    yield database
    database.stop()


@pytest.fixture
def new_api(stack, db):
    """Makes a caller: of a new App, or with another key of the App named."""

    def make(app=None, profile="runtime", **constraints):
        app = app or unique()
        return Api(
            stack.url(), api_keys.create(db, app_id(db, app, create=True), profile.lower(), **constraints).key, app
        )

    return make


@pytest.fixture
def api(new_api):
    return new_api()


@pytest.fixture
def admin(api, new_api):
    """Of the same App."""
    return new_api(api.app, "admin")


@pytest.fixture
def signing_secret(api, db):
    return signing_keys.rotate(db, app_id(db, api.app)).plain_secret


@pytest.fixture
def own_stack(base_settings):
    """Starts an installation that the test may break. Its `api` is a caller of it."""
    with ExitStack() as running:

        def start(*services, **more_settings):
            stack = running.enter_context(Stack.running(*services, settings=base_settings | more_settings))
            stack.api = Api(stack.url() if stack.ports else None, stack.cli("keys", "create", "--app", "app"), "app")
            return stack

        yield start
