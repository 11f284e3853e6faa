"""Decides which words a reader can see.

Some words are plainly hidden. Others are only in doubt: pale, clipped, on a layer, drawn over or
close to the colour behind them. For those the page is rendered with and without them, and a
word that makes no difference is hidden.
"""

import math
from collections import defaultdict
from contextlib import closing
from operator import sub
from typing import Any

from gateway.extract.pdf import native
from gateway.extract.pdf.drawing import Drawing, Patch
from gateway.extract.pdf.model import Box, Colour, Word

MIN_TEXT_POINTS = 2.0
MAX_RENDERED_PIXELS = 4_000_000
_SCANNED_SHARE = 0.5  # of the page, under pictures
STAMP_CHARACTERS = 200  # what a scan may carry in real text: a date, a serial number
_MIN_OPACITY = 8
_SAME_COLOUR = 16  # of 255, in every channel
_SIMILAR_COLOUR = 48
_TILES = 24
_MAX_PATCHES_IN_TILE = 50


def pictured_share(drawing: Drawing, page: Box) -> float:
    return sum(box.area for box in drawing.pictures) / page.area


def visible_words(words: list[Word], drawing: Drawing, page: Box, handle: Any) -> list[Word]:
    # Small pages are shown enlarged.
    smallest = MIN_TEXT_POINTS * min(1, max(page.right - page.left, page.bottom - page.top) / 600)
    tiles = _Tiles(drawing.patches, page)
    plain, doubtful, in_picture = [], [], []
    for index, word in enumerate(words):
        pen = word.pen
        box = word.box.turned(-pen.quarters) if pen.quarters else word.box
        if pen.size < smallest or not _overlap(box, page):
            continue
        if len(word.text) > 3 and word.box.right - word.box.left < len(word.text) * smallest / 10:
            continue  # squeezed flat
        patches, is_crowded = tiles.at(*word.centre(0)) if drawing.patches else ([], False)
        depth = drawing.text_depths.get(pen.address, drawing.objects)
        if pen.opacity < _MIN_OPACITY:
            if any(patch.colour is None for patch in patches):
                in_picture.append(index)
        elif not patches and _is_near_white(pen.colour, _SAME_COLOUR) and not is_crowded:
            continue
        elif (
            pen.address in drawing.veiled
            or pen.opacity < _SIMILAR_COLOUR
            or is_crowded
            or _may_blend_in(pen.colour, depth, patches)
        ):
            doubtful.append(index)
            if patches and patches[-1].colour is None and patches[-1].depth > depth:
                in_picture.append(index)
        else:
            plain.append(index)

    plain_characters = sum(len(words[index].text) for index in plain)
    if plain_characters < STAMP_CHARACTERS and pictured_share(drawing, page) >= _SCANNED_SHARE:
        plain += in_picture  # a scan's OCR layer is invisible, or lies under the picture
    seen = set(plain)
    if doubtful := [index for index in doubtful if index not in seen]:
        rendering = _Rendering(handle, page, [words[index] for index in doubtful])
        seen.update(index for index in doubtful if rendering.shows(words[index]))
    return [words[index] for index in sorted(seen)]


def _may_blend_in(colour: Colour, depth: int, patches: list[Patch]) -> bool:
    if _is_near_white(colour, _SIMILAR_COLOUR):
        return True
    return any(
        patch.depth > depth or (patch.colour and _distance(colour, patch.colour) <= _SIMILAR_COLOUR)
        for patch in patches
    )


def _is_near_white(colour: Colour, tolerance: int) -> bool:
    return min(colour) >= 255 - tolerance


def _distance(one: Colour, other: Colour) -> int:
    return max(abs(one[0] - other[0]), abs(one[1] - other[1]), abs(one[2] - other[2]))


def _overlap(one: Box, other: Box) -> bool:
    across = one.left < other.right and other.left < one.right
    return across and one.top < other.bottom and other.top < one.bottom


class _Tiles:
    """Finds the patches at a point without trying them all."""

    def __init__(self, patches: list[Patch], page: Box) -> None:
        self._page = page
        self._tiles: defaultdict[tuple[int, int], list[Patch]] = defaultdict(list)
        for patch in patches:
            if _overlap(patch.box, page):
                left, top = self._tile(patch.box.left, patch.box.top)
                right, bottom = self._tile(patch.box.right, patch.box.bottom)
                for column in range(left, right + 1):
                    for row in range(top, bottom + 1):
                        self._tiles[column, row].append(patch)

    def at(self, x: float, y: float) -> tuple[list[Patch], bool]:
        """The topmost patches in the order of drawing, and whether there may be more."""
        tile = self._tiles.get(self._tile(x, y), [])
        patches = [patch for patch in tile[-_MAX_PATCHES_IN_TILE:] if patch.box.holds(x, y)]
        return patches, len(tile) > _MAX_PATCHES_IN_TILE

    def _tile(self, x: float, y: float) -> tuple[int, int]:
        left, top, right, bottom = self._page
        across, down = (x - left) / (right - left), (y - top) / (bottom - top)
        return int(min(1, max(0, across)) * _TILES), int(min(1, max(0, down)) * _TILES)


class _Rendering:
    """The page as it is, and as it would be without some of its text."""

    def __init__(self, handle: Any, page: Box, words: list[Word]) -> None:
        lefts, tops, rights, bottoms = zip(
            *(word.box.turned(-word.pen.quarters) for word in words), strict=True
        )
        self._scale = min(1.5, math.sqrt(MAX_RENDERED_PIXELS / page.area))
        margins = (
            min(lefts) - page.left,
            page.bottom - max(bottoms),
            page.right - max(rights),
            min(tops) - page.top,
        )
        # Only the part around the words is drawn, cut on whole pixels.
        self._crop = [max(0, int(margin * self._scale) - 8) / self._scale for margin in margins]
        self._left, self._top = page.left + self._crop[0], page.top + self._crop[3]
        handle.set_rotation(0)
        self._with = self._render(handle)
        for address in {word.pen.address for word in words}:
            native.set_active(address, False)
        self._without = self._render(handle)

    def _render(self, handle: Any) -> bytes:
        bitmap = handle.render(self._scale, crop=self._crop, draw_annots=False, prefer_bgrx=True)
        with closing(bitmap):
            self._stride, self._width, self._height = bitmap.stride, bitmap.width, bitmap.height
            return bytes(bitmap.buffer)

    def shows(self, word: Word) -> bool:
        pen, box = word.pen, word.box
        if not pen.font.embedded and max(word.text) > "\u024f":
            return True  # this machine may have no font to draw it with
        if word.text[0].isalnum() and not pen.slanted:  # keep clear of the lines above and below
            box = box._replace(top=pen.baseline - 0.6 * pen.size, bottom=pen.baseline)
        box = box.turned(-pen.quarters)
        left, right = (self._pixel(x - self._left, self._width) for x in (box.left, box.right))
        top, bottom = (self._pixel(y - self._top, self._height) for y in (box.top, box.bottom))
        for row in range(top, min(bottom + 1, self._height)):
            span = slice(row * self._stride + 4 * left, row * self._stride + 4 * right + 4)
            one, other = self._with[span], self._without[span]
            if one != other and max(map(abs, map(sub, one, other, strict=True))) > _SAME_COLOUR:
                return True
        return False

    def _pixel(self, points: float, limit: int) -> int:
        return int(min(limit - 1, max(0, points * self._scale)))
