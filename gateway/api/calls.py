"""Makes a route of a handler: who is calling, whether they may, and the call's record."""

import asyncio
import functools
from collections.abc import Awaitable, Callable

from aiohttp import web
from aiohttp.typedefs import Handler

from gateway.api.listener import KeptOpen
from gateway.api.wire import CORE, REQUEST_ID
from gateway.exa import recording
from gateway.exa.errors import ApiError
from policy import Reason
from policy.net.identity import Caller, Identity


class Call(recording.Call):
    def __init__(self, request: web.Request, identity: Identity, via: str) -> None:
        super().__init__(request.app[CORE], Caller(identity, request[REQUEST_ID], via))
        self.request = request


CallHandler = Callable[[Call], Awaitable[web.StreamResponse]]
KeyFinder = Callable[[web.Request], bytes]


def key_sent(request: web.Request) -> bytes:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    bearer = token if scheme.lower() == "bearer" else ""
    named = request.headers.get("x-api-key") or request.headers.get("x-searxng-key")
    key = request.match_info.get("key") or named or bearer
    return key.strip().encode(errors="surrogateescape")


def needs(
    scope: str,
    *,
    via: str = "api",
    quiet: bool = False,
    name: str | None = None,
    find_key: KeyFinder = key_sent,
) -> Callable[[CallHandler], Handler]:
    """`name` is what the route is recorded as, if its path may hold a key."""

    def decorate(handler: CallHandler) -> Handler:
        @functools.wraps(handler)
        async def route(request: web.Request) -> web.StreamResponse:
            call = Call(request, authenticate(request, via, find_key), via)
            path = name or f"/{request.path.strip('/')}"
            try:
                with (
                    recording.recorded(call, f"{request.method} {path}", scope, quiet=quiet),
                    KeptOpen(request),
                ):
                    return await handler(call)
            finally:
                await asyncio.sleep(0)  # the journal is written first, at the end of this turn

        return route

    return decorate


def authenticate(request: web.Request, via: str, find_key: KeyFinder = key_sent) -> Identity:
    core, key = request.app[CORE], find_key(request)
    if identity := core.directory.authenticate(key):
        return identity
    reason = Reason.BAD_CREDENTIALS if key else Reason.NO_CREDENTIALS
    core.recorder.turned_away(via, reason, request[REQUEST_ID], request.remote or "")
    problem = "The API key is wrong, expired or revoked." if key else "No API key was sent."
    message = f"{problem} Send one as x-api-key or as a Bearer token."
    raise ApiError(401, "INVALID_API_KEY", message, {"WWW-Authenticate": "Bearer"})
