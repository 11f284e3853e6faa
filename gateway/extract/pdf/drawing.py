"""What a page draws besides text: the lines that rule tables, and the areas that hide text."""

import ctypes
from collections.abc import Iterator
from ctypes import c_float, c_int, c_uint, c_ulong
from itertools import pairwise
from typing import NamedTuple

from gateway.extract.pdf import native
from gateway.extract.pdf.model import Box, Colour

MAX_PATH_SEGMENTS = 5_000
_RULE_THICKNESS = 3.0
_TEXT, _PATH, _IMAGE, _SHADING, _FORM = range(1, 6)
_CURVE, _MOVE = 1, 2
_OPTIONAL_CONTENT = "OC\0".encode("utf-16-le")

Matrix = tuple[float, ...]
Point = tuple[float, float]
_DOWNWARDS: Matrix = (1, 0, 0, -1, 0, 0)


class Patch(NamedTuple):
    box: Box
    colour: Colour | None
    """None for a picture or a gradient."""
    depth: int
    """Its place in the order of drawing."""


class Drawing:
    def __init__(self, page: int) -> None:
        self.rules: list[Box] = []
        self.patches: list[Patch] = []
        self.pictures: list[Box] = []
        self.text_depths: dict[int, int] = {}
        self.veiled: set[int] = set()
        """Text objects that are clipped, or on a layer that may be switched off."""
        self.objects = 0
        self._floats, self._matrix = (c_float * 4)(), (c_float * 6)()
        self._colour, self._mode = (c_uint * 4)(), (c_int * 2)()
        self._floats_at, self._colour_at = native.slots(self._floats), native.slots(self._colour)
        self._mode_at = native.slots(self._mode)
        self._name, self._length = ctypes.create_string_buffer(6), c_ulong()
        objects = [native.page_object(page, index) for index in range(native.page_count(page))]
        self._walk(objects, _DOWNWARDS, veiled=False)

    def _walk(self, objects: list[int], matrix: Matrix, veiled: bool) -> None:
        for address in objects:
            self.objects += 1
            kind = native.object_type(address)
            if kind == _TEXT:
                self.text_depths[address] = self.objects
                if veiled or self._is_veiled(address):
                    self.veiled.add(address)
            elif kind == _PATH:
                self._add_path(address, matrix)
            elif kind == _FORM:  # PDFium bounds the nesting
                inner = [native.form_object(address, i) for i in range(native.form_count(address))]
                self._walk(inner, self._within(address, matrix), veiled or self._is_veiled(address))
            else:
                box = self._bounds(address, matrix)
                self.patches.append(Patch(box, None, self.objects))
                if kind == _IMAGE:
                    self.pictures.append(box)

    def _is_veiled(self, address: int) -> bool:
        # PDFium forgets a rectangular clip that holds the whole object.
        if native.clip_count(native.object_clip(address)) > 0:
            return True
        for index in range(native.mark_count(address)):
            mark = native.object_mark(address, index)
            native.mark_name(mark, self._name, len(self._name), ctypes.addressof(self._length))
            if self._length.value == len(self._name) and self._name.raw == _OPTIONAL_CONTENT:
                return True
        return False

    def _add_path(self, address: int, matrix: Matrix) -> None:
        box = self._bounds(address, matrix)
        width, height = box.right - box.left, box.bottom - box.top
        if max(width, height) <= _RULE_THICKNESS:
            return
        if min(width, height) <= _RULE_THICKNESS:
            self.rules.append(box)
            return
        native.path_mode(address, *self._mode_at)
        filled, stroked = self._mode[:]
        if filled:
            known = native.fill_colour(address, *self._colour_at)
            red, green, blue, _ = self._colour[:]
            self.patches.append(Patch(box, (red, green, blue) if known else None, self.objects))
        for points in self._outlines(address, matrix):
            pieces = (
                [_around(*pair) for pair in pairwise(points)] if stroked else [_around(*points)]
            )
            for piece in pieces:
                short, long = sorted((piece.right - piece.left, piece.bottom - piece.top))
                if short <= (1 if stroked else _RULE_THICKNESS) and long > _RULE_THICKNESS:
                    self.rules.append(piece)

    def _outlines(self, address: int, matrix: Matrix) -> Iterator[list[Point]]:
        """A path's figures, as far as its first curve or diagonal."""
        a, b, c, d, e, f = self._within(address, matrix)
        points: list[Point] = []
        for index in range(min(native.path_count(address), MAX_PATH_SEGMENTS)):
            segment = native.path_segment(address, index)
            kind = native.segment_type(segment)
            native.segment_point(segment, *self._floats_at[:2])
            x, y = self._floats[:2]
            x, y = a * x + c * y + e, b * x + d * y + f
            if kind == _MOVE:
                if points:
                    yield points
                points = []
            elif kind == _CURVE or (
                points and min(abs(x - points[-1][0]), abs(y - points[-1][1])) > _RULE_THICKNESS
            ):
                return
            points.append((x, y))
        if points:
            yield points

    def _bounds(self, address: int, matrix: Matrix) -> Box:
        native.object_bounds(address, *self._floats_at)
        left, low, right, high = self._floats[:]
        if matrix is _DOWNWARDS:
            return Box(left, -high, right, -low)
        a, b, c, d, e, f = matrix
        corners = ((left, low), (left, high), (right, low), (right, high))
        return _around(*((a * x + c * y + e, b * x + d * y + f) for x, y in corners))

    def _within(self, address: int, outer: Matrix) -> Matrix:
        native.object_matrix(address, self._matrix)
        a, b, c, d, e, f = self._matrix[:]
        g, h, i, j, k, m = outer
        across = (a * g + b * i, a * h + b * j, c * g + d * i, c * h + d * j)
        return (*across, e * g + f * i + k, e * h + f * j + m)


def _around(*points: Point) -> Box:
    xs, ys = zip(*points, strict=True)
    return Box(min(xs), min(ys), max(xs), max(ys))
