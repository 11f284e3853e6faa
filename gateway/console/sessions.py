"""A browser's session: the key and the time at which the session ends, sealed in a cookie.

Browsers send cookies to every port of a host, so a server that an agent runs here may see it. To
open it takes a token as well, which is in the page's storage, kept apart by port, and comes back as
a header that no other origin can send. It also takes the audit key, which every worker and replica
has: so whoever steals both halves can neither read the key nor put off the end. No process
remembers anything, and a session is worth no more than its key is at that moment.
"""

import hashlib
import secrets
import time

from aiohttp import web
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from gateway.api.calls import key_sent
from gateway.api.wire import CORE
from gateway.exa.errors import ApiError

_HEADER = "X-Console-Token"
_PATH = "/admin/"
_SECONDS = 12 * 3600
_MAX_KEY_BYTES = 2000
"""A cookie holds 4,096 characters."""
_NONCE = bytes(12)
"""Each token gives a cipher of its own, which seals one message."""


def key_of(request: web.Request) -> bytes:
    if (token := request.headers.get(_HEADER)) is None:
        return key_sent(request)
    try:
        sealed = bytes.fromhex(request.cookies[_cookie_name(request)])
        opened = _cipher(request, bytes.fromhex(token)).decrypt(_NONCE, sealed, None)
    except KeyError, ValueError, InvalidTag:
        return b""
    ends, _, key = opened.partition(b" ")
    return key if time.time() < int(ends) else b""


def begin(request: web.Request, response: web.Response) -> None:
    if len(key := key_sent(request)) > _MAX_KEY_BYTES:
        raise ApiError(400, "INVALID_REQUEST", f"Use a key of at most {_MAX_KEY_BYTES} characters.")
    token = secrets.token_bytes(32)
    session = b"%d %b" % (time.time() + _SECONDS, key)
    response.headers[_HEADER] = token.hex()
    response.set_cookie(
        _cookie_name(request),
        _cipher(request, token).encrypt(_NONCE, session, None).hex(),
        max_age=_SECONDS,
        path=_PATH,
        httponly=True,
        samesite="Strict",
        secure=request.secure or request.headers.get("Origin", "").startswith("https:"),
    )


def end(request: web.Request, response: web.Response) -> None:
    response.del_cookie(_cookie_name(request), path=_PATH)


def _cipher(request: web.Request, token: bytes) -> AESGCM:
    return AESGCM(request.app[CORE].trail.journal.sealer.mac(b"console session ", token))


def _cookie_name(request: web.Request) -> str:
    """Gateways on two ports of one host must not sign each other out."""
    host = request.headers.get("Host", "").encode(errors="replace")
    return f"egressgate-{hashlib.sha256(host).hexdigest()[:8]}"
