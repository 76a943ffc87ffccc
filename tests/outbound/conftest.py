import pytest

from models.settings import settings
from tasks.egress.client import Egress


@pytest.fixture
def egress(base_settings):
    client = Egress(settings())
    yield client
    client.stop()
