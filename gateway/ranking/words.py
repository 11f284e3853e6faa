"""Words, in any script. One that is written without spaces is read as overlapping pairs."""

import math
import re
from collections import Counter

_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
# Python's \w leaves out the vowel signs of Indic scripts, and combining accents.
_MARKS = "\u0300-\u036f\u0900-\u0963\u0966-\u0dff"
LETTER = rf"[^\W_{_UNSPACED}]"
_RUN = re.compile(rf"([{_UNSPACED}]+)|((?:{LETTER}|[{_MARKS}])+)")
_IS_UNSPACED = re.compile(f"[{_UNSPACED}]")
_LINK_TARGET = re.compile(r"(?<=\])\([^()\s]*+\)|https?://\S+")
_ENDING = re.compile(r"(?<=\w{3})(?:ations?|ings?|ies|ied|ed|es|ly|(?<!s)s|e|y)$")
_MAX_TERMS = 64
_KEY_TERM_CHARACTERS = 20_000
_TITLE_WEIGHT = 3

STOP_WORDS = frozenset(
    """a about after all also an and any are as at be because been before being between both but by
    can could did do does each for from had has have he her here his how i if in into is it its
    just like many may me more most much my new no not now of on one only or other our out over she
    should so some such than that the their them then there these they this those through to under
    up use used using very was we were what when where which while who why will with would you your
    al au aux ce como con dans das de del dem den der des die du ein eine el en es est et für il im
    ist la las le les los mit nicht para pas por pour que qui se sich sie sur un una und une von zu
    aber als auch auf aus bei durch einem einen einer haben hat kann nach noch nur oder sind über
    vom werden wie wird wir zum zur alla anche che dei della delle gli nel non per più sono una
    avec cette mais nous plus sont vous como esta este más pero sus mais não pela pelo uma een het
    niet van voor zijn был для или как при так что это
    """.split()  # noqa: SIM905 - as a list it would take 150 lines
)


def words_in(text: str) -> list[str]:
    """In lower case and in order."""
    words: list[str] = []
    for unspaced, word in _RUN.findall(text.casefold()):
        if len(unspaced) > 1:
            words += (unspaced[start : start + 2] for start in range(len(unspaced) - 1))
        else:
            words.append(word or unspaced)
    return words


def is_unspaced(word: str) -> bool:
    return bool(_IS_UNSPACED.match(word))


def query_terms(query: str) -> list[str]:
    """Its distinct words, without the commonest unless there are no others."""
    words = list(dict.fromkeys(words_in(query)))
    return ([word for word in words if word not in STOP_WORDS] or words)[:_MAX_TERMS]


def stem(word: str) -> str:
    """Crude, and good for matching a word's start."""
    return _ENDING.sub("", word)


def without_links(markdown: str) -> str:
    return _LINK_TARGET.sub(" ", markdown)


def key_terms(title: str, text: str, count: int) -> list[str]:
    """What a page is about. A word's length stands in for its rarity."""
    runs = [unspaced for unspaced, _ in _RUN.findall(title) if len(unspaced) > 1]
    if len("".join(runs)) > len(title) / 3:  # pairs of characters make a poor query
        return runs[:count]
    seen = Counter(words_in(without_links(text[:_KEY_TERM_CHARACTERS])))
    seen.update(words_in(title) * _TITLE_WEIGHT)
    weights = {
        word: times * math.log(2 + min(len(word), 10))
        for word, times in seen.items()
        if word not in STOP_WORDS and not word.isdigit() and (len(word) > 2 or is_unspaced(word))
    }
    by_stem: dict[str, str] = {}
    for word in sorted(weights, key=weights.__getitem__, reverse=True)[: 4 * count]:
        by_stem.setdefault(stem(word), word)
    return list(by_stem.values())[:count]
