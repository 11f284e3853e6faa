"""Tells an office file's format from its bytes, and converts it."""

import re

import anydoc

from gateway.extract import facts
from gateway.extract.document import Document, Unreadable
from gateway.extract.office import archive, properties, rtf, tree
from gateway.extract.office.markdown import Writer
from gateway.extract.office.sheets import shorten_sheets
from gateway.extract.office.visibility import keep_visible

_OLE = b"\xd0\xcf\x11\xe0"
_ENCRYPTED_PACKAGE = "EncryptedPackage".encode("utf-16-le")
_BOOK_TEXT = re.compile(r"\.x?html?$", re.IGNORECASE)
_TOO_COMPLEX = "the document is too large or too deeply nested"


def read_office(body: bytes, max_characters: int | None) -> Document:
    try:
        return _read(body, max_characters)
    except anydoc.EncryptedError as error:
        raise Unreadable("the document is encrypted") from error
    except (anydoc.ResourceLimitError, RecursionError) as error:
        raise Unreadable(_TOO_COMPLEX) from error
    except anydoc.UnsupportedError as error:
        raise Unreadable("it is a kind of document that is not supported") from error
    except anydoc.ConvertError as error:
        raise Unreadable("the document is damaged") from error


def _read(body: bytes, max_characters: int | None) -> Document:
    original, hidden, shortened = body, 0, False
    if body.startswith(b"PK"):
        parts = archive.unpack(body)
        kind = _format_of(archive.pack(parts))
        if _is_locked(parts):
            raise Unreadable("the document is encrypted")
        stated = properties.from_parts(parts)
        hidden = keep_visible(parts, kind)
        if kind == "xlsx" and max_characters is not None:
            shortened = shorten_sheets(parts, max_characters)
        for content in parts.values():
            tree.check_size(content)
        body = archive.pack(parts)
    elif (kind := _format_of(body)) == "rtf":
        stated = rtf.properties(body)
        body, hidden = rtf.keep_visible(body)
    else:
        stated = properties.from_ole(body)

    # Unlike `to_markdown`, this call has no path to the hosted OCR service.
    writer = Writer(anydoc.to_document(body, kind), is_workbook=kind in ("xlsx", "ods"))
    pieces: list[str] = []
    remaining, length = writer.pieces(), -2
    for piece in remaining:
        pieces.append(piece)
        length += len(piece) + 2
        if max_characters is not None and length >= max_characters:
            break
    if shortened and length < (max_characters or 0):  # the rows that were kept are hidden ones
        return _read(original, None)
    if not pieces:
        raise Unreadable("the document has no visible text")
    heading = pieces[0][2:] if pieces[0].startswith("# ") else ""
    return Document(
        title=facts.title_from(stated.get("title", "")) or facts.title_from(heading),
        text="\n\n".join(pieces),
        author=facts.author_from(stated.get("author", "")),
        published=facts.date_from(stated.get("date", "")),
        language=facts.language_from(stated.get("language", "")),
        truncated=shortened or next(remaining, None) is not None,
        hidden_characters=hidden,
    )


def _format_of(body: bytes) -> anydoc.Format:
    kind = anydoc.format_from_bytes(body)
    if kind and kind != "pdf":
        return kind
    if not body.startswith(_OLE):
        raise Unreadable("it is an archive, not a document")
    if _ENCRYPTED_PACKAGE in body:
        raise Unreadable("the document is encrypted")
    raise Unreadable("it is a damaged or unknown kind of Office file")


def _is_locked(parts: archive.Parts) -> bool:
    if b"encryption-data" in parts.get("META-INF/manifest.xml", b""):
        return True
    # A book may scramble its fonts and leave its text alone.
    root = tree.parse(parts.get("META-INF/encryption.xml", b""))
    references = tree.descendants(root, "CipherReference") if root is not None else ()
    return any(_BOOK_TEXT.search(tree.attribute(each, "URI")) for each in references)
