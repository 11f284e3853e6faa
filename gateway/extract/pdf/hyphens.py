"""Joins the lines of a paragraph, telling a word broken in two from a compound."""

import re
from collections.abc import Iterable

_WORD = re.compile(r"[^\W\d_]+(?:-[^\W\d_]+)*")
_SUSPENDED = frozenset(["and", "or", "und", "oder", "bzw"])  # as in "pre- and post-war"
_UNSPACED_SCRIPT = re.compile("[\u0e00-\u0eff\u3000-\u30ff\u3400-\u9fff\uff00-\uffef]")
_LONGEST_WORD = 60


class Speller:
    """Takes the document's own spelling as its dictionary."""

    def __init__(self, lines: Iterable[str]) -> None:
        self._words: set[str] = set()
        after_break = False
        for line in lines:
            words = _WORD.findall(line.lower())
            is_broken = line.endswith("-")
            self._words.update(words[after_break : len(words) - is_broken])
            after_break = is_broken

    def join(self, lines: Iterable[str]) -> str:
        parts: list[str] = []
        for line in lines:
            if parts:
                parts[-1] = self._ending(parts[-1], line)
            parts.append(line)
        return "".join(parts)

    def _ending(self, above: str, line: str) -> str:
        """`above`, ready to have `line` put straight after it."""
        last = above.rpartition(" ")[2]
        if _UNSPACED_SCRIPT.match(above[-1]) and _UNSPACED_SCRIPT.match(line):
            return above
        if len(last) > 1 and last[-1] in "\u2013—/":
            return above
        is_address = "://" in last or last.startswith("www.")
        if is_address and (last[-1] in "-_=" or (last[-1] == "." and line[0].islower())):
            return above
        if len(last) < 2 or last[-1] != "-":
            return above + " "
        heads, tail_match = _WORD.findall(last[-_LONGEST_WORD:]), _WORD.match(line)
        if not heads or not tail_match or not last[-2].isalpha():
            return above
        head, tail = heads[-1].lower(), tail_match[0].lower()
        if head + tail in self._words:
            return above[:-1]
        if tail in _SUSPENDED:
            return above + " "
        is_compound = (
            f"{head}-{tail}" in self._words
            or "-" in head
            or line[0].isupper() != last.isupper()
            or (min(len(head), len(tail)) > 3 and {head, tail} <= self._words)
        )
        return above if is_compound else above[:-1]
