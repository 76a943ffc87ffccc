"""Fetch over the wire, and the process that reads a page. What a page becomes is in test_pages.py."""

import gzip
import sys
import zlib

import psutil
import pytest

from tasks.egress.errors import EgressFailed
from tasks.tools import children, fetch
from tasks.tools.pages import Page, Unreadable, child
from tests.outbound.test_guard import fetched
from tests.support.peers import reply

HTML = {"Content-Type": "text/html"}


@pytest.fixture
def fetcher(egress):
    return fetch.Fetcher(egress)


def page(body, content_type="text/html"):
    return reply(body, headers={"Content-Type": content_type})


def test_a_page_reaches_the_model_with_links_from_where_it_was_found(api, endpoint):
    target = endpoint(page("<form><h1>Привет</h1><a href='?p=2'>Next</a></form>".encode())).url
    start = endpoint(reply(status=302, headers={"Location": target + "#part"})).url
    assert fetched(api, start + "#top") == f"# Привет\n\n[Next]({target}?p=2)"


def test_five_redirects_are_followed_and_six_are_not(fetcher, endpoint):
    urls = [endpoint(page(b"{}", "application/json")).url]
    for _ in range(6):
        urls.append(endpoint(reply(status=301, headers={"Location": urls[-1].rpartition("/")[2]})).url)
    assert fetcher.fetch(urls[5]) == "{}"
    with pytest.raises(EgressFailed, match="redirects"):
        fetcher.fetch(urls[6])


def test_what_cannot_be_read_is_an_error_for_the_model(api, endpoint):
    plain = endpoint()
    for url in (None, "https://[", plain.url.replace("https", "http")):
        assert fetched(api, url)["code"] == "egress_refused"
    assert plain.received == []
    shell = endpoint(page(b"<div id=app></div><script src=app.js></script>"))
    assert fetched(api, shell.url)["code"] == "tool_call_failed"


def ends_early(handler):
    reply(b"The start", headers={"Content-Length": 999})(handler)
    handler.close_connection = True


@pytest.mark.parametrize(
    ("responder", "reason"),
    [
        (reply(b"Gone", status=404), "404"),
        (reply(status=204), "204 with no content"),
        (reply(), "200 with no content"),
        (ends_early, "could not be understood"),
        (reply(gzip.compress(b"words " * 99)[:-12], headers={"Content-Encoding": "gzip"}), "could not be understood"),
        (reply(b"packed", headers={"Content-Encoding": "br"}), "compressed the page with br"),
        (page(b"<script>" + b"x" * (2 << 20) + b"</script>Late"), "Only part"),
    ],
    ids=["404", "204", "empty", "short body", "short gzip", "brotli", "text after the download limit"],
)
def test_a_reply_without_the_page_says_why(fetcher, endpoint, responder, reason):
    with pytest.raises(EgressFailed, match=reason):
        fetcher.fetch(endpoint(responder).url)


def test_part_of_a_page_is_marked(fetcher, endpoint):
    for responder in (reply(b"Early", 206, HTML), page(b"Early<style>" + b"x" * (2 << 20) + b"</style>Late")):
        assert fetcher.fetch(endpoint(responder).url) == "Early\n\n[Truncated: only part of the page was downloaded.]"


def test_deflate_is_read_though_not_asked_for(fetcher, endpoint):
    assert fetcher.fetch(endpoint(reply(zlib.compress(b"Hi"), headers={"Content-Encoding": "deflate"})).url) == "Hi"


@pytest.mark.parametrize(
    "html",
    [
        "<table><tr>" + f"<td>{'word ' * 80}" * 1000 + "<tr><td>x" * 20_000,
        "<blockquote>" * 60 + "<p>word" * 200_000,
    ],
    ids=["wide table", "deep quotes"],
)
def test_a_page_that_multiplies_as_markdown_is_read_within_the_limits(api, endpoint, html):
    text = fetched(api, endpoint(page(html.encode())).url)
    assert text.count("word") > 500 and text.endswith("longer than 64 KiB.]")


def read_in_child(html):
    return child.read(Page("https://site.test/", "text/html", html.encode()))


def test_a_page_that_needs_too_much_memory_is_an_error():
    # Each paragraph reopens the bold tags left open before it, and copies their attributes.
    opened = "".join(f"<b title={number}{'x' * 2000}>" for number in range(200))
    with pytest.raises(Unreadable, match="memory and time"):
        read_in_child(f"<p>{opened}" + "<p>x" * 300_000)


def test_a_reader_that_cannot_start_is_an_error(monkeypatch, tmp_path):
    monkeypatch.setattr(child, "COMMAND", [str(tmp_path / "absent")])
    with pytest.raises(Unreadable, match="could not start"):
        read_in_child("Hi")


def test_waiting_for_a_reader_counts_against_the_time(egress, endpoint, monkeypatch):
    monkeypatch.setattr(fetch, "PAGES_AT_ONCE", 0)
    monkeypatch.setattr(fetch, "SECONDS", 0.1)
    with pytest.raises(EgressFailed, match="within"):
        fetch.Fetcher(egress).fetch(endpoint(page(b"Hi")).url)


def test_a_reader_does_not_outlive_its_call():
    before = psutil.Process().children()
    with pytest.raises(TimeoutError), children.started([sys.executable, "-c", "import time; time.sleep(600)"]):
        raise TimeoutError
    assert psutil.Process().children() == before
