"""Congestion control guards a network. On loopback there is none, and BBR's timers only cost."""

import contextlib
import socket


def stop_pacing_on_loopback(sock: socket.socket) -> None:
    """A listener passes this on to the connections that it accepts."""
    with contextlib.suppress(OSError, AttributeError):  # not Linux, or no longer connected
        if (own := sock.getsockname()[0]) == "::1" or own.startswith("127."):
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_CONGESTION, b"reno")
