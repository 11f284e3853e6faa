"""The proxy's own replies. The one place where a reason becomes a status."""

from http import HTTPStatus

from policy import Reason
from policy.net.errors import EgressError, Unreachable
from policy.proxy.heads import RequestHead
from policy.reasons import LIMITS

ESTABLISHED = b"HTTP/1.1 200 Connection established\r\nX-Request-Id: %b\r\n\r\n"
TLS_ACCESS_DENIED = b"\x15\x03\x03\x00\x02\x02\x31"

_STATUSES = {
    Reason.BAD_REQUEST: HTTPStatus.BAD_REQUEST,
    Reason.HEAD_TOO_LARGE: HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE,
    Reason.REQUEST_TIMEOUT: HTTPStatus.REQUEST_TIMEOUT,
    Reason.NO_CREDENTIALS: HTTPStatus.PROXY_AUTHENTICATION_REQUIRED,
    Reason.BAD_CREDENTIALS: HTTPStatus.PROXY_AUTHENTICATION_REQUIRED,
    Reason.REVOKED: HTTPStatus.PROXY_AUTHENTICATION_REQUIRED,
    Reason.AUDIT_UNAVAILABLE: HTTPStatus.SERVICE_UNAVAILABLE,
    Reason.TIMEOUT: HTTPStatus.GATEWAY_TIMEOUT,
    **dict.fromkeys(LIMITS, HTTPStatus.TOO_MANY_REQUESTS),
}
_EXTRA_FIELDS = {
    HTTPStatus.PROXY_AUTHENTICATION_REQUIRED: 'Proxy-Authenticate: Basic realm="egressgate"\r\n',
    HTTPStatus.TOO_MANY_REQUESTS: "Retry-After: 1\r\n",
}


def error_reply(
    error: EgressError, request_id: str, request: RequestHead | None = None, following: bytes = b""
) -> tuple[bytes, bool]:
    """The reply to a request, and whether the connection can carry another after it."""
    # What follows a failed CONNECT or an unread body is no request.
    keep_alive = (
        request is not None
        and request.keep_alive
        and not request.has_body
        and not (following and request.method == b"CONNECT")
    )
    usual = HTTPStatus.BAD_GATEWAY if isinstance(error, Unreachable) else HTTPStatus.FORBIDDEN
    status = _STATUSES.get(error.reason, usual)
    body = f"{error}\nRequest id: {request_id}\n".encode()
    # Most clients show only the status line of a failed CONNECT, so the reason goes there too.
    head = (
        f"HTTP/1.1 {status.value} {status.phrase} (egressgate: {error.reason})\r\n"
        f"X-Egressgate-Reason: {error.reason}\r\n"
        f"X-Request-Id: {request_id}\r\n"
        f"{_EXTRA_FIELDS.get(status, '')}"
        "Content-Type: text/plain; charset=utf-8\r\n"
        "X-Content-Type-Options: nosniff\r\n"
        "Cache-Control: no-store\r\n"
        f"Content-Length: {len(body)}\r\n"
        f"Connection: {'keep-alive' if keep_alive else 'close'}\r\n\r\n"
    ).encode()
    return head if request and request.method == b"HEAD" else head + body, keep_alive
