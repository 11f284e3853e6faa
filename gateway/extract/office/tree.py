"""XML that can be edited and written back with its prefixes as they were."""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element, TreeBuilder, tostring
from xml.parsers import expat

from gateway.extract.document import Unreadable

MAX_ELEMENTS = 1_500_000
"""In one part. The converter takes about 1 KB of memory for each."""
SUPERSCRIPT, SUBSCRIPT = "\ufdd0", "\ufdd1"
"""Noncharacters, set around raised and lowered text because the converter would flatten it."""

_STARTS_AS_XML = re.compile(rb"(?:\xef\xbb\xbf|\xff\xfe|\xfe\xff)?[\s\0]*<")


def is_xml(content: bytes) -> bool:
    return _STARTS_AS_XML.match(content) is not None


def check_size(content: bytes) -> None:
    if content.count(b"<") - content.count(b"</") > MAX_ELEMENTS:
        raise Unreadable(f"a part of the document has more than {MAX_ELEMENTS:,} elements")


def parse(content: bytes) -> Element | None:
    """None if it is not well formed."""
    check_size(content)
    builder, parser = TreeBuilder(), expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
    parser.CharacterDataHandler = builder.data
    parser.EntityDeclHandler = _refuse_entities
    try:
        parser.Parse(content, True)
    except expat.ExpatError, ValueError, LookupError:
        return None
    return builder.close()


def _refuse_entities(*_: object) -> None:
    raise ValueError("entities can multiply text without limit")


def write(root: Element) -> bytes:
    return tostring(root, encoding="unicode").encode()


def name_of(element: Element) -> str:
    return element.tag.rpartition(":")[2]


def attribute(element: Element | None, name: str, default: str = "") -> str:
    for key, value in element.items() if element is not None else ():
        if key.rpartition(":")[2] == name:
            return value
    return default


def child(element: Element | None, *path: str) -> Element | None:
    for name in path:
        if element is not None:
            element = next((each for each in element if name_of(each) == name), None)
    return element


def descendants(root: Element, *names: str) -> Iterator[Element]:
    return (element for element in root.iter() if name_of(element) in names)


def erase(element: Element) -> int:
    """Empty an element, and count the characters that it held."""
    count = sum(len("".join(text.split())) for text in element.itertext())
    element.text = None
    del element[:]
    return count


def enclose(element: Element, mark: str) -> None:
    element.text = mark + (element.text or "")
    if len(element):
        element[-1].tail = (element[-1].tail or "") + mark
    else:
        element.text += mark
