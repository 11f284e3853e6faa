"""Tells what some bytes are, trusting them over their label, and reads them."""

import re
from collections.abc import Sequence

from gateway.extract.decoding import decoded
from gateway.extract.document import Document, Options, Source, Unreadable
from gateway.extract.feeds import read_feed
from gateway.extract.invisible import without_invisibles
from gateway.extract.plain import read_csv, read_json, read_text
from gateway.extract.web.page import read_page

_PDF = re.compile(rb"(?:[^<]{0,1024}?[\r\n])?\W{0,4}%PDF-\d")
_OFFICE_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"{\\rtf")
_KNOWN_BINARIES = {
    (b"\x89PNG", b"\xff\xd8\xff", b"GIF8", b"II*\0", b"MM\0*"): "it is an image",
    (b"\x1f\x8b", b"7z\xbc\xaf", b"Rar!", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd"): "it is an archive",
}
_CONTROL_CODE = re.compile(r"[\x00-\x08\x0e-\x1a\x1c-\x1f]")
_PROLOGUE = r"(?:\s|<\?.*?>|<!--.*?-->)*+"
_HTML_DOCUMENT = re.compile(
    rf"{_PROLOGUE}<(?:!doctype\s+html|html|head|body)[\s>]", re.IGNORECASE | re.DOTALL
)
_XML_DOCUMENT = re.compile(rf"\s*<\?xml|{_PROLOGUE}<(?:rss|feed|rdf:RDF|urlset)[\s>]", re.DOTALL)
_HTML_TAG = re.compile(r"<(?:[a-z][a-z0-9-]*[\s/>]|!--)", re.IGNORECASE)
_STARTS_WITH_TAG = re.compile(rf"{_PROLOGUE}<[a-zA-Z]", re.DOTALL)
_TABLE_NAME = re.compile(r"csv|tab-separated|\.tsv$")
_SNIFFED_CHARACTERS = 8192


def to_document(source: Source, options: Options = Options()) -> Document:  # noqa: B008
    try:
        return _finish(_read(source, options), options)
    except RecursionError:
        raise Unreadable("it is nested too deeply") from None


def _read(source: Source, options: Options) -> Document:
    body, url, content_type = source
    # These libraries are heavy, and most workers never meet a document.
    if _PDF.match(body):
        from gateway.extract.pdf import read_pdf

        return read_pdf(body, options.max_characters)
    if body.startswith(_OFFICE_STARTS):
        from gateway.extract.office import read_office

        return read_office(body, options.max_characters)
    for starts, what in _KNOWN_BINARIES.items():
        if body.startswith(starts):
            raise Unreadable(what)

    text = decoded(body, content_type, url or None)
    start, label = text[:_SNIFFED_CHARACTERS], content_type.partition(";")[0].lower()
    if _HTML_DOCUMENT.match(start):
        return read_page(text, url, options)
    if len(_CONTROL_CODE.findall(start)) > len(start) / 100:
        raise Unreadable("it is binary data of a kind that is not known")
    document = None
    if _XML_DOCUMENT.match(start):
        document = read_feed(text, url, options) or read_text(text, options)
    elif start.lstrip().startswith(("{", "[")):
        document = read_json(text, options)
    elif not _STARTS_WITH_TAG.match(start) and (
        _TABLE_NAME.search(label) or url.partition("?")[0].lower().endswith((".csv", ".tsv"))
    ):
        document = read_csv(text, options)
    unlabelled = label in ("", "application/octet-stream") and bool(_STARTS_WITH_TAG.match(start))
    if document is None and ("html" in label or unlabelled) and _HTML_TAG.search(text):
        return read_page(text, url, options)
    return document or read_text(text, options)


def _finish(document: Document, options: Options) -> Document:
    """Whatever the format: no invisible characters, and no more text than was asked for."""
    text, title = without_invisibles(document.text), without_invisibles(document.title)
    removed = len(document.text) - len(text) + len(document.title) - len(title)
    cut = text[: options.max_characters]
    return document._replace(
        title=title,
        text=cut,
        author=document.author and without_invisibles(document.author),
        truncated=document.truncated or len(cut) < len(text),
        hidden_characters=document.hidden_characters + removed,
        links=_visible_pairs(document.links),
        images=_visible_pairs(document.images),
        code_blocks=_visible_pairs(document.code_blocks),
    )


def _visible_pairs(pairs: Sequence[tuple[str, str]]) -> list[tuple[str, str]]:
    return [(without_invisibles(one), without_invisibles(other)) for one, other in pairs]
