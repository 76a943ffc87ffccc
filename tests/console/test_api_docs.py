import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.infrastructure


def test_the_api_reference_renders_from_this_host_alone(page):
    page.goto("/docs")
    page.get_by_text("Admit a turn").click()
    expect(page.get_by_text("idempotency_key").first).to_be_visible()
