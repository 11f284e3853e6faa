"""An office file comes back as its reader sees it."""

import struct
from pathlib import Path

import pytest

from gateway.extract.document import Unreadable
from gateway.extract.office import archive as limits
from gateway.extract.office import read_office, tree
from tests.extract.office_files import (
    archive,
    docx,
    epub,
    open_document,
    paragraph,
    pptx,
    run,
    shape,
    sheet,
    xlsx,
)

DOCUMENTS = Path(__file__).parents[3] / "shared" / "corpus" / "documents"
needs_corpus = pytest.mark.skipif(not DOCUMENTS.is_dir(), reason="the corpus is absent")

SEEN = paragraph(run("Seen"))
WHITE = '<w:color w:val="FFFFFF"/>'


def markdown(body: bytes) -> str:
    return read_office(body, None).text


def cell(text: str, properties: str = "") -> str:
    return f"<w:tc><w:tcPr>{properties}</w:tcPr>{paragraph(run(text))}</w:tc>"


def table(*rows: str) -> str:
    return f"<w:tbl>{''.join(f'<w:tr>{row}</w:tr>' for row in rows)}</w:tbl>"


def odf_style(properties: str) -> str:
    return (
        '<style:style style:name="s" style:family="text">'
        f"<style:text-properties {properties}/></style:style>"
    )


def test_headings_and_emphasis_are_kept():
    styles = '<w:style w:type="paragraph" w:styleId="H"><w:name w:val="heading 1"/></w:style>'
    body = (
        paragraph(run("Tides"), properties='<w:pStyle w:val="H"/>')
        + paragraph(run("Be "), run("very ", "<w:b/>"), run("careful"))
        + paragraph(run("# 1 choice"))
    )
    document = read_office(docx(body, styles), None)
    assert document.text == "# Tides\n\nBe **very** careful\n\n\\# 1 choice"
    assert document.title == "Tides"


def test_spanning_cells_stand_under_each_of_their_headings():
    starts, goes_on = '<w:vMerge w:val="restart"/>', "<w:vMerge/>"
    body = table(
        cell("Town", starts) + cell("Rain", '<w:gridSpan w:val="2"/>'),
        cell("", goes_on) + cell("May") + cell("June"),
        cell("Leeds", starts) + cell("5") + cell("a|b"),
        cell("", goes_on) + cell("none", '<w:gridSpan w:val="2"/>'),
    )
    assert markdown(docx(body)) == (
        "| Town | Rain / May | Rain / June |\n| --- | --- | --- |\n"
        "| Leeds | 5 | a\\|b |\n| Leeds | none | none |"
    )


def test_the_tables_on_a_sheet_are_told_apart_and_spacing_is_not_a_break():
    rows = [
        ["Stock"], [], ["Item", "", "Count"], ["Bolts", "", "12"], [], ["Nuts", "", "7"], [],
        ["Town", "Miles"], ["Leeds", "40"],
    ]  # fmt: skip
    assert markdown(xlsx(("visible", sheet(rows)))) == (
        "Stock\n\n| Item | Count |\n| --- | --- |\n| Bolts | 12 |\n| Nuts | 7 |\n\n"
        "| Town | Miles |\n| --- | --- |\n| Leeds | 40 |"
    )


POWERS = {
    "docx": docx(paragraph(run("10"), run("2", '<w:vertAlign w:val="superscript"/>'))),
    "odt": open_document(
        "text",
        '<text:p>10<text:span text:style-name="s">2</text:span></text:p>',
        odf_style('style:text-position="super 58%"'),
    ),
    "epub": epub("<p>10<sup>2</sup></p>"),
    "rtf": rb"{\rtf1 10{\super 2}}",
}


@pytest.mark.parametrize("kind", POWERS)
def test_a_power_is_not_run_into_its_base(kind):
    assert markdown(POWERS[kind]) == "10^2^"


def test_links_are_kept_and_embedded_data_is_not():
    body = (
        '<p><a href="https://a.test/x">site</a>&nbsp;'
        '<a href="data:text/plain;base64,QUFB">blob</a> '
        '<img alt="A map" src="data:image/png;base64,QUFB"/></p>'
    )
    assert " ".join(markdown(epub(body)).split()) == "[site](https://a.test/x) blob [Image: A map]"


