"""The guarded HTTP client, for any asyncio program. It needs no gateway."""

import contextlib
import inspect
import json as jsonlib
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from aiohttp.helpers import parse_mimetype
from multidict import CIMultiDict, CIMultiDictProxy

from policy import Policy
from policy.net.client import Bounds, GuardedClient
from policy.net.errors import EgressError, Refused, Unreachable
from policy.net.standalone import OnDecision, Ruling, new_caller, open_guard

__all__ = [
    "Bounds",
    "Client",
    "EgressError",
    "Policy",
    "Refused",
    "Reply",
    "Ruling",
    "Unreachable",
    "open_client",
]

_ANYTHING_PUBLIC = Policy(allow=["*"])
_USUAL_BOUNDS = Bounds()


@dataclass(frozen=True, slots=True)
class Reply:
    url: str
    """Where the redirects ended."""
    status: int
    headers: CIMultiDictProxy[str] = field(repr=False)
    body: bytes = field(repr=False)

    def text(self) -> str:
        """In the charset that `Content-Type` names, or else UTF-8. Bad bytes become U+FFFD."""
        parameters = parse_mimetype(self.headers.get("Content-Type", "")).parameters
        try:
            return self.body.decode(parameters.get("charset", "utf-8"), "replace")
        except LookupError, ValueError:
            return self.body.decode("utf-8", "replace")

    def json(self) -> Any:
        return jsonlib.loads(self.body)


class Client:
    """Made by `open_client`. Raises `Refused` or `Unreachable`; any HTTP status is a reply."""

    def __init__(self, guarded: GuardedClient, policy: Policy, bounds: Bounds) -> None:
        self._guarded, self._policy, self._bounds = guarded, policy, bounds
        self._closed = False

    async def get(
        self, url: str, *, headers: Mapping[str, str] | None = None, bounds: Bounds | None = None
    ) -> Reply:
        """Follows redirects, and judges each."""
        return await self._fetch(url, headers, None, bounds)

    async def post(
        self,
        url: str,
        *,
        body: bytes | None = None,
        json: object = None,
        headers: Mapping[str, str] | None = None,
        bounds: Bounds | None = None,
    ) -> Reply:
        """Follows no redirect: the body goes only where it was sent."""
        if json is not None:
            if body is not None:
                raise TypeError("give body or json, not both")
            body = jsonlib.dumps(json, allow_nan=False).encode()
            headers = CIMultiDict(headers or {})
            headers.setdefault("Content-Type", "application/json")
        return await self._fetch(url, headers, body or b"", bounds)

    async def aclose(self) -> None:
        self._closed = True
        await self._guarded.aclose()

    async def _fetch(
        self, url: str, headers: Mapping[str, str] | None, body: bytes | None, bounds: Bounds | None
    ) -> Reply:
        if self._closed:
            raise RuntimeError("the client is closed; use it inside its `async with` block")
        if not all(f"{name}{value}".isprintable() for name, value in (headers or {}).items()):
            raise ValueError("a header holds a line break or another control code")
        caller = new_caller(self._policy, "library")
        response = await self._guarded.fetch(
            url, caller, headers=headers, body=body, bounds=bounds or self._bounds
        )
        return Reply(str(response.url), response.status, response.headers, response.body)


@contextlib.asynccontextmanager
async def open_client(
    policy: Policy = _ANYTHING_PUBLIC,
    *,
    bounds: Bounds = _USUAL_BOUNDS,
    dns_servers: Sequence[str] = (),
    ca_file: Path | str | None = None,
    on_decision: OnDecision | None = None,
) -> AsyncIterator[Client]:
    """A client that reaches only what the policy allows: by default, public hosts on 80 and 443.

    `on_decision` is called for each hop, before it is dialled. If it raises, the hop is refused.
    """
    if isinstance(dns_servers, str):
        raise TypeError("dns_servers is a list, even when there is one")
    if inspect.iscoroutinefunction(on_decision):
        raise TypeError("on_decision is a plain function: nothing would await it")
    async with (
        open_guard(dns_servers, on_decision, Path(ca_file) if ca_file else None) as guard,
        contextlib.aclosing(Client(GuardedClient(guard), policy, bounds)) as client,
    ):
        yield client
