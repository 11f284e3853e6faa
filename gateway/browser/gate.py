"""This process's proxy listener for Chrome, and the one-time tickets that open it."""

import contextlib
import secrets
import socket
from collections.abc import Iterator

from msgspec.structs import replace

from gateway.accounts.roster import digest_of
from gateway.listening import bind, bound_endpoint
from gateway.settings.model import BrowserSettings
from policy.net.errand import Errand
from policy.net.guard import Guard
from policy.net.identity import Caller
from policy.net.own import OwnEndpoints
from policy.proxy import Proxy

VIA = "browser"


def new_ticket() -> str:
    """It opens nothing until it is lent to a caller."""
    return secrets.token_hex(24)


class Gate:
    def __init__(
        self,
        settings: BrowserSettings,
        guard: Guard,
        own: OwnEndpoints,
        listener: socket.socket | None,
    ) -> None:
        listener = listener or bind(settings.proxy_listen, "browser.proxy_listen")
        endpoint = bound_endpoint(listener)
        own.add(endpoint)
        self.url = settings.proxy_url or f"http://{endpoint}"
        self._callers: dict[bytes, Caller] = {}
        self._proxy = Proxy(guard, self._authenticate, via=VIA, expects_challenges=True)
        self._proxy.listen(listener)

    @contextlib.contextmanager
    def lend(self, ticket: str, caller: Caller, errand: Errand) -> Iterator[None]:
        digest = digest_of(ticket.encode())
        self._callers[digest] = replace(caller, via=VIA, errand=errand)
        try:
            yield
        finally:
            del self._callers[digest]
            errand.end()

    async def aclose(self) -> None:
        await self._proxy.close()

    def _authenticate(self, name: bytes | None, ticket: bytes) -> Caller | None:
        return self._callers.get(digest_of(ticket))
