"""A browser's session: the key, split in two halves that each say nothing of it.

One half is a cookie that scripts cannot read. Browsers send cookies to every port of a host, so a
server that an agent runs here may see it. The other half is in the page's storage, which is kept
apart by port, and comes back as a header that no other origin can send. No process remembers
anything, and a session is worth no more than its key is at that moment.
"""

import hashlib
import secrets

from aiohttp import web

from gateway.api.calls import key_sent
from gateway.exa.errors import ApiError

_HEADER = "X-Console-Token"
_PATH = "/admin/"
_SECONDS = 12 * 3600
_MAX_KEY_BYTES = 2000
"""A cookie holds 4,096 characters."""


def key_of(request: web.Request) -> bytes:
    if (token := request.headers.get(_HEADER)) is None:
        return key_sent(request)
    try:
        return _mixed(bytes.fromhex(token), bytes.fromhex(request.cookies[_cookie_name(request)]))
    except (KeyError, ValueError):
        return b""


def begin(request: web.Request, response: web.Response) -> None:
    if len(key := key_sent(request)) > _MAX_KEY_BYTES:
        raise ApiError(400, "INVALID_REQUEST", f"Use a key of at most {_MAX_KEY_BYTES} characters.")
    token = secrets.token_bytes(len(key))
    response.headers[_HEADER] = token.hex()
    response.set_cookie(
        _cookie_name(request),
        _mixed(token, key).hex(),
        max_age=_SECONDS,
        path=_PATH,
        httponly=True,
        samesite="Strict",
        secure=request.secure or request.headers.get("Origin", "").startswith("https:"),
    )


def end(request: web.Request, response: web.Response) -> None:
    response.del_cookie(_cookie_name(request), path=_PATH)


def _mixed(one: bytes, other: bytes) -> bytes:
    return bytes(a ^ b for a, b in zip(one, other, strict=True))


def _cookie_name(request: web.Request) -> str:
    """Gateways on two ports of one host must not sign each other out."""
    host = request.headers.get("Host", "").encode(errors="replace")
    return f"egressgate-{hashlib.sha256(host).hexdigest()[:8]}"
