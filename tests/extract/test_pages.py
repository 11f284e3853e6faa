"""Main content, kinds of page, metadata and Exa's text options."""

import json
from html import escape

import pytest

from gateway.extract.document import Unreadable
from tests.bench import corpus
from tests.extract.pages import FIRST, LAST, NAVIGATION, page, read

SURROUNDINGS = ["Everything about the sea", "[Shop]", "Ten useful knots", "All rights reserved"]
APP = '<script src="/app.js"></script>'


def around(main):
    return page("").partition("<main>")[0] + main + page("").partition("</main>")[2]


def parts_in(text):
    return [FIRST in text, *(part in text for part in SURROUNDINGS)]


def test_an_article_comes_without_its_surroundings():
    assert read(page("")).text == f"# How tides work\n\n{FIRST}\n\n{LAST}"


def test_a_thread_keeps_every_post():
    posts = [FIRST, "Thanks, that helps a lot. Does it hold for lakes as well?", LAST]
    html = "".join(
        f'<div class="post"><div class="author"><a href="/u/{n}">user{n}</a></div>'
        f'<div class="post-body"><p>{post}</p></div><a href="/reply">Reply</a></div>'
        for n, post in enumerate(posts)
    )
    text = read(around(f'<div class="thread"><h1>Why two tides?</h1>{html}</div>')).text
    assert all(post in text for post in posts)
    assert not any(part in text for part in SURROUNDINGS)


SECTIONS = "".join(f"<h2>Part {n}</h2><p>{n}. {FIRST}</p><p>{n}. {LAST}</p>" for n in range(12))


def test_a_long_manual_keeps_its_warnings_code_and_footnotes():
    note = '<aside class="{}"><p>{}</p></aside>'.format
    html = f"{note('admonition', 'Deprecated.')}{SECTIONS}<h2>Example</h2><pre>sail()</pre>{note('footnote', 'Mostly.')}"
    text = read(around(f"<main><h1>Tides</h1>{html}</main>")).text
    assert text.startswith("# Tides\n\nDeprecated.")
    assert text.endswith("## Example\n\n```\nsail()\n```\n\nMostly.")


def test_an_index_keeps_its_links():
    links = "".join(f'<li><a href="/{n}">Port {n}</a></li>' for n in range(40))
    assert (
        read(
            around(f'<main><h1>Ports</h1><p>{FIRST}</p><ul class="menu">{links}</ul></main>')
        ).text.count("[Port ")
        == 40
    )


def test_half_an_emoji_and_a_site_wide_heading_do_not_spoil_the_title():
    data = r'<script type="application/ld+json">{"headline": "Tides \ud83d"}</script>'
    assert read(f"{data}<p>Hello.</p>").title.strip() == "Tides"
    assert (
        read("<title>Tides | Sea manual</title><h1>Sea manual</h1><p>Hello.</p>").title == "Tides"
    )


def test_a_listing_keeps_its_items_and_their_links():
    cards = "".join(
        f'<li class="product-card"><a href="/products/{n}"><h3>Ash oar no. {n}</h3></a>'
        f'<span class="price">${n}9.00</span></li>'
        for n in range(1, 13)
    )
    text = read(around(f'<main><h1>Oars</h1><ul class="product-grid">{cards}</ul></main>')).text
    assert all(f"[Ash oar no. {n}](https://site.test/products/{n})" in text for n in range(1, 13))
    assert "$129.00" in text
    assert not any(part in text for part in SURROUNDINGS)


@pytest.mark.parametrize(
    ("options", "parts"),
    [
        ({}, [True, False, False, False, False]),
        ({"verbosity": "full"}, [True] * 5),
        ({"include_sections": ["navigation", "footer"]}, [False, False, True, False, True]),
        ({"include_sections": ["body", "sidebar"]}, [True, False, False, True, False]),
        (
            {"verbosity": "full", "exclude_sections": ["body", "sidebar"]},
            [False, True, True, False, True],
        ),
    ],
)
def test_verbosity_and_sections(options, parts):
    assert parts_in(read(page(""), **options).text) == parts


