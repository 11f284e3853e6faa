"""Gathers a page's glyphs into words, each with its place and its pen."""

import ctypes
import math
import re
from ctypes import c_double, c_float, c_uint

from gateway.extract.pdf import native
from gateway.extract.pdf.model import Box, Font, Pen, Word

_WORD_GAP_EMS = 0.6  # wider than any letter-spacing
_STROKE_ONLY, _FILL_AND_STROKE, _INVISIBLE = (1, 5), (2, 6), (3, 7)  # ISO 32000, 9.3.6
_ITALIC, _FORCE_BOLD = 1 << 6, 1 << 18  # ISO 32000, 9.8.2
_BOLD_NAME = re.compile(r"(?i)bold|black|heavy|demi|-medi(ital)?$|[-.]bd?i?$|^(cm|sf|ec)\w*bx")
_ITALIC_NAME = re.compile(r"(?i)ital|obli|-it$|^(cm|sf|ec)(bx)?(ti|sl)")
_MONOSPACED_NAME = re.compile(r"(?i)mono(?!type)|courier|consol|menlo|nimbusmon|^(cm|sf|ec)\w*tt")
_SPACES = frozenset([9, 10, 13, 32, 0xA0, *range(0x2000, 0x200B), 0x3000])
_REPLACEMENT = 0xFFFD


def read_words(text_page: int, count: int) -> list[Word]:
    """The words in the order that they are drawn."""
    words: list[Word] = []
    pens = _Pens(text_page)
    edges = (c_float * 4)()
    edges_at = ctypes.addressof(edges)
    unicode_of, object_of, box_of = native.glyph_unicode, native.glyph_object, native.glyph_box
    letters: list[str] = []
    pen: Pen | None = None
    address = quarters = 0
    left = top = right = bottom = reach = 0.0
    spaced = after_space = False

    for index in range(count):
        code = unicode_of(text_page, index)
        if code in _SPACES:
            spaced = True
            continue
        owner = object_of(text_page, index)
        if not owner:
            continue
        box_of(text_page, index, edges_at)
        x0, y0, x1, y1 = edges[:]
        y0, y1 = -y0, -y1
        next_pen = pen
        if owner != address or next_pen is None:
            next_pen = pens.of(owner, index, y1 - y0, x1 - x0)
            address, quarters = owner, next_pen.quarters
        if quarters:
            x0, y0, x1, y1 = Box(x0, y0, x1, y1).turned(quarters)
        if spaced or next_pen is not pen or x0 > right + reach or x1 < left - reach:
            if pen:
                words.append(
                    Word("".join(letters), Box(left, top, right, bottom), pen, after_space)
                )
            pen, letters, after_space, spaced = next_pen, [], spaced, False
            left, top, right, bottom, reach = x0, y0, x1, y1, _WORD_GAP_EMS * pen.size
        elif x1 > right:
            right = x1
        elif x0 < left:
            left = x0
        letters.append(chr(code if code < 0x110000 else _REPLACEMENT))
    if pen:
        words.append(Word("".join(letters), Box(left, top, right, bottom), pen, after_space))
    return words


class _Pens:
    def __init__(self, text_page: int) -> None:
        self._text_page = text_page
        self._fonts: dict[int, tuple[Font, bool]] = {}
        self._matrix, self._size = (c_float * 6)(), c_float()
        self._origin, self._colour = (c_double * 2)(), (c_uint * 4)()
        self._origin_at, self._colour_at = native.slots(self._origin), native.slots(self._colour)

    def of(self, address: int, index: int, height: float, width: float) -> Pen:
        native.glyph_matrix(self._text_page, index, self._matrix)
        native.glyph_origin(self._text_page, index, *self._origin_at)
        native.text_size(address, ctypes.addressof(self._size))
        a, b, c, d, _, _ = self._matrix[:]
        x, y = self._origin[:]
        if self._size.value < 0:
            a, b = -a, -b
        turn = math.atan2(b, a) / (math.pi / 2)
        if math.isnan(turn):
            turn = 0
        quarters = round(turn) % 4
        font, nameless = self._font(native.text_font(address))
        size = abs(self._size.value) * math.hypot(c, d)
        extent = width if quarters % 2 else height
        if nameless and not extent / 3 < size < extent * 8:
            size = extent * 1.2  # a Type 3 font has a scale of its own, which PDFium does not give

        mode = native.text_mode(address)
        paint = native.stroke_colour if mode in _STROKE_ONLY else native.fill_colour
        known = paint(address, *self._colour_at)
        red, green, blue, opacity = self._colour[:] if known else (0, 0, 0, 255)
        if mode in _FILL_AND_STROKE:
            font = font._replace(bold=True)
            if not opacity or min(red, green, blue) > 200:
                native.stroke_colour(address, *self._colour_at)
                red, green, blue, opacity = self._colour[:]
        return Pen(
            address,
            font,
            size if math.isfinite(size) else 0,
            quarters,
            abs(turn - round(turn)) > 0.12,
            (-y, x, y, -x)[quarters],
            (red, green, blue),
            0 if mode in _INVISIBLE else opacity,
        )

    def _font(self, address: int) -> tuple[Font, bool]:
        if address not in self._fonts:
            buffer = ctypes.create_string_buffer(256)
            native.font_name(address, buffer, len(buffer))
            name = buffer.value.decode("latin-1").rpartition("+")[2]
            flags = max(native.font_flags(address), 0)
            font = Font(
                bold=bool(flags & _FORCE_BOLD or _BOLD_NAME.search(name)),
                italic=bool(flags & _ITALIC or _ITALIC_NAME.search(name)),
                monospaced=bool(_MONOSPACED_NAME.search(name)),
                embedded=native.font_is_embedded(address) == 1,
            )
            self._fonts[address] = font, not name
        return self._fonts[address]
