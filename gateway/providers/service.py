"""What an adapter is: it translates to and from one service's wire format, and does no more."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from gateway.providers.faults import Fault, ProviderError
from gateway.providers.shapes import Answer, Depth, Extracted, Found, Query, Question
from gateway.settings.services import ProviderSettings

if TYPE_CHECKING:
    from gateway.providers.link import Link

_USUAL_FAULTS = {
    401: Fault.BAD_KEY,
    402: Fault.QUOTA,
    403: Fault.BAD_KEY,
    408: Fault.TIMEOUT,
    429: Fault.RATE_LIMITED,
    504: Fault.TIMEOUT,
    **dict.fromkeys((400, 413, 414, 422), Fault.REJECTED),
}


class Reply(NamedTuple):
    status: int
    headers: Mapping[str, str]
    json: Any
    """None if the body is not JSON."""


class Service:
    endpoint: ClassVar[str]
    key_variable: ClassVar[str | None] = None
    auth_header: ClassVar[str] = "Authorization"
    """In `Authorization` the key is a Bearer token. In any other header it stands alone."""
    key_parameter: ClassVar[str | None] = None
    """For a service that takes its key in the URL."""

    def __init__(self, settings: ProviderSettings) -> None:
        self.settings = settings

    @property
    def needs_key(self) -> bool:
        return True

    def base_url(self, role: str) -> str:
        """What a link's paths are added to. It has no final slash."""
        return self.settings.endpoint or self.endpoint

    def failure(self, reply: Reply) -> ProviderError | None:
        """What a reply's status means at most services. `Retry-After` is read elsewhere."""
        if 200 <= reply.status < 300:
            return None
        fault = _USUAL_FAULTS.get(reply.status, Fault.UNAVAILABLE)
        return ProviderError(fault, f"status {reply.status}")


class Searcher(Service, ABC):
    @abstractmethod
    async def search(self, link: Link, query: Query, page: int) -> Found:
        """Pages count from 0. A later one is asked for only if the last said `more`."""


class Extractor(Service, ABC):
    batch_size: ClassVar[int]

    @abstractmethod
    async def contents(
        self, link: Link, urls: Sequence[str], max_age_seconds: float
    ) -> list[Extracted]:
        """At most `batch_size` URLs. An age of 0 asks for a live fetch."""


class Answerer(Service, ABC):
    citations_may_be_read: ClassVar[bool] = True

    def can_answer(self, depth: Depth) -> bool:
        return True

    @abstractmethod
    async def answer(self, link: Link, question: Question) -> Answer: ...
