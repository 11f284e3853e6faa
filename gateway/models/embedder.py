"""Ranks passages by their embeddings, wherever those are made."""

import math
import operator
from abc import abstractmethod
from collections.abc import Iterator, Sequence

from gateway.models.service import Ranker
from gateway.providers.faults import reading_a_reply
from gateway.providers.link import Link

Vector = Sequence[float]

_MAX_CHARACTERS = 1500  # in English, within the 512 tokens that small embedders take


class Embedder(Ranker):
    @abstractmethod
    async def embed(self, link: Link, model: str, query: str, passages: list[str]) -> list[Vector]:
        """The query's vector, then each passage's. No text is blank or long."""

    async def similarities(
        self, link: Link, model: str, query: str, passages: Sequence[str]
    ) -> list[float]:
        query, texts = _opening(query), [_opening(passage) for passage in passages]
        distinct = [text for text in dict.fromkeys(texts) if text]
        scores: dict[str, float] = {}
        if query and distinct:
            vectors = await self.embed(link, model, query, distinct)
            with reading_a_reply():
                cosines = [_cosine(vectors[0], vector) for vector in vectors[1:]]
                scores = dict(zip(distinct, cosines, strict=True))
        return [scores.get(text, 0.0) for text in texts]


def batches(texts: Sequence[str], size: int) -> Iterator[Sequence[str]]:
    return (texts[start : start + size] for start in range(0, len(texts), size))


def _opening(text: str) -> str:
    return text.strip()[:_MAX_CHARACTERS]


def _cosine(one: Vector, other: Vector) -> float:
    lengths = math.hypot(*one) * math.hypot(*other)
    if not (0 < len(one) == len(other) and math.isfinite(lengths)):
        raise ValueError("the vectors cannot be compared")
    product: float = sum(map(operator.mul, one, other, strict=True))
    return product / lengths if lengths else 0.0
