"""Reads a query: words, "quoted phrases", `site:` and `-site:`. Nothing else is syntax."""

import re
from typing import NamedTuple

from gateway.ranking.words import query_terms
from gateway.stored.fulltext import indexed_words
from policy import InvalidDestination, Url

_MAX_CHARACTERS = 2000
_MAX_WORDS = 32
_MAX_PHRASES = 8
_MAX_SITES = 32
_QUOTED = re.compile('["\u201c]([^"\u201c\u201d]*)["\u201d]')
_SITE = re.compile(r"(?<![^\s(])(-?)site:(?:https?://)?(?:\*?\.)?([^\s()]+)", re.IGNORECASE)


class Terms(NamedTuple):
    text: str
    """The query without its sites."""
    scored: list[str]
    """Words and phrases. A page must hold one."""
    required: list[str]
    sites: list[Url]
    excluded_sites: list[Url]

    @staticmethod
    def parse(query: str) -> Terms:
        sites: dict[str, list[Url]] = {"": [], "-": []}

        def take_site(found: re.Match[str]) -> str:
            try:
                sites[found[1]].append(Url.parse(f"http://{found[2]}"))
            except InvalidDestination:
                return found[0]
            return " "

        text = _SITE.sub(take_site, query[:_MAX_CHARACTERS])
        quoted = _phrases(_QUOTED.findall(text))[:_MAX_PHRASES]
        # A page with `os.path.join` as it is written beats one that has the words apart.
        joined = [each for each in _phrases(text.split()) if " " in each][:_MAX_PHRASES]
        words = _phrases(query_terms(text)[:_MAX_WORDS])
        scored = list(dict.fromkeys([*words, *quoted, *joined]))
        return Terms(text, scored, quoted, sites[""][:_MAX_SITES], sites["-"][:_MAX_SITES])


def _phrases(texts: list[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, map(indexed_words, texts))))
