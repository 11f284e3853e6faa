"""Awaiting a non-blocking socket, for the rare steps that are clearer as coroutines."""

import asyncio
import socket
import ssl
from collections.abc import Sequence
from pathlib import Path

from policy import Address
from policy.net.eyeballs import Connect, Race
from policy.net.reactor import READ, WRITE, Reactor, wrapped


async def ready(reactor: Reactor, sock: socket.socket, events: int) -> None:
    event = asyncio.Event()
    reactor.watch(sock.fileno(), events, lambda _: event.set())
    try:
        await event.wait()
    finally:
        reactor.watch(sock.fileno(), 0, lambda _: None)


async def race(
    reactor: Reactor, connect: Connect, addresses: Sequence[Address], port: int
) -> socket.socket:
    winners: list[socket.socket] = []
    problems: list[str] = []
    decided = asyncio.Event()

    def won(sock: socket.socket) -> None:
        winners.append(sock)
        decided.set()

    def lost(problem: str) -> None:
        problems.append(problem)
        decided.set()

    attempts = Race(reactor, connect, addresses, port, won, lost)
    attempts.start()
    try:
        await decided.wait()
    except asyncio.CancelledError:
        attempts.cancel()
        for sock in winners:
            sock.close()
        raise
    if problems:
        raise ConnectionError(problems[0])
    return wrapped(winners[0])


def client_tls_context(ca_file: Path | None = None) -> ssl.SSLContext:
    """Trusts the usual roots and, besides them, a private CA."""
    context = ssl.create_default_context()
    if ca_file:
        context.load_verify_locations(ca_file)
    # Python's extra rules refuse many private CAs that curl and browsers take.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    # Many servers close with no close_notify. Browsers take that as the end, and so do we.
    context.options |= getattr(ssl, "OP_IGNORE_UNEXPECTED_EOF", 0)
    context.set_alpn_protocols(["http/1.1"])
    return context


async def start_tls(
    reactor: Reactor, sock: socket.socket, context: ssl.SSLContext, host: str
) -> ssl.SSLSocket:
    """Shake hands and verify the host's certificate. The socket is closed on failure."""
    secured = context.wrap_socket(sock, server_hostname=host, do_handshake_on_connect=False)
    try:
        while True:
            try:
                secured.do_handshake()
            except ssl.SSLWantReadError:
                await ready(reactor, secured, READ)
            except ssl.SSLWantWriteError:
                await ready(reactor, secured, WRITE)
            else:
                return secured
    except BaseException:
        secured.close()
        raise


def describe_tls_error(error: OSError) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"{error.verify_message.rstrip('.')}; a private CA goes in network.ca_file"
    return getattr(error, "reason", None) or error.strerror or "the connection was closed"
