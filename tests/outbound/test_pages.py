"""What a downloaded page becomes, as a function."""

import gzip

import pytest

from tasks.tools.pages import Page, Unreadable
from tasks.tools.pages.text import read

URL = "https://site.test/guide/start"


def text_of(body, content_type="text/html"):
    return read(Page(URL, content_type, body.encode() if isinstance(body, str) else body))


@pytest.mark.parametrize(
    "tag", ["form", "nav", "header", "footer", "aside", "noscript", "template", "my-card", "details", "textarea", "svg"]
)
def test_a_page_that_is_all_inside_one_element_gives_its_text(tag):
    assert "Opening hours" in text_of(f"<body><{tag}>Opening hours</{tag}></body>")


@pytest.mark.parametrize(
    "html",
    [
        "<html><body></body></html>last",
        "<p><b><i>misnested</b></p></i><li><a href=x>last",
        "<head><meta name=a><p>last",
        "<table><form><tr><td>last</form>",
        "<table>last<tr><td>cell",
        "<table><tr><td>one<tr><td>two<td>last",
        "<p hidden>last",
        "<svg><template>last",
        "<my-card><template shadowrootmode=open><p>last</template></my-card>",
        "<template></template><my-card><template><template>last",
        "<iframe srcdoc='<p>last'></iframe>",
        "<frameset><frame src=a><noframes><p>last</noframes></frameset>",
        "<img src=a alt=last>",
        "<p>Total <input readonly value=last>",
        "<p>A stray \x00 and last",
        "<div>" * 20_000 + "last",
        "<table><tr><td>" * 600 + "last",
        "<ul><li>" * 600 + "last",
    ],
    ids=lambda html: ascii(html[:40]),
)
def test_no_markup_loses_the_last_word(html):
    assert "last" in text_of(html)


@pytest.mark.parametrize(
    ("html", "markdown"),
    [
        ("<title>A\n b</title><style>p{}</style><p>snake_case *", "Title: A b\n\nsnake_case *"),
        ("<select><option>Red<option>Blue</select><button>Go</button>", "Red Blue Go"),
        ("<p>Name<input type=hidden value=state>", "Name"),
        ("<table><tr><th>a<th>b<tr><td>1<td>2</table>", "| a | b |\n| --- | --- |\n| 1 | 2 |"),
        ("<table><tr><td><h1>Run</h1><td><pre>a\n  b</pre></table>", "# Run\n\n```\na\n  b\n```"),
        ("<table><tr><td>Menu<td><table><tr><td>a<td>b</table></table>", "Menu\n\n| a | b |\n| --- | --- |"),
        (
            "<table width=9><tr><td colspan=2 class=x>a\n b<tr><td>c<td>d</table>",
            '<table><tbody><tr><td colspan="2">a b</td></tr><tr><td>c</td><td>d</td></tr></tbody></table>',
        ),
        ("<a href=next>a</a>", "[a](https://site.test/guide/next)"),
        ("<base href=/v2/><a href=next>a</a>", "[a](https://site.test/v2/next)"),
        ("<a href=//other.test/><img src=x alt=a></a>", "[a](https://other.test/)"),
        ("<a href=#top>a</a> <a href='javascript:go()'>b</a> <a href='https://['>c</a>", "a b c"),
        ("<p>Map<iframe src=/map></iframe>", "Map\n\n[Frame: https://site.test/map]"),
        ("<meta http-equiv=refresh content=60><p>Scores", "Scores"),
    ],
)
def test_markdown(html, markdown):
    assert text_of(html) == markdown


@pytest.mark.parametrize(
    ("body", "content_type"),
    [
        ("<h1>Привет</h1>".encode(), "text/html"),
        ("<h1>Привет</h1>".encode("koi8-r"), "TEXT/HTML; charset=KOI8-R"),
        ('<meta charset="windows-1251"><h1>Привет</h1>'.encode("cp1251"), "text/html"),
        ("<h1>Привет</h1>".encode("utf-16"), "text/html"),
    ],
    ids=range(4),
)
def test_any_declared_charset_is_read(body, content_type):
    assert text_of(body, content_type) == "# Привет"


@pytest.mark.parametrize("content_type", ["", "text/plain", "application/octet-stream", "application/xml"])
def test_an_html_document_is_known_under_any_label(content_type):
    assert text_of("\n<!-- built --><!DOCTYPE html><h1>Hi</h1>", content_type) == "# Hi"


@pytest.mark.parametrize(
    ("body", "content_type"),
    [
        ('{"html": "<b>a</b>"}', "text/html"),
        ("one\n  two < three", "text/html"),
        ("<h1>Readme</h1>\n\n- a", "text/plain"),
        ("<?xml version='1.0'?><feed><title>a</title></feed>", ""),
        ("key: value", "application/yaml"),
    ],
)
def test_other_text_is_left_as_it_is(body, content_type):
    assert text_of(body, content_type) == body


def test_xhtml_keeps_its_cdata_and_what_follows_an_empty_element():
    xhtml = "<html><head><title/><style/></head><body><p><![CDATA[a <b> c]]></p></body></html>"
    assert text_of(xhtml, "application/xhtml+xml") == "a <b> c"


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (" \n", "empty"),
        ("<title>Shop</title><p>&nbsp;<a href=x><img src=y></a>", "no readable text"),
        ("<title>App</title><div id=root></div><script src=a></script>", "need JavaScript"),
        ("<noscript>Turn on JavaScript.</noscript><script src=a></script>", "says only .Turn on JavaScript"),
        ("<div>Loading…</div><script src=a></script>", "need JavaScript"),
        ("<meta http-equiv=refresh content='0; url=new'>", "Redirects to: https://site.test/guide/new"),
        ("<frameset><frame src=menu><frame src=/main></frameset>", "guide/menu.*site.test/main"),
        (gzip.compress(str(list(range(999))).encode(), mtime=0), "other than text"),
        (b"%PDF-1.7\n1 0 obj", "other than text"),
    ],
    ids=range(9),
)
def test_a_page_without_text_says_why(body, reason):
    with pytest.raises(Unreadable, match=reason):
        text_of(body)


def test_a_short_page_with_scripts_warns_that_there_may_be_more():
    assert text_of("<nav>Shop</nav><script>draw()</script>").startswith("Shop\n\n[The page has little text.")
    assert text_of("<p>" + "JavaScript " * 50 + "<script>draw()</script>").endswith("JavaScript")


def test_text_is_cut_only_past_64_kib_and_between_characters():
    fits = "é" * (32 << 10)
    assert text_of(fits, "text/plain") == fits
    for start in ("a", "ab"):
        text = text_of(start + fits, "text/plain")
        assert len(text.encode()) <= 64 << 10 and text.endswith("é\n\n[Truncated: the page is longer than 64 KiB.]")
