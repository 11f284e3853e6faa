"""Ties what a model wrote to the sources that it was given, and to no others."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

from gateway.ranking.words import query_terms, stem, words_in
from gateway.search.results import Result

_MARK_OR_TICKS = re.compile(r"`+|([a-zA-Z_]?)( ?)\[([1-9]\d?(?:, ?[1-9]\d?){0,9})\]")
_UNFINISHED = re.compile(r"(?:`+|[a-zA-Z_]? ?(?:\[[\d, ]{0,40})?)\Z")
_UNFINISHED_CHARACTERS = 50
_MAX_FIELDS = 200
_MAX_SOURCES_EACH = 3
_SEARCHED_CHARACTERS = 200_000


class Marks:
    """Passes on text, cut anywhere, without marks such as [9] that name no source."""

    def __init__(self, sources: int) -> None:
        self._sources, self._held, self._in_code = sources, "", False
        self.cited: dict[int, None] = {}

    def feed(self, piece: str, *, last: bool = False) -> str:
        text, self._held = self._held + piece, ""
        if not last and (
            unfinished := _UNFINISHED.search(text, max(len(text) - _UNFINISHED_CHARACTERS, 0))
        ):
            text, self._held = text[: unfinished.start()], unfinished[0]
        return _MARK_OR_TICKS.sub(self._kept, text)

    def _kept(self, found: re.Match[str]) -> str:
        letter, space, numbers = found.groups()
        self._in_code ^= numbers is None
        if numbers is None or self._in_code:
            return found[0]
        named = [*map(int, numbers.split(","))]
        real = [number for number in named if number <= self._sources]
        self.cited |= dict.fromkeys(real)
        if real == named or (letter and not space):  # the second may be an index, as in row[9]
            return found[0]
        return f"{letter}{space}[{', '.join(map(str, real))}]" if real else letter


class Ground(NamedTuple):
    field: str
    sources: list[Result]
    confidence: Literal["low", "medium", "high"]


def ground(value: Any, sources: Sequence[Result]) -> list[Ground]:
    """For each field, the sources that hold its words. The model's own word is not taken for it."""
    pages = [words_in(f"{each.hit.title} {each.text[:_SEARCHED_CHARACTERS]}") for each in sources]
    stems = [{*map(stem, {*words})} for words in pages]
    texts = [f" {' '.join(words)} " for words in pages]
    grounds = []
    for field, leaf in [*_leaves(value, "")][:_MAX_FIELDS]:
        terms, phrase = {*map(stem, query_terms(leaf))}, f" {' '.join(words_in(leaf))} "
        support = [
            (2.0 if phrase in text else len(terms & present) / len(terms)) if terms else 0.0
            for text, present in zip(texts, stems, strict=True)
        ]
        best = max(support, default=0)
        holding = [each for each, share in zip(sources, support, strict=True) if share == best > 0]
        confidence: Literal["low", "medium", "high"] = (
            "high" if best > 1 else "medium" if best >= 0.6 else "low"
        )
        grounds.append(Ground(field or "content", holding[:_MAX_SOURCES_EACH], confidence))
    return grounds


def _leaves(value: Any, path: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, each in value.items():
            yield from _leaves(each, f"{path}.{key}" if path else key)
    elif isinstance(value, list):
        for index, each in enumerate(value):
            yield from _leaves(each, f"{path}[{index}]")
    elif value is not None:
        yield path, "" if isinstance(value, bool) else str(value)
