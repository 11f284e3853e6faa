"""Keeps outside text from being read as Markdown's inline markup."""

import re

_STRUCTURE = r"<(?=[A-Za-z/!?]|$|[^\s<>@]++@)|(?<=\])[(:]|&(?=#?\w+;)|`"
# A star between spaces and an underscore inside a word mean nothing, and read better left alone.
_EMPHASIS = r"(?<! )\*|\*(?! )|(?<![^\W_])_|_(?![^\W_])"
_LIVE, _LIVE_IN_TEX = re.compile(f"{_STRUCTURE}|{_EMPHASIS}"), re.compile(_STRUCTURE)
_MAY_BE_LIVE = re.compile(r"[<\]&`*_]")


def holds_tex(text: str) -> bool:
    """TeX that a script would typeset, where stars and underscores are part of the formula."""
    return "\\(" in text or "\\[" in text or "$$" in text


def escape_markup(text: str, backslash: str = "\\") -> str:
    if not _MAY_BE_LIVE.search(text):
        return text

    def escaped(live: re.Match[str]) -> str:
        # After a backslash of the text's own, one of ours would only escape that.
        return f"{' ' * text.endswith(chr(92), 0, live.start())}{backslash}{live[0]}"

    return (_LIVE_IN_TEX if holds_tex(text) else _LIVE).sub(escaped, text)
