"""Links as a browser would follow them."""

import re

import ada_url
from selectolax.lexbor import LexborNode

_MAX_URL_CHARACTERS = 2048
_SCHEMES = ("http:", "https:", "mailto:", "tel:")
_NO_BASE = "https://base.invalid/"
_LAZY_SOURCES = ("data-src", "data-lazy-src", "data-original", "src", "data-srcset", "srcset")
_PLAIN_RELATIVE = re.compile(r"[\w./#?&=%~+-]+", re.ASCII)


def absolute(base: str, link: str | None) -> str | None:
    """None for what is no use to follow: scripts, inline data and the like."""
    if not link or len(link) > _MAX_URL_CHARACTERS:
        return None
    try:
        joined = ada_url.join_url(base or _NO_BASE, link)
    except ValueError:
        return None
    if not base and joined.startswith(_NO_BASE):  # a local file has nothing to be relative to
        return link if _PLAIN_RELATIVE.fullmatch(link) else None
    return joined if joined.startswith(_SCHEMES) else None


def image_source(base: str, image: LexborNode) -> str | None:
    attributes = image.attributes
    if {attributes.get("width"), attributes.get("height")} & {"0", "1"}:
        return None
    for name in _LAZY_SOURCES:
        value = (attributes.get(name) or "").strip()
        if source := absolute(base, value.partition(" ")[0] if name.endswith("set") else value):
            return source
    return None
