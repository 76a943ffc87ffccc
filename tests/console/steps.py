"""Things that a person does, or looks at, in several tests."""

from playwright.sync_api import expect

from tests.support.api import MODELS, Script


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


def rows(page):
    return page.locator("tbody tr")


def questions(page):
    return page.locator("[data-role=user]:not([data-replaced]) .plain")


def lose_the_reply(route):
    route.fetch()
    route.abort()


def start(page, visit, *steps):
    """Returns once the first word of a gated reply shows."""
    script = Script(*steps)
    visit("playground")
    choose_scripted_model(page)
    say(page, script)
    expect(page.locator(".preview .markdown")).to_have_text(steps[0]["say"].split()[0])
    return script
