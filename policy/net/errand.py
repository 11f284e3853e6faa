"""Many proxy connections made for one request, such as a browser's, under one budget."""

from typing import Protocol

from policy import Address, Destination, Reason
from policy.net.errors import EgressError
from policy.net.limits import UNLIMITED, Meter


class Closable(Protocol):
    def close(self) -> None: ...


class Errand:
    def __init__(self, max_bytes: int, max_connections: int) -> None:
        self.connections_left = max_connections
        self.errors: dict[Destination, EgressError] = {}
        """The latest for each destination. A browser reports only that a tunnel failed."""
        self.reached: set[tuple[Destination, tuple[Address, ...]]] = set()
        self.under_way: set[Closable] = set()
        self._max_bytes = max_bytes
        self._meter: Meter | None = None

    def meter(self, clients: Meter) -> Meter:
        """What the errand uses counts against its client too."""
        if self._meter is None:
            self._meter = Meter(UNLIMITED._replace(bytes_per_day=self._max_bytes), clients)
        return self._meter

    @property
    def spent(self) -> Reason | None:
        if self._meter and self._meter.spent_today() >= self._max_bytes:
            return Reason.TOO_LARGE
        return Reason.TOO_MANY_CONNECTIONS if self.connections_left < 0 else None

    def end(self) -> None:
        for connection in list(self.under_way):
            connection.close()
