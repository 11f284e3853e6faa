"""RTF: what its reader sees, and what it says about itself."""

import re
from typing import NamedTuple

from gateway.extract.office.tree import SUBSCRIPT, SUPERSCRIPT

_TOKEN = re.compile(rb"(?s)\\([a-z]{1,32})(-?\d{1,10})? ?|\\'[0-9a-fA-F]{2}|\\.|[{}]|[^\\{}]+")
_OF_INTEREST = re.compile(rb"\\(?:v|deleted|super|sub|fs[0-3])(?![a-z])")
_MARKS = {b"super": SUPERSCRIPT, b"sub": SUBSCRIPT, b"nosupersub": ""}
_NOT_BODY = re.compile(rb"\w+tbl|stylesheet|listtable|info|pict|objdata|fldinst|xe|tc|bkmk\w+")
_MIN_HALF_POINTS = 4
_CODE_PAGE = re.compile(rb"\\ansicpg(\d{3,5})")
_ESCAPE = re.compile(
    r"((?:\\'[0-9a-fA-F]{2})+)|\\u(-?\d{1,5}) ?(?:\\'..|[^\\])?|\\[a-z]+-?\d* ?|\\(.)"
)
_CREATED = re.compile(
    rb"\\creatim ?\\yr(\d{4}) ?\\mo(\d\d?) ?\\dy(\d\d?) ?(?:\\hr(\d\d?) ?\\min(\d\d?))?"
)


class _State(NamedTuple):
    hiders: frozenset[bytes] = frozenset()
    mark: str = ""
    is_body: bool = True


def keep_visible(body: bytes) -> tuple[bytes, int]:
    """The file less its hidden and deleted text, and the number of characters taken out."""
    if not _OF_INTEREST.search(body):
        return body, 0
    kept = bytearray()
    state, outer = _State(), []
    hidden = position = 0
    while token := _TOKEN.match(body, position):
        text, word, position = token[0], token[1], token.end()
        if text == b"{":
            outer.append(state)
        elif text == b"}":
            state = outer.pop() if outer else state
        elif word == b"bin":
            position += max(0, int(token[2] or 0))
            text = body[token.start() : position]
        elif word and word != b"u":
            state = _after(state, word, int(token[2] or 1))
        elif state.is_body and state.hiders and text != rb"\*":
            hidden += 0 if word else 1 if text[:1] == b"\\" else len(b"".join(text.split()))
            text = b"{}"  # keeps the control word before it from running into what follows
        elif state.is_body and state.mark and text[:1] not in b"\\?" and text.strip():
            mark = rb"{\uc0\u%d}" % (ord(state.mark) - 2**16)
            text = mark + text + mark
        kept += text
    return bytes(kept), hidden


def _after(state: _State, word: bytes, value: int) -> _State:
    if word in (b"v", b"deleted", b"fs"):
        hides = value < _MIN_HALF_POINTS if word == b"fs" else value != 0
        return state._replace(hiders=state.hiders | {word} if hides else state.hiders - {word})
    if word in _MARKS:
        return state._replace(mark=_MARKS[word] if value else "")
    if word == b"plain":
        return _State(is_body=state.is_body)
    return state._replace(is_body=False) if _NOT_BODY.fullmatch(word) else state


def properties(body: bytes) -> dict[str, str]:
    start = body.find(rb"{\info")
    info = body[start : start + 8192] if start >= 0 else b""
    page = _CODE_PAGE.search(body[:256])
    encoding = f"cp{int(page[1])}" if page else "cp1252"

    def unescape(match: re.Match[str]) -> str:
        if match[2]:
            return chr(int(match[2]) % 2**16)
        if not match[1]:
            return match[3] or ""
        try:
            return bytes.fromhex(match[1].replace("\\'", "")).decode(encoding, "replace")
        except LookupError:
            return ""

    found = {}
    for name in ("title", "author"):
        if match := re.search(rb"\{\\%b ([^{}]*)\}" % name.encode(), info):
            text = _ESCAPE.sub(unescape, match[1].decode("latin-1"))
            found[name] = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    if created := _CREATED.search(info):
        found["date"] = "{}-{:02}-{:02}T{:02}:{:02}".format(*map(int, created.groups(b"0")))
    return found
