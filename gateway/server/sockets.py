"""The listening sockets. They are bound once, and every worker accepts from the same ones."""

import contextlib
import socket

import structlog

from gateway.listening import bind, bound_endpoint, start_listening
from gateway.settings import Settings

log = structlog.get_logger()

_UNREAD_MILLISECONDS = 75_000


class Sockets:
    def __init__(self, settings: Settings) -> None:
        server = settings.server
        places = {"api": server.api, "admin": server.admin, "proxy": server.proxy}
        with contextlib.ExitStack() as on_failure:
            self.by_name = {
                name: on_failure.enter_context(bind(place, f"server.{name}", listening=False))
                for name, place in places.items()
            }
            # Bound ahead, so that each worker can keep its clients from the others' too.
            self.for_chrome = [
                on_failure.enter_context(
                    bind(settings.browser.proxy_listen, "browser.proxy_listen")
                )
                for _ in range(server.workers if server.workers > 1 else 0)
            ]
            on_failure.pop_all()
        if hasattr(socket, "TCP_USER_TIMEOUT"):  # or a stream that nobody reads would never end
            for sock in (self.by_name["api"], self.by_name["admin"]):
                sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, _UNREAD_MILLISECONDS)
        self.secure = {"api", "admin", *["proxy"] * server.proxy_tls} if server.tls_cert else set()
        self.urls = {
            name: f"{'https' if name in self.secure else 'http'}://{bound_endpoint(sock)}"
            for name, sock in self.by_name.items()
        }
        closed_to_clients = (self.by_name["admin"], self.by_name["proxy"], *self.for_chrome)
        self.own_endpoints = [*map(bound_endpoint, closed_to_clients)]
        self._data_dir = server.data_dir
        self._announced = False

    def open(self) -> None:
        """Only once the settings and the database have proved sound. Clients may queue a moment."""
        for name, sock in self.by_name.items():
            start_listening(sock, f"server.{name}")

    def announce(self) -> None:
        if not self._announced:
            self._announced = True
            log.info("ready", **self.urls, data_dir=str(self._data_dir))

    def close(self) -> None:
        for sock in (*self.by_name.values(), *self.for_chrome):
            sock.close()
