"""The PDFium calls made for every glyph or object, bound to take plain addresses.

pypdfium2's own bindings build a pointer object for each handle and release the GIL around each
call, which costs more than these calls do.
"""

import ctypes
from collections.abc import Callable
from ctypes import c_int, c_uint, c_ulong, c_void_p
from typing import Any

import pypdfium2.raw as raw


def address_of(handle: Any) -> int:
    return ctypes.cast(handle, c_void_p).value or 0


def _bind(name: str, result: Any, *arguments: Any) -> Callable[..., Any]:
    return ctypes.PYFUNCTYPE(result, c_void_p, *arguments)(address_of(getattr(raw, name)))


def slots(array: ctypes.Array[Any]) -> list[int]:
    """The address of each element, for calls that return several values."""
    start, step = ctypes.addressof(array), ctypes.sizeof(array) // len(array)
    return [start + step * index for index in range(len(array))]


_OUT = c_void_p

glyph_unicode = _bind("FPDFText_GetUnicode", c_uint, c_int)
glyph_object = _bind("FPDFText_GetTextObject", c_void_p, c_int)
glyph_box = _bind("FPDFText_GetLooseCharBox", c_int, c_int, _OUT)
glyph_matrix = _bind("FPDFText_GetMatrix", c_int, c_int, _OUT)
glyph_origin = _bind("FPDFText_GetCharOrigin", c_int, c_int, _OUT, _OUT)

text_font = _bind("FPDFTextObj_GetFont", c_void_p)
text_size = _bind("FPDFTextObj_GetFontSize", c_int, _OUT)
text_mode = _bind("FPDFTextObj_GetTextRenderMode", c_int)
font_name = _bind("FPDFFont_GetBaseFontName", ctypes.c_size_t, _OUT, ctypes.c_size_t)
font_flags = _bind("FPDFFont_GetFlags", c_int)
font_is_embedded = _bind("FPDFFont_GetIsEmbedded", c_int)

page_count = _bind("FPDFPage_CountObjects", c_int)
page_object = _bind("FPDFPage_GetObject", c_void_p, c_int)
form_count = _bind("FPDFFormObj_CountObjects", c_int)
form_object = _bind("FPDFFormObj_GetObject", c_void_p, c_ulong)
object_type = _bind("FPDFPageObj_GetType", c_int)
object_bounds = _bind("FPDFPageObj_GetBounds", c_int, _OUT, _OUT, _OUT, _OUT)
object_matrix = _bind("FPDFPageObj_GetMatrix", c_int, _OUT)
set_active = _bind("FPDFPageObj_SetIsActive", c_int, c_int)
object_clip = _bind("FPDFPageObj_GetClipPath", c_void_p)
clip_count = _bind("FPDFClipPath_CountPaths", c_int)
fill_colour = _bind("FPDFPageObj_GetFillColor", c_int, _OUT, _OUT, _OUT, _OUT)
stroke_colour = _bind("FPDFPageObj_GetStrokeColor", c_int, _OUT, _OUT, _OUT, _OUT)
mark_count = _bind("FPDFPageObj_CountMarks", c_int)
object_mark = _bind("FPDFPageObj_GetMark", c_void_p, c_ulong)
mark_name = _bind("FPDFPageObjMark_GetName", c_int, _OUT, c_ulong, _OUT)

path_mode = _bind("FPDFPath_GetDrawMode", c_int, _OUT, _OUT)
path_count = _bind("FPDFPath_CountSegments", c_int)
path_segment = _bind("FPDFPath_GetPathSegment", c_void_p, c_int)
segment_type = _bind("FPDFPathSegment_GetType", c_int)
segment_point = _bind("FPDFPathSegment_GetPoint", c_int, _OUT, _OUT)
