"""How a provider can let us down, in our own words.

A provider's own error text is never passed on: it may hold the key, the query, or instructions
aimed at an agent.
"""

import contextlib
from collections.abc import Iterator
from enum import StrEnum


class Fault(StrEnum):
    BAD_KEY = "key refused"
    QUOTA = "out of credit"
    RATE_LIMITED = "rate limited"
    TIMEOUT = "timed out"
    UNAVAILABLE = "unavailable"
    MALFORMED = "malformed reply"
    REJECTED = "request rejected"
    """This one request is at fault, so it says nothing of the provider's health."""


class ProviderError(Exception):
    def __init__(
        self, fault: Fault, detail: str | None = None, *, retry_after: float | None = None
    ) -> None:
        super().__init__(f"{fault} ({detail})" if detail else str(fault))
        self.fault, self.retry_after = fault, retry_after


@contextlib.contextmanager
def reading_a_reply() -> Iterator[None]:
    """Adapters read a reply as if it had the promised shape. Here is where it may not."""
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
        raise ProviderError(Fault.MALFORMED) from error
