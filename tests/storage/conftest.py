"""A database that no worker or reaper looks at, so its turns are the tests' to run."""

import pytest

from models.settings import settings
from tasks.runtime import Runtime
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
