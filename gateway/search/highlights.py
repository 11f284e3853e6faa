"""The passages of a page that bear on a query: shortlisted by BM25, then ranked by any model."""

import asyncio
import functools
import html
import re
from typing import NamedTuple

from gateway.pages.job import Page
from gateway.ranking.passages import Passage, ranked, within
from gateway.ranking.words import key_terms
from gateway.search.inquiry import Inquiry
from gateway.search.models import relevance

_SHORTLIST = 16
_MODELS_SAY = 0.8
_LONG_CHARACTERS = 50_000
_KEY_TERMS = 8
_TAG = re.compile(r"<(/?(?:p|h\d|li|tr|pre|blockquote)\b)?[^<>]*>")


class HighlightWish(NamedTuple):
    query: str | None
    max_characters: int
    path: str = ""


async def highlights_of(
    inquiry: Inquiry, page: Page, wish: HighlightWish, *, is_html: bool = False
) -> list[Passage]:
    """The best first. With no query, those that bear on the page's own subject."""
    title, text = page.document.title, page.document.text
    if is_html:
        text = html.unescape(_TAG.sub(lambda tag: "\n" if tag[1] else "", text))
    query = wish.query or " ".join(key_terms(title, text, _KEY_TERMS))
    rank = functools.partial(ranked, text, query, wish.max_characters)
    passages = await asyncio.to_thread(rank) if len(text) > _LONG_CHARACTERS else rank()
    shortlist, rest = passages[:_SHORTLIST], passages[_SHORTLIST:]
    texts = [passage.text for passage in shortlist] if len(shortlist) > 1 else []
    if scores := await relevance(inquiry, query, texts, private=page.private, path=wish.path):
        blended = (
            each._replace(score=_MODELS_SAY * max(score, 0) + (1 - _MODELS_SAY) * each.score)
            for each, score in zip(shortlist, scores, strict=True)
        )
        shortlist = sorted(blended, key=lambda passage: -passage.score)
        rest = [
            each._replace(score=min((1 - _MODELS_SAY) * each.score, shortlist[-1].score))
            for each in rest
        ]
    passages = shortlist + rest
    return within([each for each in passages if each.score > 0] or passages, wish.max_characters)
