"""Small pages of our own making."""

from gateway.extract.convert import to_document
from gateway.extract.document import Options, Source

URL = "https://site.test/guide/tides"
FIRST = (
    "The tide rises twice a day because the moon pulls the sea towards it, and the earth turns "
    "beneath the two bulges that this makes. Sailors have kept tables of it for centuries."
)
LAST = (
    "Harbours differ, since the shape of a bay can gather the water or spread it. Always check "
    "the local table before you set out, and allow for the wind."
)
NAVIGATION = "".join(
    f'<li><a href="/{name}">{name}</a></li>' for name in ("Home", "Shop", "About", "Help")
)


def page(content, head=""):
    """The content, in the middle of an article, amid the usual surroundings."""
    return f"""<!doctype html><html lang="en-GB"><head><title>How tides work | Site</title>{head}</head>
    <body><header class="site-header"><a href="/">Site</a><p>Everything about the sea</p></header>
    <nav><ul>{NAVIGATION}</ul></nav>
    <main><article><h1>How tides work</h1><p>{FIRST}</p>{content}<p>{LAST}</p></article></main>
    <aside class="sidebar"><h3>Popular</h3><ul><li><a href="/knots">Ten useful knots</a></li>
    <li><a href="/charts">Reading a chart</a></li></ul></aside>
    <footer><p>© 2026 Site. All rights reserved.</p><a href="/privacy">Privacy</a></footer></body></html>"""


def read(html, content_type="text/html; charset=utf-8", url=URL, **options):
    body = html if isinstance(html, bytes) else html.encode()
    return to_document(Source(body, url, content_type), Options(**options))


def markdown_of(content, **options):
    """What the content alone becomes, as part of an article."""
    text = read(page(content), **options).text
    return text.partition(FIRST)[2].partition(LAST)[0].strip("\n")
