"""What a model's adapter does. It raises `ProviderError`."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, NamedTuple

from gateway.providers.link import Link
from gateway.providers.service import Service

OnText = Callable[[str], Awaitable[None]]


class Prompt(NamedTuple):
    system: str
    user: str
    max_tokens: int
    schema: dict[str, Any] | None = None
    """A JSON Schema for the reply. The caller validates what comes back."""


class Completion(NamedTuple):
    text: str
    cut: bool = False
    """The model stopped at `max_tokens`."""


class Writer(Service, ABC):
    @abstractmethod
    async def write(
        self, link: Link, model: str, prompt: Prompt, on_text: OnText | None = None
    ) -> Completion:
        """With `on_text`, each piece is also passed on as it arrives."""


class Ranker(Service, ABC):
    @abstractmethod
    async def similarities(
        self, link: Link, model: str, query: str, passages: Sequence[str]
    ) -> list[float]:
        """The cosine of each passage's embedding with the query's."""


class Reranker(Service, ABC):
    @abstractmethod
    async def relevances(
        self, link: Link, model: str, query: str, passages: Sequence[str]
    ) -> list[float]:
        """A score from 0 to 1 for each passage, in their order."""
