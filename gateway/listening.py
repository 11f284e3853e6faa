"""Listening sockets, and the certificate that they present."""

import contextlib
import resource
import socket
import ssl
from collections.abc import Iterator

from gateway.errors import SettingsError
from gateway.settings.model import ServerSettings
from gateway.settings.values import Listen
from policy import Address, Destination

_DESCRIPTORS_WANTED = 262_144


def raise_descriptor_limit() -> None:
    """The usual soft limit of 1,024 would hold only a few hundred tunnels."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = (
        _DESCRIPTORS_WANTED if hard == resource.RLIM_INFINITY else min(hard, _DESCRIPTORS_WANTED)
    )
    if 0 <= soft < wanted:
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def bind(listen: Listen, setting: str, *, listening: bool = True) -> socket.socket:
    """Unless it is `listening`, it refuses connections until `start_listening`."""
    address = listen.address
    with _blaming(setting, listen.endpoint), contextlib.ExitStack() as on_failure:
        family = socket.AF_INET if address.is_ipv4 else socket.AF_INET6
        sock = on_failure.enter_context(socket.socket(family))
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        if not address.is_ipv4:
            sock.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, address.text != "::")
        sock.bind((address.text, listen.port))
        if listening:
            start_listening(sock, setting)
        on_failure.pop_all()
    return sock


def start_listening(sock: socket.socket, setting: str) -> None:
    """Several sockets can be bound to one address, and only the first to listen gets it."""
    with _blaming(setting, bound_endpoint(sock)):
        sock.listen(socket.SOMAXCONN)


@contextlib.contextmanager
def _blaming(setting: str, endpoint: Destination) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SettingsError(f"{setting}: cannot listen on {endpoint}: {error.strerror}") from error


def bound_endpoint(sock: socket.socket) -> Destination:
    host, port = sock.getsockname()[:2]
    return Listen(Address.parse(host), port).endpoint


def new_tls_context(server: ServerSettings) -> ssl.SSLContext | None:
    if not server.tls_cert:
        return None
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.set_alpn_protocols(["http/1.1"])
    load_certificate(context, server)
    return context


def load_certificate(context: ssl.SSLContext, server: ServerSettings) -> None:
    try:
        context.load_cert_chain(server.tls_cert or "", server.tls_key, password=lambda: b"")
    except OSError as error:
        matching = "they must be a PEM certificate and its own key, with no passphrase"
        cause = matching if isinstance(error, ssl.SSLError) else error.strerror
        raise SettingsError(f"server.tls_cert and server.tls_key: {cause}") from error
