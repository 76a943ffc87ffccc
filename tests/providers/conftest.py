import pytest


@pytest.fixture(autouse=True)
def provider_is_up(base_settings):
    pass
