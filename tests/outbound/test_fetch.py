import pytest

from tests.outbound.test_guard import fetched
from tests.support.peers import reply

PAGE = "<html><head>{}<script>SCRIPT</script></head><body><h1>Привет</h1><p>A <a href='/b'>link</a>.</p></body></html>"


def page(body, content_type="text/html"):
    return reply(body, headers={"Content-Type": content_type})


@pytest.mark.parametrize(
    ("body", "content_type"),
    [
        (PAGE.format("").encode(), "text/html"),
        (PAGE.format("").encode("koi8-r"), "TEXT/HTML; charset=KOI8-R"),
        (PAGE.format('<meta charset="windows-1251">').encode("cp1251"), "text/html"),
        (PAGE.format("").encode("utf-16"), "text/html"),
    ],
    ids=range(4),
)
def test_html_in_any_declared_charset_becomes_markdown(api, endpoint, body, content_type):
    assert fetched(api, endpoint(page(body, content_type)).url + "#part").strip() == "# Привет\n\nA [link](/b)."


def test_a_long_page_is_cut_and_marked(api, endpoint):
    text = fetched(api, endpoint(page("é".encode() * 3_000_000, "text/plain; charset=utf-8")).url)
    assert len(text.encode()) <= 64 << 10 and text.startswith("éé") and "[Truncated" in text[-60:]


def test_endless_nesting_does_not_bring_the_worker_down(api, endpoint):
    assert "top" in fetched(api, endpoint(page(b"top" + b"<div>" * 100_000 + b"deep")).url)


def test_binary_data_sent_as_html_does_not_fail_the_turn(api, endpoint):
    assert fetched(api, endpoint(page(bytes(range(32)) * 1000)).url)


def test_five_redirects_are_followed_and_six_are_not(api, endpoint):
    urls = [endpoint(page(b"{}", "application/json")).url]
    for _ in range(6):
        urls.append(endpoint(reply(status=301, headers={"Location": urls[-1].rpartition("/")[2]})).url)
    assert fetched(api, urls[5]) == "{}"
    assert "redirects" in fetched(api, urls[6])["message"]


def test_what_cannot_be_read_is_an_error_for_the_model(api, endpoint):
    plain = endpoint()
    for url in (
        None,
        "https://[",
        plain.url.replace("https", "http"),
        endpoint(reply(status=404)).url,
        endpoint(page(b"", "image/png")).url,
    ):
        assert fetched(api, url)["code"] in ("egress_refused", "tool_call_failed")
    assert plain.received == []
