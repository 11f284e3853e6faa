"""What the guard asks of a resolver."""

from typing import TYPE_CHECKING, Protocol

from policy import Address

if TYPE_CHECKING:
    import asyncio

Answers = tuple[Address, ...]


class LookupFailed(Exception):
    pass


class Resolver(Protocol):
    def cached(self, name: str) -> Answers | None:
        """The answers, if they are at hand without waiting."""

    def lookup(self, name: str) -> asyncio.Future[Answers]:
        """Every A and AAAA answer, or `LookupFailed`. The future is shared: do not cancel it."""

    async def close(self) -> None: ...
