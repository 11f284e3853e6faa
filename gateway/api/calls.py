"""An authenticated call: who makes it, and its one record in the journal."""

import functools
import time
from collections.abc import Awaitable, Callable

from aiohttp import web
from aiohttp.typedefs import Handler

from gateway.api.listener import keep_open
from gateway.api.wire import CORE, REQUEST_ID, ApiError, as_api_error
from gateway.core import Core
from policy import Reason, Verdict
from policy.net.identity import Caller, Identity

_CLIENT_LEFT = 499


class Call:
    def __init__(self, request: web.Request, caller: Caller) -> None:
        self.request, self.caller = request, caller
        self.core: Core = request.app[CORE]
        self.served = True
        """Whether anything came of it."""
        self.facts: dict[str, object] = {}
        self._started = time.monotonic()

    @property
    def milliseconds(self) -> float:
        return round((time.monotonic() - self._started) * 1000, 1)


CallHandler = Callable[[Call], Awaitable[web.StreamResponse]]


def needs(
    scope: str, *, via: str = "api", recorded: bool = True
) -> Callable[[CallHandler], Handler]:
    """Make a route of a handler. With `recorded` off, only its failures are recorded."""

    def decorate(handler: CallHandler) -> Handler:
        @functools.wraps(handler)
        async def route(request: web.Request) -> web.StreamResponse:
            call = Call(request, Caller(_authenticate(request, via), request[REQUEST_ID], via))
            status = _CLIENT_LEFT
            try:
                _authorise(call, scope, recorded)
                with keep_open(request):
                    response = await handler(call)
                status = response.status
            except Exception as error:
                failure = as_api_error(error, request)
                status = failure.status
                raise failure from None
            finally:
                if recorded or status != 200:
                    call.core.recorder.request(
                        call.caller,
                        f"{request.method} /{request.path.strip('/')}",
                        status,
                        served=call.served and status == 200,
                        duration_ms=round(call.milliseconds),
                        **call.facts,
                    )
            return response

        return route

    return decorate


def _authenticate(request: web.Request, via: str) -> Identity:
    core = request.app[CORE]
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    key = request.headers.get("x-api-key") or (token if scheme.lower() == "bearer" else "")
    if identity := core.directory.authenticate(key.strip().encode(errors="surrogateescape")):
        return identity
    reason = Reason.BAD_CREDENTIALS if key else Reason.NO_CREDENTIALS
    core.recorder.turned_away(via, reason, request[REQUEST_ID], request.remote or "")
    problem = "The API key is wrong, expired or revoked." if key else "No API key was sent."
    message = f"{problem} Send one as x-api-key or as a Bearer token."
    raise ApiError(401, "INVALID_API_KEY", message, {"WWW-Authenticate": "Bearer"})


def _authorise(call: Call, scope: str, recorded: bool) -> None:
    scopes = call.caller.identity.scopes
    if scope not in scopes and not (scope in ("metrics", "audit") and "admin" in scopes):
        call.facts |= {"verdict": Verdict.DENY, "reason": Reason.MISSING_SCOPE}
        raise ApiError(403, "FEATURE_DISABLED", f'This key lacks the "{scope}" scope.')
    if recorded and not call.core.recorder.has_room(call.caller):
        call.facts |= {"verdict": Verdict.DENY, "reason": Reason.AUDIT_QUOTA}
        raise ApiError(429, "RATE_LIMIT_EXCEEDED", f"Refused: {Reason.AUDIT_QUOTA.sentence}.")
