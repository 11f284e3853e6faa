"""Any bytes are `Unreadable`, or a document within its bounds that holds nothing unseen.

Two bytes pick the label and the options. The rest is the body.
"""

import re

import gateway.extract.office
import gateway.extract.pdf  # noqa: F401 - loaded late, these would miss their instrumentation
from gateway.extract.convert import to_document
from gateway.extract.document import Options, Source, Unreadable
from gateway.extract.frames import frame
from tests.extract.pdf_files import cells, grid, lines, pdf

LABELS = ["text/html", "", "text/plain", "text/csv", "text/html; charset=utf-16"]
OPTIONS = [
    Options(extras=True),
    Options(40),
    Options(verbosity="full", extras=True),
    Options(verbosity="standard", html_tags=True),
]
TABLE = grid([70, 170, 270], [185, 205, 225]) + cells([72, 172], 200, [["a", "b"], ["1", "2"]])
SEEDS = [
    b'\0\0<html lang=en><title>Tides</title><meta name=author content="A. Writer">'
    b'<meta property="og:image" content="/a.png"><style>.x{color:#fff;font-size:0}</style>'
    b"<article><h1>Tides</h1><p class=x>High <a href=/b>water</a> <img src=c alt=d></article>",
    b"\0\2<table><tr><th colspan=2>a<tr><td rowspan=2>b<td>c</table><ol start=3><li><b>d</ol>"
    b"<pre><code class=language-c>e</code></pre><math><mfrac><mi>x</mi><mn>2</mn></mfrac></math>",
    b'\0\3<script type="application/ld+json">{"@type":"Article","headline":"Tides",'
    b'"author":{"name":"A"},"datePublished":"2026-11-03"}</script><p style="opacity:.5">Text',
    b"\1\0<?xml version='1.0'?><rss><channel><title>Tides</title><item><title>a</title>"
    b"<link>http://a.test/</link><pubDate>3 Nov 2026</pubDate></item></channel></rss>",
    b'\1\1{"a": [1, 2.5, null, "\\u200b"]}',
    b"\0\0<title>Cut short</title><meta",
    b'\3\0a,b\r\n1,"2\n3"\r\n',
    b"\2\0# Tides\n\nHigh water.\n",
    b"\1\0{\\rtf1\\ansi{\\info{\\title Tides}}High \\b water\\b0{\\v unseen}\\u8203?\\par}",
    b"\1\0" + pdf(lines(72, 90, ["High wa-", "ter."]) + TABLE),
]
WORDS = [
    *b"<div> </div> <svg> <table> <td> <li> <pre> <br> <select> <template> <!-- \\ud800".split(),
    *b"&#x200b; &#xe0041; &#0; var(--a) calc( rgb( 1e999 -1 99999999999 @media http://[".split(),
    b" hidden",
    b' style="',
    b"<base href=",
]
INVISIBLE = re.compile("[\0-\x08\x0e-\x1f\x7f\xad\u200b\u202a-\u202e\u2060-\u2064\ufeff]")
DATE = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z")
SECRET = "unseen7f3a"
HIDDEN = f'<!doctype html><body><p style="display:none !important">{SECRET}</p>'.encode()


def check(data):
    if len(data) < 2:
        return
    label, options, body = LABELS[data[0] % len(LABELS)], OPTIONS[data[1] % len(OPTIONS)], data[2:]
    read(body, label, options)
    # Nothing that follows a hidden paragraph brings it to light.
    assert SECRET not in read(HIDDEN + body, "text/html", options) or SECRET.encode() in body


def read(body, label, options):
    try:
        document = to_document(Source(body, "https://site.test/page", label), options)
    except Unreadable:
        return ""
    frame(document._asdict())  # the worker can send it
    assert options.max_characters is None or len(document.text) <= options.max_characters
    assert document.published is None or DATE.fullmatch(document.published)
    pairs = [*document.links, *document.images, *document.code_blocks]
    facts = [document.title, document.author, document.language, document.image, document.favicon]
    for text in filter(None, [document.text, *facts, *(each for pair in pairs for each in pair)]):
        assert not INVISIBLE.search(text)
    return document.text
