"""The one reading of a URL or `host:port`: WHATWG's, reduced to one spelling of each host.

Rules, URLs, CONNECT targets, TLS names and Host headers all pass through here.
"""

import re
from functools import lru_cache
from typing import NamedTuple

import ada_url

from policy.addresses import Address
from policy.decision import Decision
from policy.reasons import Reason

DEFAULT_PORTS = {"http": 80, "https": 443}
MAX_URL_LENGTH = 65_536
_MAX_AUTHORITY_LENGTH = 1024

_DNS_NAME = re.compile(r"(?:[a-z0-9_-]{1,63}\.)*[a-z0-9_-]{1,63}")
# WHATWG would drop these or take them for the end of the host.
_OUTSIDE_AUTHORITY = re.compile(r"[\x00-\x20\x7f/\\?#@]")
_HAS_SCHEME = re.compile(r"\s*[a-zA-Z][a-zA-Z0-9+.-]*:")


class InvalidDestination(ValueError):
    """Text that names no destination. The message never repeats it: it may hold a secret."""

    def __init__(self, problem: str, reason: Reason = Reason.INVALID_URL) -> None:
        super().__init__(problem)
        self.decision = Decision.refusal(reason, remedy=problem)


class Destination(NamedTuple):
    host: str
    """A lower-case ASCII name with no final dot, or an address with no brackets."""
    port: int
    address: Address | None = None
    """Set when the host is an address."""

    @staticmethod
    def parse(authority: str, default_port: int | None = None) -> Destination:
        """Read `host:port`, or a bare host when there is a default port."""
        if len(authority) > _MAX_AUTHORITY_LENGTH:
            raise InvalidDestination("the host is too long")
        return _parse_authority(authority, default_port)

    @property
    def url_host(self) -> str:
        return f"[{self.host}]" if ":" in self.host else self.host

    def authority(self, scheme: str) -> str:
        """As it stands in a URL or a Host header."""
        return self.url_host if self.port == DEFAULT_PORTS[scheme] else str(self)

    def __str__(self) -> str:
        return f"{self.url_host}:{self.port}"


class Url(NamedTuple):
    scheme: str
    destination: Destination
    target: str
    """The path and query."""
    userinfo: str = ""

    @staticmethod
    def parse(text: str, base: Url | None = None) -> Url:
        if len(text) > MAX_URL_LENGTH:
            raise InvalidDestination(f"the URL is longer than {MAX_URL_LENGTH} characters")
        try:
            href = ada_url.join_url(str(base), text) if base else ada_url.normalize_url(text)
        except ValueError:
            if base or _HAS_SCHEME.match(text):
                raise InvalidDestination("the URL's host or port is not valid") from None
            raise InvalidDestination("start the URL with http:// or https://") from None
        # The serialised form is unambiguous: scheme://[userinfo@]host[:port]/path[?query][#...]
        scheme, _, rest = href.partition(":")
        if scheme not in DEFAULT_PORTS:
            raise InvalidDestination("use an http or https URL", Reason.UNSUPPORTED_SCHEME)
        path_start = rest.index("/", 2)
        userinfo, _, authority = rest[2:path_start].rpartition("@")
        destination = _from_serialised(authority, DEFAULT_PORTS[scheme])
        return Url(scheme, destination, rest[path_start:].partition("#")[0], userinfo)

    @property
    def origin(self) -> tuple[str, Destination]:
        return self.scheme, self.destination

    def __str__(self) -> str:
        """The canonical form, with no user info or fragment."""
        return f"{self.scheme}://{self.destination.authority(self.scheme)}{self.target}"

    def __repr__(self) -> str:
        return f"Url({str(self)!r})"


def port_in(digits: str) -> int | None:
    """A number from 0 to 65535, after any number of zeros."""
    port = int(digits.lstrip("0")[:6] or 0) if digits.isascii() and digits.isdigit() else None
    return port if port is not None and port < 65536 else None


@lru_cache(maxsize=4096)
def _parse_authority(authority: str, default_port: int | None) -> Destination:
    if not authority or _OUTSIDE_AUTHORITY.search(authority):
        raise InvalidDestination("the host is missing or holds a character that hosts cannot")
    if authority.rpartition("]")[2].partition(":")[2]:
        default_port = DEFAULT_PORTS["http"]  # what the parser drops below
    if default_port is None:
        raise InvalidDestination("write the destination as host:port")
    try:
        href = ada_url.normalize_url(f"http://{authority}/")
    except ValueError:
        raise InvalidDestination("the host or port is not valid") from None
    return _from_serialised(href[len("http://") : -1], default_port)


def _from_serialised(authority: str, port: int) -> Destination:
    host = authority
    if ":" in authority and authority[-1] != "]":
        host, _, digits = authority.rpartition(":")
        port = int(digits)
        if not port:
            raise InvalidDestination("port 0 cannot be reached")
    # WHATWG has already turned any host that ends in a number into dotted decimal.
    if host[0] == "[" or (host[-1] <= "9" and host.rpartition(".")[2].isdigit()):
        address = Address.parse(host.strip("[]"))
        return Destination(address.text, port, address)
    host = host.removesuffix(".")
    if len(host) > 253 or not _DNS_NAME.fullmatch(host):
        raise InvalidDestination("the host is not a name that DNS can hold")
    return Destination(host, port)
