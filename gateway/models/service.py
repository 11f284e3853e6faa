"""What a model's adapter does. It raises `ProviderError`."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, ClassVar, NamedTuple

from gateway.providers.link import Link
from gateway.providers.service import Service

OnText = Callable[[str], Awaitable[None]]


class Prompt(NamedTuple):
    system: str
    user: str
    max_tokens: int
    schema: dict[str, Any] | None = None
    """A JSON Schema for the reply. The caller also says it in words, and validates the reply."""


class Completion(NamedTuple):
    text: str
    cut: bool = False
    """The model stopped at `max_tokens`."""


class ModelService(Service):
    is_local: ClassVar[bool] = False
    """The model runs in this process, so no text leaves the machine."""

    def check_model(self, model: str) -> None:
        """Raise `SettingsError` at start-up for a model that is already known not to work."""


class Writer(ModelService, ABC):
    @abstractmethod
    async def write(
        self, link: Link, model: str, prompt: Prompt, on_text: OnText | None = None
    ) -> Completion:
        """With `on_text`, each piece is also passed on as it arrives."""


class Ranker(ModelService, ABC):
    @abstractmethod
    async def similarities(
        self, link: Link, model: str, query: str, passages: Sequence[str]
    ) -> list[float]:
        """The cosine of each passage's embedding with the query's."""


class Reranker(ModelService, ABC):
    @abstractmethod
    async def relevances(
        self, link: Link, model: str, query: str, passages: Sequence[str]
    ) -> list[float]:
        """A score from 0 to 1 for each passage, in their order."""