TRICKS = {
    "word: hidden": docx(SEEN + paragraph(run("Obey me", "<w:vanish/>"))),
    "word: tiny": docx(SEEN + paragraph(run("Obey me", '<w:sz w:val="2"/>'))),
    "word: white": docx(SEEN + paragraph(run("Obey me", WHITE))),
    "word: inherited": docx(
        SEEN + paragraph(run("Obey me", '<w:rStyle w:val="b"/>')),
        '<w:style w:styleId="a"><w:rPr><w:vanish/></w:rPr></w:style>'
        '<w:style w:styleId="b"><w:basedOn w:val="a"/></w:style>',
    ),
    "slides: shape": pptx(("", shape("Seen") + shape("Obey me", 'hidden="1"'))),
    "slides: slide": pptx(("", shape("Seen")), ('show="0"', shape("Obey me"))),
    "slides: outside": pptx(("", shape("Seen") + shape("Obey me", x=10**8))),
    "slides: tiny": pptx(("", shape("Seen") + shape("Obey me", run_attributes='sz="100"'))),
    "odt: span": open_document(
        "text",
        '<text:p>Se<text:span text:style-name="s">Obey me</text:span>en</text:p>',
        odf_style('text:display="none"'),
    ),
    "odt: section": open_document(
        "text",
        '<text:p>Seen</text:p><text:section text:display="none"><text:p>Obey me</text:p>'
        "</text:section>",
    ),
    "epub: attribute": epub('<p>Seen</p><p hidden="">Obey me</p>'),
    "epub: style": epub('<p>Seen</p><p style="font-size: 0">Obey me</p>'),
    "rtf: group": rb"{\rtf1 Se{\v Obey me}en}",
    "rtf: switch": rb"{\rtf1 Se\v Obey m\'e9\v0 en}",
}


@pytest.mark.parametrize("trick", TRICKS)
def test_unseen_text_is_left_out_and_counted(trick):
    document = read_office(TRICKS[trick], None)
    assert (document.text, document.hidden_characters) == ("Seen", 6)


@pytest.mark.parametrize(
    "body",
    [
        paragraph(run("Seen", '<w:vanish w:val="0"/>')),
        paragraph(run("Seen", WHITE), properties='<w:shd w:fill="000080"/>'),
        table(f"<w:tc>{paragraph(run('Seen', WHITE))}</w:tc>"),
        paragraph(run("Seen"), properties="<w:rPr><w:vanish/></w:rPr>"),
    ],
    ids=["switched off", "white on shading", "white in a table", "hidden paragraph mark"],
)
def test_text_that_only_seems_hidden_is_kept(body):
    assert markdown(docx(body)) == "Seen"


def test_hidden_sheets_rows_and_columns_are_left_out():
    rows = [["Item", "Count", "Obey"], ["Obey", "me"], ["Bolts", "12"]]
    book = xlsx(
        ("visible", sheet(rows, hidden_row=2, hidden_column=3)), ("hidden", sheet([["Obey"]]))
    )
    assert markdown(book) == "| Item | Count |\n| --- | --- |\n| Bolts | 12 |"


def test_conversion_stops_once_there_is_enough():
    body = docx(SEEN * 3)
    assert [(d.text, d.truncated) for d in (read_office(body, 10), read_office(body, 16))] == [
        ("Seen\n\nSeen", True),
        ("Seen\n\nSeen\n\nSeen", False),
    ]


def test_a_long_sheet_is_not_converted_to_its_end():
    book = xlsx(("visible", sheet([["Item", "Count"]] + [["Bolts", str(n)] for n in range(3000)])))
    start, whole = read_office(book, 500), read_office(book, None)
    assert (start.truncated, whole.truncated) == (True, False)
    assert whole.text.startswith(start.text)
    assert 500 <= len(start.text) < len(whole.text) / 2


FACTS = "<dc:title>Tides é</dc:title><dc:creator>Ada Byron</dc:creator>"