def test_standard_verbosity_adds_asides_but_not_menus():
    remark = "Lovely article, thank you for writing it."
    comments = (
        f'<div id="comments" class="comments"><div class="comment"><p>{remark}</p></div></div>'
    )
    html = page(f"<p>{FIRST}</p>" * 9).replace("</main>", f"</main>{comments}")
    assert remark not in read(html).text
    assert remark in (text := read(html, verbosity="standard").text)
    assert "[Shop]" not in text


def test_a_limit_cuts_the_same_text_and_says_so():
    html = page("".join(f"<p>{n}. {FIRST}</p>" for n in range(300)))
    whole, cut = read(html), read(html, max_characters=500)
    assert (cut.text, cut.truncated, whole.truncated) == (whole.text[:500], True, False)


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("<p>OK</p>", "OK"),
        (
            f"<p>Order received. Please wait for our email.</p>{APP}",
            "Order received. Please wait for our email.",
        ),
        (
            f"<title>CAPTCHA - Glossary</title><p>JavaScript is one way.</p>{APP}",
            "JavaScript is one way.",
        ),
        (f"<h1>Closed</h1><p>Back on Monday.</p>{APP}", "# Closed\n\nBack on Monday."),
        (f'<div id="app"><p>It works.</p></div><div id="modal-root"></div>{APP}', "It works."),
        (
            '<h1>Files</h1><ul><li><a href="/a">a.txt</a></li></ul>',
            "# Files\n\n- [a.txt](https://site.test/a)",
        ),
        (
            "<title>Access denied errors</title><p>Check the bucket policy.</p>",
            "Check the bucket policy.",
        ),
    ],
)
def test_a_tiny_honest_page_is_a_page(html, text):
    document = read(html)
    assert (document.kind, document.text) == ("page", text)


@pytest.mark.parametrize(
    "html",
    [
        f'<div id="root"></div>{APP}',
        f'<div id="root">Cargando...</div>{APP}',
        f'<div id="root"></div><div class="cookie-banner">{FIRST} {LAST}</div>{APP}',
        f'<noscript>You need to enable JavaScript to run this app.</noscript><div id="x"></div>{APP}',
        f'<div class="spinner">Loading…</div>{APP}',
        f"<nav><ul>{NAVIGATION}</ul></nav><main></main><footer>© Site</footer>{APP}",
        f'<h1>Tides</h1><article style="display:none"><p>{FIRST} {LAST}</p></article>{APP}',
    ],
)
def test_a_shell_is_not_passed_off_as_a_page(html):
    document = read(html)
    assert (document.kind, document.text) == ("shell", "")


@pytest.mark.parametrize(
    "html",
    [
        f"<title>Just a moment...</title><noscript>Enable JavaScript and cookies to continue</noscript>{APP}",
        "<title>Access Denied</title><h1>Access Denied</h1>You don't have permission to access this server.",
        '<title>site.test</title><p>Press &amp; hold to confirm you are a human.</p><div id="px-captcha"></div>',
        "<p>Our systems have detected unusual traffic from your computer network.</p>",
    ],
)
def test_a_wall_is_not_passed_off_as_a_page(html):
    document = read(html)
    assert (document.kind, document.text) == ("blocked", "")


def test_an_article_about_walls_is_a_page():
    assert (
        read(page("<p>Sites ask you to verify you are human before showing tide tables.</p>")).kind
        == "page"
    )


BODY = f"<p>{FIRST}</p><p>{LAST}</p><p hidden>Unseen.</p>"


