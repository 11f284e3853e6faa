"""As `extraction`, for the XML inside an archive, which damage to the zipped bytes never reaches.

The first byte picks a document and one of its parts. The rest replaces that part.
"""

from fuzz.extraction import OPTIONS, read
from gateway.extract.office.archive import unpack
from tests.extract import office_files as made

_WORDS = made.run("High ") + made.run("water", '<w:color w:val="FFFFFF"/><w:sz w:val="2"/>')
_STYLE = '<w:style w:styleId="a"><w:basedOn w:val="b"/><w:rPr><w:vanish/></w:rPr></w:style>'
_CELL = '<table:table-cell table:number-columns-repeated="2"><text:p>a</text:p></table:table-cell>'
DOCUMENTS = [
    made.docx(made.paragraph(_WORDS, properties='<w:pStyle w:val="b"/>'), _STYLE, "<dc:title/>"),
    made.xlsx(("visible", made.sheet([["a", "b"], ["1", "2"], ["3", ""]], 3, 2))),
    made.pptx(("", made.shape("High") + made.shape("water", run_attributes='sz="100"', x=9))),
    made.open_document(
        "spreadsheet", f"<table:table><table:table-row>{_CELL}</table:table-row></table:table>"
    ),
    made.epub('<h1>Tides</h1><p class="x">High <a href="b">water</a></p>', css=".x{opacity:0}"),
]
PARTS = [(parts, name) for parts in map(unpack, DOCUMENTS) for name in parts]
SEEDS = [bytes([number]) + parts[name] for number, (parts, name) in enumerate(PARTS)]
WORDS = [
    *b"&#x200b; &#0; &amp; -1 0 1e999 nan 99999999999 <![CDATA[ ../ \xc2\xb2".split(),
    b' hidden="1"',
    b'<?xml version="1.0" encoding="utf-16"?>',
    b'<!DOCTYPE a [<!ENTITY b "c">]>',
]


def check(data):
    if data:
        parts, name = PARTS[data[0] % len(PARTS)]
        for options in OPTIONS[:2]:
            read(made.archive(parts | {name: data[1:]}), "", options)
