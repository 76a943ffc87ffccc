"""A real Chromium on the shared installation."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=20_000)

# The console pauses between polls and before it reconnects. Tests need not wait that long.
SHORT_PAUSES = "{ const later = setTimeout; window.setTimeout = (run, ms) => later(run, ms / 20); }"


# Not for the whole run: while Playwright is up, its event loop keeps other tests from starting their own.
@pytest.fixture(scope="package")
def browser(stack):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("the console's tests need `chromium` on the PATH")
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=chromium)
        yield launched.new_context(base_url=stack.url(), permissions=["clipboard-read", "clipboard-write"])
        launched.close()


@pytest.fixture
def page(browser, stack):
    """Fails its test on an uncaught error, a breach of the policy, or a request to another host."""
    faults = []

    def check_request(request):
        if not request.url.removeprefix("blob:").startswith(f"{stack.url()}/"):
            faults.append(request.url)

    def check_log(entry):
        if "Content Security Policy" in entry.text:
            faults.append(entry.text)

    with browser.new_page() as page:  # a new tab starts signed out
        page.add_init_script(SHORT_PAUSES)
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("request", check_request)
        page.on("console", check_log)
        yield page
    assert not faults


@pytest.fixture
def visit(page, api):
    """Opens a page of the console, signed in."""

    def open_page(path, caller=api):
        page.add_init_script(f"sessionStorage.setItem('turnkeep.key', '{caller.key}')")
        page.goto(f"/console#/{path}")

    return open_page
