"""A database that no worker or reaper looks at, so its turns are the tests' to run."""

import pytest

from app.schemas.invocations import CreateInvocation
from models.access.apps import app_id
from models.admission.admit import Admissions
from models.domain.scope import Scope
from models.settings import settings
from tasks.runtime import Runtime
from tests.support.api import turn_body, unique
from tests.support.sql import sql_sent
from tests.support.stack import Stack


@pytest.fixture(scope="package")
def stack(base_settings):
    with Stack.running(settings=base_settings) as running:
        yield running


@pytest.fixture(scope="package")
def runtime(stack):
    """Never started, so nothing that it announces is sent."""
    built = Runtime(settings().model_copy(update={"database_url": stack.postgres.url}))
    yield built
    built.db.stop()


@pytest.fixture
def scope(runtime):
    return Scope("key", app_id(runtime.db, unique(), create=True), "Runtime")


@pytest.fixture
def store(runtime):
    return runtime.store


@pytest.fixture
def admit(runtime, scope):
    admissions = Admissions(runtime.store, runtime.settings)

    def admitted(*arguments, **members):
        request = CreateInvocation().load(turn_body(*arguments, **members))
        return admissions.admit(scope, request, lambda _: None).turn

    return admitted


@pytest.fixture
def statements():
    with sql_sent() as sent:
        yield sent
