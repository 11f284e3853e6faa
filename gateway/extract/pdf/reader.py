"""Opens a PDF, reads as many pages as are wanted, and says why when it cannot."""

import ctypes
import re
from contextlib import closing
from typing import Any

import pypdfium2

from gateway.extract import facts
from gateway.extract.document import Document, Unreadable
from gateway.extract.pdf.assembly import write_markdown
from gateway.extract.pdf.model import Box, Page
from gateway.extract.pdf.page import DAMAGED, ODD_SIZE, OUTLINES, SCAN, UNMAPPED, read_page

MAX_PAGES = 5_000
_MIN_PAGES = 3  # enough to see what repeats in the margins
_ENCRYPTED = (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY)
_CAUSES = {
    SCAN: "it is a scanned PDF with no text layer",
    OUTLINES: "the PDF holds drawings and no text",
    UNMAPPED: "the PDF's fonts do not say which letters they draw",
    ODD_SIZE: "the PDF's pages have a side under 1 point or over 100,000",
    DAMAGED: "the PDF is damaged",
}
_DATE = re.compile(r"(?:D:)?(\d{8})(\d{6}|\d{4})?(?:([-+]\d\d)'?(\d\d)?)?")  # ISO 32000, 7.9.4


def read_pdf(body: bytes, max_characters: int | None) -> Document:
    try:
        document = pypdfium2.PdfDocument(body)
    except pypdfium2.PdfiumError as error:
        if error.err_code in _ENCRYPTED:
            raise Unreadable("the PDF is encrypted") from error
        raise Unreadable(_CAUSES[DAMAGED]) from error
    with closing(document):
        pages, text, heading = _convert(document, max_characters)
        truncated = len(pages) < len(document)
        if not any(page.characters and not page.notice for page in pages):
            notice = next((page.notice for page in pages if page.notice), "")
            raise Unreadable(_CAUSES.get(notice, "the PDF has no visible text"))
        return Document(
            title=facts.title_from(_property(document, b"Title")) or heading,
            text=text,
            author=facts.author_from(_property(document, b"Author")),
            published=_date(_property(document, b"CreationDate")),
            language=facts.language_from(_string(pypdfium2.raw.FPDFCatalog_GetLanguage, document)),
            truncated=truncated,
            hidden_characters=sum(page.hidden_characters for page in pages),
        )


def _convert(document: Any, max_characters: int | None) -> tuple[list[Page], str, str]:
    pages: list[Page] = []
    count, characters, wanted = min(len(document), MAX_PAGES), 0, max_characters
    for index in range(count):
        try:
            page = read_page(document, index)
        except pypdfium2.PdfiumError:
            page = Page(index + 1, Box(0, 0, 0, 0), notice=DAMAGED)
        pages.append(page)
        characters += 0 if page.notice else page.characters
        if wanted is not None and characters > wanted and _MIN_PAGES <= len(pages) < count:
            text, heading = write_markdown(pages)
            if len(text) >= (max_characters or 0):
                return pages, text, heading
            wanted = characters * 5 // 4  # growing by a share keeps the total work linear
    return pages, *write_markdown(pages)


def _property(document: Any, name: bytes) -> str:
    return _string(pypdfium2.raw.FPDF_GetMetaText, document, name)


def _string(function: Any, *arguments: Any) -> str:
    buffer = (ctypes.c_ushort * 2048)()
    function(*arguments, buffer, ctypes.sizeof(buffer))
    return bytes(buffer).decode("utf-16-le", "ignore").partition("\0")[0]


def _date(text: str) -> str | None:
    if not (match := _DATE.match(text)):
        return None
    day, time, hours, minutes = match.groups()
    return facts.date_from(f"{day}T{time or '0000'}{hours or '+00'}{minutes or '00'}")
