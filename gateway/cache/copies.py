"""A stored copy of a page, and the names that it goes by."""

import functools
import hashlib
import time
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from policy import Address, Destination, Policy, Scope, classify
from policy.net.passage import Trace

SHARED = "*"
"""The owner of a copy that every organisation may have. No organisation can have this name."""


@functools.lru_cache(maxsize=4096)
def key_of(org: str, url: str) -> str:
    return hashlib.sha256(f"{org} {url}".encode()).hexdigest()


def digest_of_body(body: bytes, final_url: str, content_type: str) -> str:
    """Covers all that extraction is given."""
    return hashlib.sha256(f"{final_url} {content_type}\n".encode() + body).hexdigest()


class Copy(NamedTuple):
    org: str
    url: str
    """Normalised, and the document's id. Only a rendered page keeps its fragment."""
    final_url: str
    hops: tuple[Trace, ...]
    status: int
    content_type: str
    fetched: float
    digest: str
    fresh_seconds: float | None = None
    """How long the origin lets it be used, if it says."""
    validators: Mapping[str, str] = {}
    """The headers that ask the origin whether it has changed."""
    sources: tuple[Trace, ...] = ()
    """Where else its content came from: a browser's connections, or an earlier address."""
    rendered: bool = False
    only_for_policy: str | None = None
    """The policy that kept a part of a rendered page from loading."""

    @property
    def key(self) -> str:
        return key_of(self.org, self.url)

    @property
    def age(self) -> float:
        return time.time() - self.fetched

    @property
    def traces(self) -> tuple[Trace, ...]:
        return self.hops + self.sources

    def suits(self, url: str, policy: Policy) -> bool:
        """`url` has the fragment that was asked for. An app may route by it."""
        same_view = self.url == url or not self.rendered
        return same_view and self.only_for_policy in (None, policy.label)


def is_public(traces: tuple[Trace, ...]) -> bool:
    """A name that something else resolved may have led anywhere."""
    return all(
        trace.addresses and all(classify(each) is Scope.PUBLIC for each in trace.addresses)
        for trace in traces
    )


def write_traces(traces: Sequence[Trace]) -> list[dict[str, Any]]:
    return [
        {"to": str(destination), "addresses": [*map(str, addresses)], "url": url}
        for destination, addresses, url in traces
    ]


def read_traces(rows: Sequence[dict[str, Any]]) -> tuple[Trace, ...]:
    return tuple(
        Trace(Destination.parse(row["to"]), tuple(map(Address.parse, row["addresses"])), row["url"])
        for row in rows
    )
