"""Unpacks a ZIP within stated limits, and packs what is left for the converter.

The converter sees only the archive packed here, so it cannot read other parts than were checked.
"""

import io
import re
import zipfile
import zlib

from gateway.extract.document import Unreadable

MAX_ENTRIES = 10_000
MAX_PART_BYTES = 64 * 2**20
MAX_UNPACKED_BYTES = 256 * 2**20
"""Pictures, sound, film and fonts count towards neither size: they are never unpacked."""

_MEDIA = re.compile(
    r"\.(png|jpe?g|gif|bmp|tiff?|webp|[ew]mf|wdp|mp[34]|m4[av]|mov|wav|wm[av]|avi|o?d?ttf|otf"
    r"|woff2?|fntdata)$",
    re.IGNORECASE,
)
_SIGNATURES = {"[Content_Types].xml", "_rels/.rels", "mimetype", "META-INF/container.xml"}
_DIRECTORY_ENTRY = b"PK\x01\x02"
_ENCRYPTED = 1

Parts = dict[str, bytes]


def unpack(body: bytes) -> Parts:
    # Counted before they are parsed, since each costs far more memory than it takes in the file.
    if body.count(_DIRECTORY_ENTRY) > MAX_ENTRIES:
        raise Unreadable(f"the archive holds more than {MAX_ENTRIES:,} files")
    try:
        with zipfile.ZipFile(io.BytesIO(body)) as file:
            wanted = [entry for entry in file.infolist() if not _MEDIA.search(entry.filename)]
            _check(wanted)
            parts = dict.fromkeys(file.namelist(), b"")
            for entry in wanted:
                with file.open(entry) as stream:
                    parts[entry.filename] = stream.read(entry.file_size)  # which may be a lie
            return parts
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, NotImplementedError) as error:
        raise Unreadable("the archive is damaged") from error


def _check(entries: list[zipfile.ZipInfo]) -> None:
    if _SIGNATURES.isdisjoint(entry.filename for entry in entries):
        raise Unreadable("it is an archive, not a document")
    if any(entry.flag_bits & _ENCRYPTED for entry in entries):
        raise Unreadable("the document is encrypted")
    if any(e.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for e in entries):
        raise Unreadable("the archive is compressed in a way that documents are not")
    if any(entry.file_size > MAX_PART_BYTES for entry in entries):
        raise Unreadable(f"a part of the archive unpacks to more than {MAX_PART_BYTES >> 20} MiB")
    if sum(entry.file_size for entry in entries) > MAX_UNPACKED_BYTES:
        raise Unreadable(f"the archive unpacks to more than {MAX_UNPACKED_BYTES >> 20} MiB")


def pack(parts: Parts) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as file:
        for name, content in parts.items():
            file.writestr(zipfile.ZipInfo(name), content)
    return buffer.getvalue()
