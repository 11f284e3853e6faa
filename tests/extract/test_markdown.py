"""Structure, which the corpus's scorer does not count."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from markdownify import markdownify

from gateway.extract.document import Unreadable
from gateway.extract.web.writing import write_fragment
from tests.extract.pages import URL, markdown_of, page, read

RENDERER = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def table(*rows):
    lines = [f"| {' | '.join(row)} |" for row in (rows[0], ["---"] * len(rows[0]), *rows[1:])]
    return "\n".join(lines)


CASES = {
    "headings": (
        '<h2>Springs <a href="#springs">¶</a></h2><p>Large.</p><h3>In <em>March</em><br>and after</h3>',
        "## Springs\n\nLarge.\n\n### In *March* and after",
    ),
    "nested lists": (
        '<ul><li>Ebb<ol start="3"><li>slack<ul><li>still</li></ul></li><li>run</li></ol></li>'
        "<li><p>Flood</p></li></ul>",
        "- Ebb\n  3. slack\n     - still\n  4. run\n- Flood".replace("Ebb\n", "Ebb\n\n"),
    ),
    "quote": (
        "<blockquote><p>Time and tide.</p><p>They wait.</p></blockquote>",
        "> Time and tide.\n>\n> They wait.",
    ),
    "scripts": (
        "<p>About 10<sup>2</sup> tonnes of H<sub>2</sub>O.</p>",
        "About 10^2^ tonnes of H~2~O.",
    ),
    "links": (
        '<p>See <a href="../moon?a=1&amp;b" title="x">the moon</a>, <a href="javascript:go()">this</a>'
        ' and <a href="//other.test">that</a> for more about it.</p>',
        "See [the moon](https://site.test/moon?a=1&b), this and [that](https://other.test/) for more about it.",
    ),
    "images": (
        '<p>A chart of the bay: <img src="data:image/png;base64,AAAA" alt="Blob">'
        '<img src="data:," data-src="bay.png" alt="The bay"><img src="t.gif" alt="Spy" width="1"></p>',
        "A chart of the bay: ![The bay](https://site.test/guide/bay.png)",
    ),
    "code": (
        '<pre><code class="hljs language-python">def f():\n\t<a href="/x">return</a>  1 &lt; 2\n\n\n  # ```\n</code></pre>',
        "````python\ndef f():\n\treturn  1 < 2\n\n\n  # ```\n````",
    ),
    "highlighted lines": (
        '<div class="highlight-source-js"><pre><div><span class="linenos">1</span>a(</div><div></div>'
        "<div>  b)</div><button>Copy</button></pre></div>",
        "```js\na(\n\n  b)\n```",
    ),
    "code beside its line numbers": (
        '<table data-lang="x"><tr><td class="linenos"><pre>1\n2</pre></td>'
        '<td><pre data-language="SQL">select<br> 1</pre></td></tr></table>',
        "```sql\nselect\n 1\n```",
    ),
    "code in a line": (
        "<p>Call <code>a[0](*b) &lt;T&gt;</code> to start.</p>",
        "Call `a[0](*b) <T>` to start.",
    ),
    "a row to each line of code": (
        '<table class="highlight"><tr><td class="blob-num">1</td><td class="blob-code">if a:</td></tr><tr><td class="blob-num">2</td><td class="blob-code">  b</td></tr></table>',
        "```\nif a:\n  b\n```",
    ),
    "spaces kept by style": ('<div style="white-space: pre">a:\n  b</div>', "```\na:\n  b\n```"),
    "language by attribute": (
        '<pre lang="yaml"><span class="ln">1</span>a: b</pre>',
        "```yaml\na: b\n```",
    ),
    "a list beside its item": ("<ul><li>a</li><ul><li>b</li></ul></ul>", "- a\n  - b"),
    "tasks": (
        '<ul><li><input type="checkbox" checked disabled>Moor</li><li><input type="checkbox" disabled>Sail</li></ul>',
        "- [x] Moor\n- [ ] Sail",
    ),
    "ticks": (
        '<table><tr><th>Port</th><th>Fuel</th></tr><tr><td>Leith</td><td><svg aria-label="Yes"></svg></td></tr></table>',
        table(["Port", "Fuel"], ["Leith", "Yes"]),
    ),
    "ruby": (
        "<p><ruby>潮<rp>[</rp><rt>しお</rt></ruby> and <span>get</span>Tide</p>",
        "潮(しお) and getTide",
    ),
    "KaTeX": (
        '<p>So <span class="katex"><span class="katex-mathml"><math><semantics><mi>x</mi>'
        '<annotation encoding="application/x-tex">x_1 * y^2</annotation></semantics></math></span>'
        '<span class="katex-html" aria-hidden="true">x1∗y2</span></span> holds.</p>',
        "So $x_1 * y^2$ holds.",
    ),
    "MathJax": (
        r'<span class="MathJax_Preview">ab</span><script type="math/tex; mode=display">\frac{a}{b}</script>',
        r"$$\frac{a}{b}$$",
    ),
    "MathML behind a picture": (
        r'<p>Here <span class="mwe-math-element"><span style="display:none"><math alttext="{\displaystyle \pi }">'
        '<mi>π</mi></math></span><img src="p.svg" alt="pi"></span> is constant.</p>',
        r"Here $\pi$ is constant.",
    ),
    "MathML": (
        "<p>It is <math><mfrac><msup><mi>x</mi><mn>2</mn></msup><msqrt><mi>y</mi></msqrt></mfrac></math> deep.</p>",
        r"It is $\frac{x^{2}}{\sqrt{y}}$ deep.",
    ),
    "spans": (
        '<table><caption>Heights</caption><tr><th rowspan="2">Port</th><th colspan="2">Tide</th></tr>'
        '<tr><th>High</th><th>Low</th></tr><tr><td rowspan="0">Leith</td><td>5</td><td>1</td></tr>'
        '<tr><td colspan="2">a|b</td></tr></table>',
        "Heights\n\n"
        + table(
            ["Port", "Tide / High", "Tide / Low"], ["Leith", "5", "1"], ["Leith", r"a\|b", r"a\|b"]
        ),
    ),
    "both spans": (
        "<table><tr><th>A</th><th>B</th><th>C</th></tr>"
        '<tr><td rowspan="2" colspan="2">x</td><td>1</td></tr><tr><td>2</td></tr>'
        '<tr><td colspan="99">Note</td></tr></table>',
        table("ABC", "xx1", "xx2", ["Note", "", ""]),
    ),
    "row headings": (
        "<table><tr><th>Depth</th><td><p>4 m</p><ul><li>mud</li></ul></td></tr>"
        "<tr><th>Flow</th><td>2 kn</td></tr></table>",
        table(["", ""], ["Depth", "4 m<br>mud"], ["Flow", "2 kn"]),
    ),
    "layout table": (
        "<table><tr><td><h2>Neaps</h2><p>They are the smallest tides of the month.</p></td></tr></table>",
        "## Neaps\n\nThey are the smallest tides of the month.",
    ),
}


@pytest.mark.parametrize(("html", "expected"), CASES.values(), ids=CASES)
def test_structure(html, expected):
    assert markdown_of(html) == expected


def fragment(html):
    return write_fragment(html, URL, html_tags=False)[0]


def test_a_card_that_is_one_link_keeps_its_heading():
    card = (
        '<a href="/oar"><span>New</span><h3>An oar</h3><p><span>Ash</span><span>$40</span></p></a>'
    )
    assert fragment(card) == "New\n\n### [An oar](https://site.test/oar)\n\nAsh $40"


def test_links_follow_the_base_element():
    html = page('<p>Read about <a href="x">the moon</a> too.</p>', '<base href="//cdn.test/a/">')
    assert "(https://cdn.test/a/x)" in read(html).text


@pytest.mark.parametrize(
    "text",
    [
        "&lt;img src=x onerror=y&gt;",
        "![a](https://evil.test/b)",
        "[a]: https://evil.test/",
        "&lt;\u200bscript&gt;",
        "<span>&lt;</span>b&gt;",
        "[a]<span>(https://evil.test/)</span>",
        "![a]<span>\u200b</span>(https://evil.test/b)",
        "__init__ and 2*3*4 and `a` but snake_case * 2",
        "# not a heading",
        "&amp;amp;",
    ],
)
def test_text_that_looks_like_markup_stays_text(text):
    rendered = RENDERER.render(fragment(f"<p>{text}</p>"))
    shown = re.sub("</?span>|\u200b", "", text)
    assert rendered == f"<p>{shown}</p>\n"


@pytest.mark.parametrize(
    "html", [r"\&lt;b&gt;", r"\( \&lt;b&gt; [a]\(b)", '<p>Look!<a href="/a.png">a</a></p>']
)
def test_no_backslash_or_neighbour_turns_text_into_a_tag_or_an_image(html):
    assert not re.search("<b>|<img", RENDERER.render(fragment(html)))


def test_tex_keeps_its_backslashes():
    for html in (r"<p>\(a \\ \{b\}\)</p>", r'<script type="math/tex">a \\ \{b\}</script>'):
        assert r"a \\ \{b\}" in fragment(f"<p></p>{html}")


@pytest.mark.parametrize("backslashes", range(4))
def test_a_backtick_in_tex_does_not_free_the_code_after_it(backslashes):
    tex = "\\" * backslashes + "`a"
    markdown = fragment(f'<p>So <script type="math/tex">{tex}</script> <code>&lt;b&gt;</code></p>')
    assert "<code>&lt;b&gt;</code>" in RENDERER.render(markdown)
    assert tex in markdown


@pytest.mark.parametrize(
    "html", ["[x]<ruby><rt>//a.test</rt></ruby>", "&lt;1@a.test&gt;", "<del><sub>a</sub></del>"]
)
def test_neighbours_make_no_link_or_code_block(html):
    assert not re.search("<a |<pre", RENDERER.render(fragment(f"<p>{html}</p>")))


def test_tex_and_plain_signs_are_not_escaped():
    for html in (r"<p>\(a[1] &lt; b~c\)</p>", '<script type="math/tex">a[1] < b~c</script>'):
        assert "a[1] < b~c" in fragment(f"<p></p>{html}")
    assert fragment("<p>See [1], [2 and a &lt; b</p>") == "See [1], [2 and a < b"


@pytest.mark.parametrize("text", ["[1]", "<span>[</span>1]", "a] b", "a [b", "][", "[[a]]"])
def test_brackets_stay_in_a_links_text_and_in_its_target(text):
    rendered = RENDERER.render(fragment(f'<p>See <a href="/a?b[]=1">{text}</a></p>'))
    shown = re.sub("</?span>", "", text)
    assert rendered == f'<p>See <a href="https://site.test/a?b%5B%5D=1">{shown}</a></p>\n'


def test_html_tags_gives_light_html():
    html = '<div class="x" onclick="y"><p style="margin:0">A <b>big</b> &lt; <a href="/w">wave</a></p></div>'
    text = read(page(html), html_tags=True).text
    assert '<p>A <strong>big</strong> &lt; <a href="https://site.test/w">wave</a></p>' in text
    assert {*re.findall(r"<(\w+)", text)} <= {"h1", "p", "strong", "a"}


def test_deep_nesting_loses_no_text_and_grows_no_further():
    text = fragment("<blockquote>word " * 200)
    assert text.count("word") == 200
    assert len(text) < 30_000


def test_huge_spans_are_refused_and_not_multiplied():
    rows = '<tr><td colspan="256" rowspan="0">x</td><td>y</td></tr>' * 400
    with pytest.raises(Unreadable, match="span"):
        fragment(f"<table>{rows}</table>")


WORDS = st.lists(st.sampled_from(["tide", "moon", "sea", "Bay", "42"]), min_size=1, max_size=3).map(
    " ".join
)
PHRASES = st.lists(
    st.tuples(
        st.sampled_from(
            [
                "{}",
                "<b>{}</b>",
                "<em>{}</em>",
                "<code>{}</code>",
                '<a href="https://a.test/x">{}</a>',
            ]
        ),
        WORDS,
    ).map(lambda each: each[0].format(each[1])),
    min_size=1,
    max_size=3,
).map(", ".join)


def wrapped(tag, inside):
    return inside.map(lambda text: f"<{tag}>{text}</{tag}>")


def several(inside, least=1):
    return st.lists(inside, min_size=least, max_size=3).map("".join)


def row(tag):
    return wrapped("tr", st.tuples(wrapped(tag, PHRASES), wrapped(tag, PHRASES)).map("".join))


def lists(items):
    return st.one_of([wrapped(tag, several(wrapped("li", items))) for tag in ("ul", "ol")])


BLOCKS = st.one_of(
    *(wrapped(tag, PHRASES) for tag in ("p", "h2", "h4")),
    wrapped("blockquote", several(wrapped("p", PHRASES))),
    wrapped("pre", wrapped("code", WORDS.map(lambda words: f"{words}\n   {words}"))),
    lists(
        st.recursive(
            PHRASES, lambda inner: st.tuples(PHRASES, lists(inner)).map("".join), max_leaves=4
        )
    ),
    wrapped("table", st.tuples(row("th"), several(row("td"))).map("".join)),
)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(BLOCKS, min_size=1, max_size=3).map("<p>then</p>".join))
def test_ordinary_html_means_the_same_as_by_markdownify(html):
    assert RENDERER.render(fragment(html)) == RENDERER.render(
        markdownify(html, heading_style="atx")
    )
