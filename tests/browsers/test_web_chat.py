"""The example, in Chromium, while its API and its worker are killed."""

import io
import os
import shutil
import signal
import subprocess

import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from app.cli import local_servers
from tests.browsers.support import installed
from tests.support.api import Script
from tests.support.peers import reply
from tests.support.stack import wait_for_port

pytestmark = [pytest.mark.infrastructure, pytest.mark.timeout(300)]

WORDS = "High tide is at noon."
PICTURES = os.environ.get("SCREENSHOTS")  # a directory, to keep them


@pytest.fixture
def installation(own_stack):
    return own_stack("serve", "worker", "beat", TURNKEEP_LEASE_SECONDS="3")


@pytest.fixture
def page(installation, tmp_path):
    project, port = installed("examples/web-chat", tmp_path), local_servers.free_port()
    subprocess.run(["npm", "run", "--silent", "check"], cwd=project, check=True)
    given = {"TURNKEEP_URL": installation.url(), "TURNKEEP_API_KEY": installation.api.key}
    server = local_servers.spawn(["npm", "start", "--", "--port", str(port)], cwd=project, env=os.environ | given)
    try:
        wait_for_port(server, port)
        with sync_playwright() as playwright:
            page, errors = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(), []
            page.on("pageerror", errors.append)
            expect.set_options(timeout=20_000)
            page.goto(f"http://127.0.0.1:{port}")
            yield page
            assert not errors
    finally:
        os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def send(page, words):
    page.get_by_label("Message").fill(words)
    page.keyboard.press("Enter")


def press(page, name):
    page.get_by_role("button", name=name).last.click()


def picture(page, name):
    if PICTURES:
        page.screenshot(path=f"{PICTURES}/{name}.png")


def test_a_chat_outlives_its_servers(page, installation, endpoint):
    answers = page.locator(".assistant p")
    Image.linear_gradient("L").resize((240, 120)).save(image := io.BytesIO(), "PNG")
    page.get_by_label("Attach").set_input_files({"name": "a.png", "mimeType": "image/png", "buffer": image.getvalue()})
    expect(page.locator("form header")).to_contain_text("a.png")
    fetch = {"tools": [{"name": "nvoken_fetch", "input": {"url": (site := endpoint(reply(b"noon"))).url}}]}
    send(page, (script := Script(fetch, {"thinking": "Tides.", "say": WORDS, "gate": True})).text)
    expect(page.get_by_text("May I read")).to_be_visible()
    picture(page, "approval")
    press(page, "Allow")
    expect(answers).to_have_text(["High"])

    installation.kill("serve")
    installation.start("serve")
    page.reload()
    expect(answers).to_have_text(["High"])
    expect(page.get_by_role("img")).to_have_js_property("naturalWidth", 240)
    installation.kill("serve", "worker")
    installation.start("serve", "worker")
    script.wait_for_requests(3)
    expect(answers).to_have_text(["High"])
    picture(page, "streaming")
    script.open_gate()
    expect(answers).to_have_text([WORDS])
    assert len(site.received) == 1

    send(page, Script({"say": "Low tide is at six.", "gate": True}).text)
    expect(answers).to_have_text([WORDS, "Low"])
    press(page, "Stop")
    expect(page.locator("footer").last).to_contain_text("stopped")
    press(page, "Edit")
    send(page, (edited := Script({"say": "At six."})).text)
    expect(answers).to_have_text([WORDS, "At six."])
    press(page, "Regenerate")
    edited.wait_for_requests(2)
    expect(answers).to_have_text([WORDS, "At six."])

    press(page, "New chat")
    send(page, "Another question")
    expect(page.locator("nav div")).to_have_count(2)
    page.locator("nav div button").nth(2).click()
    expect(answers).to_have_text([WORDS, "At six."])
    page.emulate_media(color_scheme="dark")
    page.set_viewport_size({"width": 390, "height": 760})
    picture(page, "phone")
    press(page, "Delete")
    expect(page.locator("nav div")).to_have_count(1)
