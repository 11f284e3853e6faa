"""Characters that draw nothing, and so can carry text past a reader to a model."""

import re

_TAGS = "\U000e0000-\U000e007f"
_SELECTORS = "\ufe00-\ufe0f\U000e0100-\U000e01ef"
_NEVER_NEEDED = (
    "\x00-\x08\x0b\x0e-\x1f\x7f-\x84\x86-\x9f\xad\u180e\u200b\u202a-\u202e\u2060-\u2069\ufeff"
    f"\ud800-\udfff\ufdd0-\ufdef\ufff9-\ufffb{_TAGS}"
)
# Emoji and several scripts need these, but never more than two together.
_JOINERS = f"\u200c-\u200f{_SELECTORS}"
_INVISIBLE = f"[{_NEVER_NEEDED}{_JOINERS}]"
_RUN = re.compile(f"{_INVISIBLE}{_INVISIBLE}*")  # not +, which would cost the quick search
_PLAIN_BYTES = bytes([*b"\t\n\f\r", *range(32, 127)])
_NEEDED = re.compile(f"[{_JOINERS}]|\ufe0f\u200d")
_FLAGS = frozenset(
    "".join(chr(0xE0000 + ord(letter)) for letter in f"{region}\x7f")
    for region in ("gbeng", "gbsct", "gbwls")
)


def without_invisibles(text: str) -> str:
    if text.isascii():
        has_codes = not text.isprintable() and text.encode().translate(None, _PLAIN_BYTES)
        return _RUN.sub("", text) if has_codes else text
    return _RUN.sub(_needed_part, text)


def _needed_part(run: re.Match[str]) -> str:
    is_flag = run[0] in _FLAGS and run.string.endswith("\U0001f3f4", 0, run.start())
    return run[0] if is_flag or _NEEDED.fullmatch(run[0]) else ""
