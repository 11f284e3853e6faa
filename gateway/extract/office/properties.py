"""The title, author, date and language that a ZIP or OLE document records."""

import struct
from datetime import UTC, datetime, timedelta
from uuid import UUID

from gateway.extract.office import tree
from gateway.extract.office.archive import Parts

# In OpenDocument, `creator` and `date` are those of the last change.
_OPEN_DOCUMENT = {"initial-creator": "author", "creation-date": "date"}
_OTHERS = {"creator": "author", "created": "date", "date": "date"}
_COMMON = {"title": "title", "language": "language"}

_SUMMARY = UUID("f29f85e0-4ff9-1068-ab91-08002b27b3d9").bytes_le  # [MS-OLEPS] 2.25.1
_SUMMARY_AT = 28
_CODE_PAGE, _TITLE, _AUTHOR, _CREATED = 1, 2, 4, 12
_STRING, _TIME = 0x1E, 0x40
_ENCODINGS = {1200: "utf-16-le", 10000: "mac-roman"}


def from_parts(parts: Parts) -> dict[str, str]:
    names = ["docProps/core.xml", "meta.xml", *(name for name in parts if name.endswith(".opf"))]
    name = next((name for name in names if name in parts), "")
    root = tree.parse(parts[name]) if name else None
    fields = _COMMON | (_OPEN_DOCUMENT if name == "meta.xml" else _OTHERS)
    found: dict[str, str] = {}
    for element in tree.descendants(root, *fields) if root is not None else ():
        found.setdefault(fields[tree.name_of(element)], element.text or "")
    return found


def from_ole(body: bytes) -> dict[str, str]:
    """The summary is small and starts with a known identifier, so no directory is needed."""
    start = body.find(_SUMMARY) - _SUMMARY_AT
    if body.count(_SUMMARY) != 1 or body[start : start + 2] != b"\xfe\xff":
        return {}  # embedded documents bring summaries of their own
    try:
        (offset,) = struct.unpack_from("<I", body, start + _SUMMARY_AT + len(_SUMMARY))
        return _read_summary(body[start + offset : start + offset + 4096])
    except struct.error, LookupError, OverflowError, UnicodeError:
        return {}


def _read_summary(section: bytes) -> dict[str, str]:
    _, count = struct.unpack_from("<II", section)
    places = dict(struct.iter_unpack("<II", section[8 : 8 + 8 * count]))
    (page,) = struct.unpack_from("<H", section, places[_CODE_PAGE] + 4)
    found = {}
    for name, key in (("title", _TITLE), ("author", _AUTHOR)):
        if key in places:
            kind, length = struct.unpack_from("<II", section, places[key])
            if kind == _STRING:
                text = section[places[key] + 8 :][:length]
                found[name] = text.decode(_ENCODINGS.get(page, f"cp{page}")).partition("\0")[0]
    if _CREATED in places:
        kind, ticks = struct.unpack_from("<IQ", section, places[_CREATED])
        if kind == _TIME:
            moment = datetime(1601, 1, 1, tzinfo=UTC) + timedelta(microseconds=ticks // 10)
            found["date"] = moment.isoformat()
    return found