@pytest.mark.parametrize(
    "html",
    [
        f'<script type="application/ld+json">{json.dumps({"@graph": [{"articleBody": f"{FIRST}{chr(10)}{LAST}"}]})}</script>'
        f"<h1>Tides</h1><p>{FIRST[:60]}…</p>",
        f'<div id="__next"></div>{APP}<script type="application/json">'
        f"{json.dumps({'props': {'i18n': {'text': LAST * 2}, 'post': {'contentHtml': BODY}}})}</script>",
        f'<div data-preloaded="{escape(json.dumps({"topic": json.dumps({"posts": [{"cooked": BODY}]})}))}"></div>{APP}',
        f'<div id="app"></div><script>window.__STATE__ = {json.dumps({"body": BODY})}; start()</script>',
        f'<div id="app"></div>{APP}<noscript><div class="post">{BODY}</div></noscript>',
    ],
    ids=["JSON-LD", "JSON script", "attribute", "state", "noscript"],
)
def test_text_that_the_markup_leaves_to_scripts_is_read_from_its_data(html):
    assert read(html).text == f"{FIRST}\n\n{LAST}"


def test_declared_metadata():
    data = {
        "@graph": [
            {
                "@type": "Article",
                "author": [{"@id": "#a"}, "Bo"],
                "datePublished": "2026-03-04T00:30:00+02:00",
            },
            {"@type": "Person", "@id": "#a", "name": "Ann &amp; Co"},
        ]
    }
    head = f"""<script type="application/ld+json">{json.dumps(data)}</script>
    <meta property="og:image" content="/wave.jpg"><link rel="shortcut icon" href="i.ico">"""
    document = read(page("", head))
    assert (document.title, document.author, document.language) == (
        "How tides work",
        "Ann & Co, Bo",
        "en-GB",
    )
    assert document.published == "2026-03-03T22:30:00.000Z"
    assert (document.image, document.favicon) == (
        "https://site.test/wave.jpg",
        "https://site.test/guide/i.ico",
    )


@pytest.mark.parametrize(
    ("line", "author", "day"),
    [
        ("By Ann Lee on March 4th, 2026", "Ann Lee", "2026-03-04"),
        ("Posted 4 Mar 2026", None, "2026-03-04"),
        ("Posted 03/04/2026", None, None),
        ("By the way, it is short", None, None),
        ("Sale ends March 3, 2026", None, None),
    ],
)
def test_shown_metadata_is_read_but_not_guessed(line, author, day):
    document = read(page("").replace("</h1>", f"</h1><div>{line}</div>"))
    assert (document.author, document.published and document.published[:10]) == (author, day)


@pytest.mark.parametrize(
    "data",
    ["{", "[[1]]", '{"@type": 1, "author": [[], {"name": 2}], "@id": [], "image": {"url": 3}}'],
)
def test_broken_metadata_costs_nothing(data):
    head = f'<script type="application/ld+json">{data}</script><base href="http://["><meta name content>'
    assert FIRST in read(page("", head)).text


def test_extras_start_with_the_main_content():
    content = '<p>See <a href="/moon">the moon</a> <img src="/m.png" alt="Moon"></p><pre class="lang-c">x;</pre>'
    document = read(page(content), extras=True)
    assert document.links[:2] == [
        ("https://site.test/moon", "the moon"),
        ("https://site.test/", "Site"),
    ]
    assert document.images == [("https://site.test/m.png", "Moon")]
    assert document.code_blocks == [("x;", "c")]


def test_nesting_past_the_limit_is_refused_before_parsing():
    with pytest.raises(Unreadable, match="nested more than"):
        read("<div>" * 200_000 + "</div>" * 200_000)


@pytest.mark.skipif(not corpus.CORPUS.exists(), reason="the corpus is not beside the checkout")
def test_real_pages_that_it_never_learned_from():
    """A floor against accidents. The benchmark gives the figures."""
    rows = corpus.held_out_rows()[::3]
    texts = {row["id"]: read(row["html"], url=row["url"]).text for row in rows}
    scores = corpus.scorer().score(rows, texts)
    assert scores["wcxb"]["f1"] > 0.84
    assert scores["articles"]["f1"] > 0.93
