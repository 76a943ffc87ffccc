"""What models and users write stays text. The `page` fixture also fails a test that asks another host for anything."""

import pytest
from playwright.sync_api import expect

from tests.console.steps import last_status, replies
from tests.support.api import LOOKUP, Script

pytestmark = pytest.mark.infrastructure

RENDER = """async (sources) => {
    const { markdown } = await import("/console/markdown/markdown.js");
    return sources.map((source) => markdown(source)).map((node) => %s);
}"""
LINK = '<a href="{0}" title="{0}" target="_blank" rel="noopener noreferrer nofollow">{1}</a>'
EXAMPLES = {
    "a *b* **c** ~~d~~ ***e***": "<p>a <em>b</em> <strong>c</strong> <s>d</s> <em><strong>e</strong></em></p>",
    "**a *b***\nsnake_case_name, 2 * 3 * 4": "<p><strong>a <em>b</em></strong><br>snake_case_name, 2 * 3 * 4</p>",
    r"`*a*` ``b`c`` \*d\* `e **f": "<p><code>*a*</code> <code>b`c</code> *d* `e **f</p>",
    "# Title\ntext\n\n---": "<h3>Title</h3><p>text</p><hr>",
    "```py\n<b>\n\n  *x*\n```\nafter": "<pre><code>&lt;b&gt;\n\n  *x*</code></pre><p>after</p>",
    '```python\n"""\n    ```\n    a*b*c\n"""\n```': '<pre><code>"""\n    ```\n    a*b*c\n"""</code></pre>',
    "    a*b*c": "<pre><code>a*b*c</code></pre>",
    "| `a\\|b` |\n|-|": "<table><thead><tr><th><code>a|b</code></th></tr></thead></table>",
    "setup.py &amp; co": "<p>setup.py &amp; co</p>",
    "```\nstill streaming": "<pre><code>still streaming</code></pre>",
    "> a\n> > b": "<blockquote><p>a</p><blockquote><p>b</p></blockquote></blockquote>",
    "3. a\n   - b\n\n4. c": '<ol start="3"><li><p>a</p><ul><li>b</li></ul></li><li><p>c</p></li></ol>',
    "| a | b |\n|---|--:|\n| 1 \\| 2 |": (
        '<table><thead><tr><th>a</th><th style="text-align: right;">b</th></tr></thead>'
        '<tbody><tr><td>1 | 2</td><td style="text-align: right;"></td></tr></tbody></table>'
    ),
    "[a](https://x.test/b_(c)) [d]": f"<p>{LINK.format('https://x.test/b_(c)', 'a')} [d]</p>",
    "(see https://x.test/a_b).": f"<p>(see {LINK.format('https://x.test/a_b', 'https://x.test/a_b')}).</p>",
}


def test_markdown_becomes_the_expected_nodes(page):
    page.goto("/console")
    assert page.evaluate(RENDER % "node.innerHTML", list(EXAMPLES)) == list(EXAMPLES.values())


def test_pathological_markdown_is_rendered_to_its_end(page):
    """Each input is one that makes a careless parser backtrack or recurse without bound."""
    units = ("[", "[a](", "![", "*a ", "_a *b ", "> ", "- ", "`` ", " ", "|", "#", "\\", "[a](b ")
    sources = [unit * (60_000 // len(unit)) + "x end" for unit in units]
    sources.append("".join("`" * length + "a" for length in range(1, 800)) + " end")
    page.goto("/console")
    assert page.evaluate(RENDER % "node.textContent.slice(-3)", sources) == ["end"] * len(sources)


def test_hostile_content_runs_nothing_and_loads_nothing(page, visit, api, stack):
    pixel = f"{stack.url()}/pixel.png"  # the policy would allow it, so only the renderer stands in its way
    markup = f"<img src={pixel} onerror=document.title='owned'><script>document.title='owned'</script>"
    links = "[a](javascript:alert(1)) [b](JaVaScRiPt:alert(1)) [c](data:text/html,x) [d](/console#key=x)"
    hostile = f"{markup}\n\n{links}\n\n![chart]({pixel})"
    script = Script({"say": hostile, "tools": [{"name": "lookup", "input": {"id": markup}}]}, {"say": "Done."})
    turn = api.admit(script, spec={"tools": [LOOKUP]}, session_key=markup, metadata={"note": markup})
    turn.answer(content=markup)
    requested = []
    page.on("request", lambda request: requested.append(request.url))

    for path in (f"sessions/{turn.session_id}", f"invocations/{turn.id}"):
        visit(path)
        expect(page.locator("aside")).to_contain_text([path.split("/")[1]])
        expect(last_status(page)).to_have_text("Completed")
        for summary in page.locator(".tool summary").all():
            summary.click()
        expect(page.locator(".tool pre")).to_contain_text([markup, markup])
        expect(page.locator("aside")).to_contain_text(markup)
        expect(replies(page).first).to_contain_text(markup)
        expect(page.locator("main").locator("img, script")).to_have_count(0)
        expect(page.locator(".markdown a")).to_have_text([pixel, "Image: chart"])
    assert pixel not in requested
    assert page.title().startswith("invk_")
    refusal = page.evaluate("() => { try { document.body.innerHTML = '<b>' } catch (error) { return error.message } }")
    assert "TrustedHTML" in refusal
