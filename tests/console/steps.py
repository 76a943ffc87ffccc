"""Things that a person does, or looks at, in several tests."""

from tests.support.api import MODELS


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def link(page, name):
    return page.get_by_role("link", name=name, exact=True)


def field(page, label):
    return page.get_by_label(label, exact=True)


def heading(page, name):
    return page.get_by_role("heading", name=name, exact=True)


def last_status(page):
    return page.locator(".turn .badge").last


def replies(page):
    return page.locator("[data-role=assistant]")


def choose_scripted_model(page):
    field(page, "Model").select_option(f"anthropic/{MODELS['anthropic']}")


def say(page, text):
    field(page, "Message").fill(getattr(text, "text", text))
    field(page, "Message").press("Enter")
