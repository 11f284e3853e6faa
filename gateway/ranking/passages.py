"""Cuts a text into passages, each a piece of it word for word, and scores them by BM25."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gateway.ranking.words import LETTER, is_unspaced, query_terms, stem, without_links

_MAX_CHARACTERS = 450
_MIN_CHARACTERS = 80
_PARAGRAPH_END = re.compile(r"\n[ \t]*\n")
_SENTENCE_END = re.compile(r".*(?:[.!?][\"')\]]*\s|[\n\u3002\uff01\uff1f])", re.DOTALL)
_WORD_END = re.compile(r".*\s", re.DOTALL)
_SATURATION, _LENGTH_EFFECT = 1.2, 0.6


class Passage(NamedTuple):
    score: float
    """From 0 to 1."""
    place: int
    text: str


def passages_in(text: str, longest: int) -> Iterator[str]:
    """Paragraphs. A long one is cut between sentences, and a short one joins the next."""
    start = 0
    while start < len(text):
        window, end = start + longest, len(text)
        least = start + min(_MIN_CHARACTERS, longest // 4)
        if cut := _PARAGRAPH_END.search(text, least, window):
            end = cut.end()
        elif window < end:
            cut = _SENTENCE_END.match(text, least, window) or _WORD_END.match(text, least, window)
            end = cut.end() if cut else window
        if passage := text[start:end].strip():
            yield passage
        start = end


def ranked(text: str, query: str, room: int) -> list[Passage]:
    """The best first. Those that hold no word of the query keep their order."""
    passages = list(passages_in(text, max(min(room, _MAX_CHARACTERS), _MIN_CHARACTERS)))
    scores = _bm25(passages, query_terms(query))
    best = max(scores, default=0) or 1
    scored = (Passage(score / best, place, passages[place]) for place, score in enumerate(scores))
    return sorted(scored, key=lambda passage: -passage.score)


def within(passages: Sequence[Passage], max_characters: int, gap: int = 0) -> list[Passage]:
    """The first that fit, with a gap between each two. If not even one does, its start."""
    kept: list[Passage] = []
    for passage in passages:
        if len(passage.text) > max_characters:
            return kept or [passage._replace(text=passage.text[:max_characters])]
        kept.append(passage)
        max_characters -= len(passage.text) + gap
    return kept


def excerpt(text: str, query: str, max_characters: int) -> str:
    """As much of the text as fits: what bears most on the query, in its own order."""
    if len(text) <= max_characters:
        return text
    chosen = sorted(
        within(ranked(text, query, max_characters), max_characters, 2), key=lambda each: each.place
    )
    return "\n\n".join(passage.text for passage in chosen)


def _bm25(passages: list[str], terms: list[str]) -> list[float]:
    if not (terms and passages):
        return [0.0] * len(passages)
    finder = _finder(terms)
    found = [Counter(finder.findall(without_links(each).casefold())) for each in passages]
    holding = Counter(term for counts in found for term in counts)
    rarity = {t: math.log(1 + (len(passages) - n + 0.5) / (n + 0.5)) for t, n in holding.items()}
    usual_length = sum(map(len, passages)) / len(passages)
    scores = []
    for passage, counts in zip(passages, found, strict=True):
        damping = _SATURATION * (1 - _LENGTH_EFFECT + _LENGTH_EFFECT * len(passage) / usual_length)
        scores.append(sum(rarity[term] * n / (n + damping) for term, n in counts.items()))
    return scores


def _finder(terms: list[str]) -> re.Pattern[str]:
    """Only the query's words are looked for, which is far quicker than reading every word."""
    pairs = [re.escape(term) for term in terms if is_unspaced(term)]
    stems = sorted({stem(term) for term in terms if not is_unspaced(term)}, key=len, reverse=True)
    starts = [re.escape(each) + f"(?!{LETTER}{{{7 if len(each) > 2 else 1}}})" for each in stems]
    spaced = [f"(?<!{LETTER})(?:{'|'.join(starts)})"] if starts else []
    return re.compile("|".join(spaced + pairs))
