"""HTML as Markdown. All of the text is kept, menus and hidden parts too: a guess at what matters can lose the page."""

import html
import re
from contextlib import suppress
from urllib.parse import urljoin

import turbohtml
from turbohtml import Document, Element, Markdown, Namespace, Text

from tasks.tools.pages import Unreadable

STYLE = Markdown(
    escaping=Markdown.Escaping(mode="none", asterisks=False, underscores=False),  # a model reads it, not a renderer
    tables=Markdown.Tables(cell_blocks="text"),
)
SHORT_TEXT = 200
PLACEHOLDER = re.compile(r"^$|javascript|\b(loading|redirect)", re.I)
MAY_BE_MORE = "[The page has little text. Its scripts, which were not run, may add more.]"


def to_markdown(source: str, url: str, *, is_xhtml: bool = False) -> str:
    source = _xhtml_as_html(source) if is_xhtml else source
    document = turbohtml.parse(source, allow_declarative_shadow_roots=False)
    _open_embedded_markup(document)
    base = document.base_url(url)
    has_scripts = document.select_one("script") is not None
    title = " ".join(found.text.split()) if (found := document.select_one("head > title")) else ""
    pointers = _pointers(document, url, base)

    document.remove("head, script, style, iframe, noembed")
    for image in document.select("img"):
        image.replace_with(Text(f" {image.attr('alt') or ''} "))
    text = " ".join(document.text.split())
    is_short = len(text) < SHORT_TEXT
    if not text or (is_short and (has_scripts or pointers) and PLACEHOLDER.search(text)):
        raise Unreadable(_why_no_text(text, pointers, has_scripts))

    _resolve_links(document, base)
    _lay_out(document)
    _trim_tables(document)
    parts = [title and f"Title: {title}", document.to_markdown(STYLE), *pointers]
    if is_short and has_scripts:
        parts.append(MAY_BE_MORE)
    return "\n\n".join(filter(None, parts))


def _xhtml_as_html(source: str) -> str:
    """An HTML parser drops CDATA, and takes all that follows `<script/>` for the script."""
    source = re.sub(r"<!\[CDATA\[(.*?)]]>", lambda match: html.escape(match[1]), source, flags=re.S)
    return re.sub(r"<(script|style|title|textarea|iframe|noframes)\b([^<>]*)/>", r"<\1\2></\1>", source)


def _open_embedded_markup(document: Document) -> None:
    for element in document.select("noframes, iframe[srcdoc]"):
        inner = Element("div")
        inner.set_inner_html(element.attr("srcdoc") or element.text)
        element.replace_with(inner)
    for template in document.select("template"):
        template.replace_with(*(template[0] if template.namespace is Namespace.HTML else template))
    document.strip_tags("noscript")


def _pointers(document: Document, url: str, base: str) -> list[str]:
    """The other pages that a browser would load, for the model to fetch if it wants them."""
    frames = (_absolute(frame.attr("src"), base) for frame in document.select("frame, iframe"))
    pointers = [f"[Frame: {frame}]" for frame in dict.fromkeys(frames) if frame]
    with suppress(ValueError):
        if (refresh := document.meta_refresh(url)) and refresh[1] != url:
            pointers.insert(0, f"[Redirects to: {refresh[1]}]")
    return pointers


def _why_no_text(placeholder: str, pointers: list[str], has_scripts: bool) -> str:
    reasons = ["The page has no readable text."]
    if has_scripts:
        reasons.append("It may need JavaScript, which fetch does not run.")
    if placeholder:
        reasons.append(f'It says only "{placeholder}".')
    return " ".join(reasons + pointers)[:4096]


def _absolute(reference: str | None, base: str) -> str | None:
    """None for what leads to no other page, such as `#top` or `javascript:`."""
    with suppress(ValueError):
        if (reference := (reference or "").strip()) and not reference.startswith("#"):
            url = urljoin(base, reference)
            return None if url.lower().startswith(("javascript:", "data:", "about:", "blob:")) else url
    return None


def _resolve_links(document: Document, base: str) -> None:
    for link in document.select("a"):
        if target := _absolute(link.attr("href"), base):
            link.attrs["href"] = target
        else:
            link.tag = "span"


def _lay_out(document: Document) -> None:
    """Keeps apart what the converter would run together."""
    # A Markdown cell is one line, so a table that lays out the page, or holds code, becomes plain blocks.
    for table in document.select("table:has(table, pre, textarea, xmp, h1, h2, h3)"):
        for part in (table, *table.select(":scope > *, :scope > * > tr, :scope > * > tr > *")):
            part.tag = "div"
    for element in document.select("form, fieldset, legend, dialog, center"):
        element.tag = "div"
    for element in document.select("textarea, xmp, plaintext, listing"):
        element.tag = "pre"
    for field in document.select("input[value]:not([type=hidden], [type=password], [type=checkbox], [type=radio])"):
        field.replace_with(Text(f" {field.attr('value')} "))
    for element in document.select("option, button, label, svg text, svg title, annotation"):
        element.insert_before(Text(" "))
        element.insert_after(Text(" "))


def _trim_tables(document: Document) -> None:
    """A table with merged cells or uneven rows stays HTML, where styling and indentation would use up the 64 KiB."""
    for element in document.select("table, table *"):
        for name in set(element.attrs) - {"href", "colspan", "rowspan"}:
            del element.attrs[name]
        for node in element:
            if isinstance(node, Text):
                node.data = re.sub(r"\s+", " ", node.data)
