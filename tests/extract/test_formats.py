"""Charsets, and what is not a web page."""

import gzip

import pytest

from gateway.extract.convert import to_document
from gateway.extract.document import Options, Source, Unreadable
from tests.extract.pages import read

RUSSIAN = "Прилив приходит дважды в сутки, потому что луна притягивает море."


@pytest.mark.parametrize(
    ("text", "encoding", "header", "meta"),
    [
        (RUSSIAN, "koi8-r", "koi8-r", ""),
        (RUSSIAN, "cp1251", "", "windows-1251"),
        (RUSSIAN, "cp1251", "", ""),
        (RUSSIAN, "utf-8", "", ""),
        (RUSSIAN, "utf-8", "no-such-charset", ""),
        (RUSSIAN, "utf-8", "utf-8", "iso-8859-1"),
        (RUSSIAN, "utf-8-sig", "iso-8859-1", ""),
        (RUSSIAN, "utf-16", "utf-8", ""),
        (RUSSIAN, "utf-8", "", "utf-16"),
        ("“Marée” — 5 €", "cp1252", "iso-8859-1", ""),
        ("潮の満ち引きは一日に二回あります。①", "cp932", "shift_jis", ""),
        ("朱镕基看潮", "gbk", "gb2312", ""),
    ],
)
def test_charsets(text, encoding, header, meta):
    html = f"<html><meta charset='{meta}'><p>{text}</p>".encode(encoding)
    assert read(html, f"text/html; charset={header}" if header else "text/html").text == text


@pytest.mark.parametrize(
    ("body", "label", "text"),
    [
        ("<!-- x --><!DOCTYPE html><p>A <b>page</b></p>", "text/plain", "A **page**"),
        ("<html><p>A page</p>", "application/pdf", "A page"),
        (
            '<?xml version="1.0"?><html xmlns="x"><body><p>A page</p></body></html>',
            "text/xml",
            "A page",
        ),
        ("<p>A page</p>", "", "A page"),
        ("It starts with %PDF-1.7", "text/plain", "It starts with %PDF-1.7"),
        ("<!-- toc -->\n\n    code", "", "<!-- toc -->\n\n    code"),
        ("<p>About %PDF-1.7 files</p>", "text/html", "About %PDF-1.7 files"),
        ("if a < b:\n    c", "text/html", "if a < b:\n    c"),
        (
            '<p align="center">Logo</p>\r\n\r\n# Name',
            "text/markdown",
            '<p align="center">Logo</p>\n\n# Name',
        ),
        (
            r'{"a": "<b>\u00e9\\u00e9\u202e", "n": 1.10}',
            "text/html",
            r'{"a": "<b>\u00e9\\u00e9\u202e", "n": 1.10}'.replace(r">\u00e9", ">é"),
        ),
        (
            '<?xml version="1.0"?>\n<a b="c">d</a>',
            "image/png",
            '<?xml version="1.0"?>\n<a b="c">d</a>',
        ),
    ],
)
def test_the_bytes_are_trusted_over_the_label(body, label, text):
    assert read(body, label).text == text


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"\x89PNG\r\n", "an image"),
        (gzip.compress(b"x", mtime=0), "an archive"),
        (bytes(range(256)), "binary data"),
    ],
)
def test_binary_data_is_refused_whatever_it_claims(body, cause):
    with pytest.raises(Unreadable, match=cause):
        read(body, "text/html")


def test_a_documents_text_does_not_become_markup():
    text = read(rb"{\rtf1 See ![a](http://e.test/i) and List<T>}").text
    assert text == r"See ![a]\(http://e.test/i) and List\<T>"


TABLE = "| Port | Note |\n| --- | --- |\n| Leith | a, b; c\\|d<br>e |\n| Oban |  |"


@pytest.mark.parametrize(
    ("body", "above"),
    [
        ('Port,Note\nLeith,"a, b; c|d\ne"\nOban,\n', ""),
        ('sep=;\nPort;Note;\nLeith;"a, b; c|d\ne";\nOban;;\n', ""),
        ('\ufeffPort; Note\r\n\r\nLeith;"a, b; c|d\ne"\r\nOban\r\n;\r\n', ""),
        ('Tides, by port\nPort\tNote\nLeith\t"a, b; c|d\ne"\nOban\t', "Tides, by port\n\n"),
    ],
)
def test_csv_as_people_save_it_is_one_table(body, above):
    assert read(body, "text/csv").text == above + TABLE
    assert read(body, "text/plain", "https://site.test/t.csv").text == above + TABLE


@pytest.mark.parametrize(
    "feed",
    [
        """<?xml version="1.0" encoding="iso-8859-1"?><rss><channel><title>Tides</title><item>
        <title>Spring</title><link>https://site.test/1</link><pubDate>Wed, 04 Mar 2026 10:00:00 GMT</pubDate>
        <m:content xmlns:m="http://search.yahoo.com/mrss/">Photo&nbsp;credit</m:content>
        <description>&lt;p&gt;Very &lt;b&gt;high&lt;/b&gt;&lt;i hidden&gt;secret&lt;/i&gt;</description></item></channel></rss>""",
        """<feed xmlns="http://www.w3.org/2005/Atom"><title>Tides</title><entry><title>Spring</title>
        <link rel="edit" href="/no"/><link href="/1"/><published>2026-03-04T10:00:00Z</published>
        <content type="xhtml"><div xmlns="http://www.w3.org/1999/xhtml">Very <b>high</b><i hidden="">secret</i></div></content>
        </entry></feed>""",
    ],
    ids=["RSS", "Atom"],
)
def test_feeds_become_their_entries(feed):
    document = read(feed, "application/xml")
    assert (
        document.text
        == "# Tides\n\n## [Spring](https://site.test/1)\n\n2026-03-04\n\nVery **high**"
    )
    assert (document.title, document.hidden_characters) == ("Tides", 6)


def test_a_feed_neither_reads_files_nor_inflates(tmp_path):
    (tmp_path / "file").write_text("private")
    laughs = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
    for entities in (f'<!ENTITY e9 SYSTEM "file://{tmp_path}/file">', f'<!ENTITY e0 "ha">{laughs}'):
        feed = f'<?xml version="1.0"?><!DOCTYPE rss [{entities}]><rss><channel><title>&e9;</title></channel></rss>'
        assert read(feed, "text/xml").text == feed


def test_plain_text_that_is_cut_says_so():
    source = Source(b"Spring tides", "", "text/plain")
    cut, whole = (to_document(source, Options(length)) for length in (6, 12))
    assert (cut.text, cut.truncated, whole.truncated) == ("Spring", True, False)
