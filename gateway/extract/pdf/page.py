"""Reads one page with PDFium, keeping only its text and tables."""

from collections import Counter
from contextlib import closing
from typing import Any

import pypdfium2.raw as raw

from gateway.extract.pdf.drawing import Drawing
from gateway.extract.pdf.glyphs import read_words
from gateway.extract.pdf.lines import join_words
from gateway.extract.pdf.model import Box, Page, Word
from gateway.extract.pdf.native import address_of
from gateway.extract.pdf.ruled import take_ruled_tables
from gateway.extract.pdf.visibility import STAMP_CHARACTERS, pictured_share, visible_words

SCAN = "is a scan or a picture, and its text cannot be read"
OUTLINES = "is a drawing, and any text in it cannot be read"
UNMAPPED = "has text in a font that does not say which letters it draws"
ODD_SIZE = "has a side under 1 point or over 100,000, and is not read"
DAMAGED = "is damaged and cannot be read"

_PICTURED_SHARE = 0.15
_MAX_PAGE_POINTS = 100_000
_DRAWING_OBJECTS = 20
_TEXT_ANNOTATIONS = (raw.FPDF_ANNOT_WIDGET, raw.FPDF_ANNOT_FREETEXT)
_UNMAPPED_SAMPLE = 40


def read_page(document: Any, index: int) -> Page:
    with closing(_open(document, index)) as handle, closing(handle.get_textpage()) as text:
        left, low, right, high = handle.get_bbox()
        box = Box(left, -high, right, -low)
        if not all(1 <= side <= _MAX_PAGE_POINTS for side in (right - left, high - low)):
            return Page(index + 1, box, notice=ODD_SIZE)
        drawn = read_words(address_of(text.raw), text.count_chars())
        drawing = Drawing(address_of(handle.raw))
        is_unmapped = _is_unmapped(text)
        words = visible_words(drawn, drawing, box, handle)

    page = _arrange(index + 1, box, words, drawing.rules)
    page.hidden_characters = _count(drawn) - _count(words)
    is_scan = pictured_share(drawing, box) > _PICTURED_SHARE and all(
        word.pen.opacity for word in words
    )
    if is_unmapped:
        page.notice = UNMAPPED
    elif (is_scan and _is_stamp(words, box)) or (drawing.pictures and not words):
        page.notice = SCAN
    elif not drawn and drawing.objects > _DRAWING_OBJECTS:
        page.notice = OUTLINES
    else:
        page.is_largely_pictures = _is_largely_pictures(drawing, words, box)
    return page


def _open(document: Any, index: int) -> Any:
    """What is typed into a form is visible, but not part of the page until it is flattened."""
    handle = document[index]
    for number in range(raw.FPDFPage_GetAnnotCount(handle)):
        annotation = raw.FPDFPage_GetAnnot(handle, number)
        kind = raw.FPDFAnnot_GetSubtype(annotation)
        raw.FPDFPage_CloseAnnot(annotation)
        if kind in _TEXT_ANNOTATIONS:
            raw.FPDFPage_Flatten(handle, raw.FLAT_NORMALDISPLAY)
            handle.close()
            return document[index]
    return handle


def _count(words: list[Word]) -> int:
    return sum(len(word.text) for word in words)


def _is_stamp(words: list[Word], page: Box) -> bool:
    """A few words in the margins, as against the title on a slide's picture."""
    margin = 0.12 * (page.bottom - page.top)
    body = Box(
        page.left + margin / 2, page.top + margin, page.right - margin / 2, page.bottom - margin
    )
    return _count(words) < STAMP_CHARACTERS and not any(body.holds(*w.centre(0)) for w in words)


def _is_largely_pictures(drawing: Drawing, words: list[Word], page: Box) -> bool:
    """A scan may be pasted in among real text. A picture with words on it is a backdrop."""
    large = [box for box in drawing.pictures if box.area > 0.05 * page.area][:20]
    bare = (box for box in large if not any(box.holds(*word.centre(0)) for word in words))
    return sum(box.area for box in bare) > 2 * _PICTURED_SHARE * page.area


def _is_unmapped(text: Any) -> bool:
    count = text.count_chars()
    sample = range(0, count, count // _UNMAPPED_SAMPLE + 1)
    errors = [index for index in sample if raw.FPDFText_HasUnicodeMapError(text, index) == 1]
    # PDFium falls back on the glyph's code, which in a simple font is often the right letter.
    letters = sum(chr(min(raw.FPDFText_GetUnicode(text, i), 255)).islower() for i in errors)
    return len(errors) > 0.6 * len(sample) and letters < 0.4 * len(errors)


def _arrange(number: int, box: Box, words: list[Word], rules: list[Box]) -> Page:
    """Turn the page so that most of its text is upright, whatever rotation it declares."""
    directions: Counter[int] = Counter()
    for word in words:
        directions[word.pen.quarters] += len(word.text)
    quarters = directions.most_common(1)[0][0] if words else 0
    if quarters:
        rules = [rule.turned(quarters) for rule in rules]
    tables, words = take_ruled_tables(words, rules, quarters)
    upright: list[Word] = []
    others: dict[tuple[int, bool], list[Word]] = {}
    for word in words:
        direction = word.pen.quarters, word.pen.slanted
        (upright if direction == (quarters, False) else others.setdefault(direction, [])).append(
            word
        )
    return Page(
        number,
        box.turned(quarters),
        runs=join_words(upright),
        tables=tables,
        asides=[join_words(aside) for aside in others.values()],
        rules=[rule for rule in rules if rule.right - rule.left > 30],
    )