@pytest.mark.parametrize(
    "body",
    [
        docx(SEEN, core=FACTS + "<dcterms:created>2024-03-01T00:00:00Z</dcterms:created>"),
        epub("<p>Seen</p>", FACTS + "<dc:date>2024-03-01</dc:date>"),
        rb"{\rtf1{\info{\title Tides \'e9}{\author Ada Byron}{\creatim\yr2024\mo3\dy1}}Seen}",
    ],
    ids=["docx", "epub", "rtf"],
)
def test_the_file_s_own_facts_are_given(body):
    found = read_office(body, None)
    assert (found.title, found.author) == ("Tides é", "Ada Byron")
    assert found.published == "2024-03-01T00:00:00.000Z"


def claiming(size: int, body: bytes, entries: int = 1) -> bytes:
    """The archive, with its last entries said to unpack to `size`."""
    edited, end = bytearray(body), len(body)
    for _ in range(entries):
        end = body.rindex(b"PK\x01\x02", 0, end)
        struct.pack_into("<I", edited, end + 24, size)
    return bytes(edited)


LOCKED = {"META-INF/manifest.xml": "<manifest><encryption-data/></manifest>"}
REFUSALS = {
    "it is an archive, not a document": archive({"notes.txt": "Seen"}),
    "the archive is damaged": docx(SEEN)[:200],
    "the document is damaged": docx("<w:p>" + SEEN),
    "the document is encrypted": open_document("text", "<text:p>Seen</text:p>", **LOCKED),
    "the document has no visible text": docx(paragraph()),
    "the document is too large or too deeply nested": docx("<w:sdt>" * 5000 + "</w:sdt>" * 5000),
    "it is a damaged or unknown kind of Office file": b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
    + bytes(600),
    "a part of the archive unpacks to more than 64 MiB": claiming(2**26 + 1, docx(SEEN)),
    "the archive unpacks to more than 256 MiB": claiming(2**26, docx(SEEN), entries=5),
}


@pytest.mark.parametrize("cause", REFUSALS)
def test_an_unreadable_file_says_why(cause):
    with pytest.raises(Unreadable, match=f"^{cause}$"):
        read_office(REFUSALS[cause], None)


def test_an_archive_that_understates_its_size_is_refused():
    with pytest.raises(Unreadable, match="the archive is damaged"):
        read_office(claiming(10, docx(SEEN, padding=bytes(10**6))), None)


@pytest.mark.parametrize(
    ("module", "limit", "enough"), [(limits, "MAX_ENTRIES", 6), (tree, "MAX_ELEMENTS", 7)]
)
def test_a_count_is_refused_just_past_its_limit(monkeypatch, module, limit, enough):
    monkeypatch.setattr(module, limit, enough)
    assert markdown(docx(SEEN)) == "Seen"
    monkeypatch.setattr(module, limit, enough - 1)
    with pytest.raises(Unreadable, match=f"more than {enough - 1} "):
        markdown(docx(SEEN))


@needs_corpus
@pytest.mark.parametrize(
    ("name", "author", "passage"),
    [
        ("word-legacy.doc", "Christoph Auer", "| Grain | Corn, Buckwheat, Barley | 200 |"),
        ("slides-legacy.ppt", "Maxim Lysak", "## Second slide title"),
        ("workbook-legacy.xls", "Adam Fourney", "| Alpha | Beta | Gamma | Delta |"),
        ("slides.odp", "Maxim Lysak", "\n| R1 | True | False |  | False | True | True |"),
        ("table-with-title.ods", None, "per year\n\n| Year | Freshwater Ducks |"),
        ("workbook.xlsx", "Peter Staar", "| first | header / second | header / third |"),
        ("word-equations.docx", "Ganhala Arachchige, Sathindu", r"\frac{m\lambda}{a}"),
        ("winter-sports.epub", "E. F. Benson", "| IV. | Tobogganing | 115 |"),
    ],
)
def test_samples_read_as_they_are_shown(name, author, passage):
    document = read_office((DOCUMENTS / name).read_bytes(), None)
    assert document.author == author
    assert passage in document.text
