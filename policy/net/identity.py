"""Who is asking."""

import math
import os
import time
from dataclasses import dataclass, field

from msgspec import Struct

from policy import Policy
from policy.net.errand import Errand
from policy.net.limits import Limits


@dataclass(slots=True, eq=False)
class Identity:
    """The holder of one key. A reload changes it in place, so work under way sees the change."""

    name: str
    policy: Policy
    org: str = "default"
    scopes: frozenset[str] = frozenset({"proxy", "contents"})
    limits: Limits = field(default_factory=Limits)
    expires: float = math.inf
    revoked: bool = False

    @property
    def valid(self) -> bool:
        return not self.revoked and (self.expires == math.inf or time.time() < self.expires)


class Caller(Struct, frozen=True):
    """An identity in the course of one request."""

    identity: Identity
    request_id: str
    via: str
    scope: str | None = None
    """What the identity must hold for as long as the request lasts."""
    user: str | None = None
    """The caller's own claim about whom it acts for."""
    errand: Errand | None = None
    hop: str | None = None
    """`FETCH.HOP`, two numbers that tell the hops of simultaneous fetches apart."""


ID_START = 10
"""So many digits of a request id name a quarter of a second."""

_drawn: list[str] = []
"""Random digits for ids to come, so that each needs no system call."""
os.register_at_fork(after_in_child=_drawn.clear)


def new_request_id() -> str:
    """32 hex digits. The time comes first, so that an index of them grows at its end."""
    try:
        return (time.time_ns() >> 20).to_bytes(6).hex() + _drawn.pop()
    except IndexError:
        _drawn.extend(os.urandom(2560).hex(" ", 10).split())
        return new_request_id()
