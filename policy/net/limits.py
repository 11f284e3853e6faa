"""Bounds on open connections, request rate and bytes, for one client or for all."""

import math
import time
from typing import NamedTuple

from policy import Reason

_DAY = 86_400
_MAX_WAIT_SECONDS = 10


class Limits(NamedTuple):
    max_connections: int = 16_384
    requests_per_second: float = 20_000
    bytes_per_second: int | None = None
    bytes_per_day: int | None = None


UNLIMITED = Limits(max_connections=2**31, requests_per_second=2**31)


class _Bucket:
    """A token bucket that holds one second's worth, and may run into debt."""

    __slots__ = ("level", "stamp")

    def __init__(self) -> None:
        self.level, self.stamp = math.inf, 0.0

    def refill(self, rate: float, now: float) -> float:
        level = self.level + (now - self.stamp) * rate
        if level > rate and level > 1:
            level = max(1, rate)
        self.level, self.stamp = level, now
        return level


class Timeouts(NamedTuple):
    """The proxy's, kept here so that settings can be read without importing it."""

    head_timeout_seconds: float = 15
    connect_timeout_seconds: float = 15
    keep_alive_timeout_seconds: float = 60
    idle_timeout_seconds: float = 3600
    half_closed_timeout_seconds: float = 300


class Meter:
    """What one client has in use. Everything is also counted against the parent, for all."""

    __slots__ = (
        "_bytes",
        "_day",
        "_parent",
        "_requests",
        "_spent",
        "counts_bytes",
        "limits",
        "open",
    )

    def __init__(self, limits: Limits, parent: Meter | None = None) -> None:
        self._parent = parent
        self._requests, self._bytes = _Bucket(), _Bucket()
        self._day = self._spent = self.open = 0
        self.set_limits(limits)

    def set_limits(self, limits: Limits) -> None:
        self.limits = limits
        self.counts_bytes: bool = bool(
            limits.bytes_per_second
            or limits.bytes_per_day
            or (self._parent and self._parent.counts_bytes)
        )

    def enter(self, now: float) -> Reason | None:
        """Count one more open connection, or say which limit forbids it."""
        limits = self.limits
        if self.open >= limits.max_connections:
            return Reason.TOO_MANY_CONNECTIONS
        if self._requests.refill(limits.requests_per_second, now) < 1:
            return Reason.RATE_LIMITED
        if limits.bytes_per_day and self.spent_today() >= limits.bytes_per_day:
            return Reason.BYTE_QUOTA
        if limits.bytes_per_second and self.bytes_owed_seconds() > _MAX_WAIT_SECONDS:
            return Reason.RATE_LIMITED
        if self._parent and (reason := self._parent.enter(now)):
            return reason
        self._requests.level -= 1
        self.open += 1
        return None

    def leave(self) -> None:
        self.open -= 1
        if self._parent:
            self._parent.leave()

    def charge(self, size: int) -> float:
        """Count bytes. Returns the seconds to wait before more, infinite past the day's limit."""
        spent = self._parent is not None and self._parent.charge(size) == math.inf
        if quota := self.limits.bytes_per_day:
            self._spent = self.spent_today() + size
            spent |= self._spent > quota
        if rate := self.limits.bytes_per_second:
            self._bytes.level = self._bytes.refill(rate, time.monotonic()) - size
        return math.inf if spent else self.bytes_owed_seconds()

    def bytes_owed_seconds(self) -> float:
        """How long until the bytes already moved fit the rate."""
        wait = self._parent.bytes_owed_seconds() if self._parent else 0.0
        if rate := self.limits.bytes_per_second:
            wait = max(wait, -self._bytes.refill(rate, time.monotonic()) / rate)
        return wait

    def spent_today(self) -> int:
        today = int(time.time() // _DAY)
        if today != self._day:
            self._day, self._spent = today, 0
        return self._spent
