"""What keeps other sites, and other servers on this host, from using an operator's browser."""

import ipaddress
import socket

from aiohttp import web
from aiohttp.typedefs import Handler

from gateway.api.wire import CORE
from gateway.exa.errors import ApiError

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'; trusted-types 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
}


@web.middleware
async def own_pages_only(request: web.Request, handler: Handler) -> web.StreamResponse:
    if request.path != "/metrics":  # Prometheus calls by whatever name it discovered
        _check_host(request)
    if request.path.startswith("/admin/") and _is_cross_origin(request):
        raise ApiError(403, "CROSS_ORIGIN", "Only the console's own pages may call this.")
    return await handler(request)


async def add_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
    if request.secure or _host_of(request) in ("localhost", "127.0.0.1", "::1"):
        # Anywhere else a browser ignores it, and complains.
        response.headers["Cross-Origin-Opener-Policy"] = "same-origin"


def _check_host(request: web.Request) -> None:
    """Against DNS rebinding, in which a stranger's name comes to point at this listener."""
    host, names = _host_of(request), request.app[CORE].settings.server.admin_names
    if host not in ("localhost", socket.gethostname().lower(), *names) and not _is_address(host):
        message = "The console does not answer to this host name. List it in server.admin_names."
        raise ApiError(421, "UNKNOWN_HOST", message)


def _host_of(request: web.Request) -> str:
    authority = request.headers.get("Host", "").lower()
    if authority.startswith("["):
        return authority[1:].partition("]")[0]
    return authority.partition(":")[0].removesuffix(".")


def _is_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True


def _is_cross_origin(request: web.Request) -> bool:
    """Another port of this host is the same site, and may be an agent's. Scripts send neither."""
    if site := request.headers.get("Sec-Fetch-Site"):
        return site not in ("same-origin", "none")
    origin = request.headers.get("Origin")
    return origin is not None and origin.partition("://")[2] != request.headers.get("Host")
