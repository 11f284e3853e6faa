"""One request on its way through the search layer, and what there is to say of it afterwards."""

import time
from collections.abc import Collection
from typing import NamedTuple

from gateway.accounts.money import Cost
from gateway.accounts.till import Till
from gateway.pages.fairness import FairSlots
from gateway.pages.reader import Reader
from gateway.search.allowance import Allowance
from gateway.search.catalog import Catalog
from gateway.search.health import Health
from gateway.settings import Settings
from gateway.settings.services import Role
from gateway.stored.index import StoredIndex
from policy.net.client import GuardedClient
from policy.net.guard import Guard
from policy.net.identity import Caller

_MAX_WARNINGS = 20


class Desk(NamedTuple):
    """All that a request can call on. A reload makes a new one, and a request keeps its own."""

    settings: Settings
    catalog: Catalog
    health: Health
    guard: Guard
    client: GuardedClient
    reader: Reader
    stored: StoredIndex
    till: Till
    llm_slots: FairSlots


class Notice(NamedTuple):
    code: str
    path: str
    """A JSON Pointer into the request."""
    message: str


class Inquiry:
    def __init__(self, desk: Desk, caller: Caller) -> None:
        self.desk, self.caller, self.settings = desk, caller, desk.settings
        self.role: Role | None = None
        """The one that the request is for. It may call on others."""
        self.warnings: list[Notice] = []
        self.pinned: dict[Role, str] = {}
        self.unfit: Collection[str] = ()
        """The providers that this request may use in no role."""
        self.served: dict[Role, list[str]] = {}
        self.skipped: dict[tuple[Role, str], str] = {}
        """Why each was passed over."""
        self.on_own_key: set[str] = set()
        """The providers that served on the organisation's own key."""
        self.own_keys_only: set[Role] = set()
        """The roles for which no money is reserved."""
        self.cost, self.allowance = Cost(), Allowance()
        self.streaming = False
        """The reply has begun, so a caller that leaves has had some of it."""
        self.facts: dict[str, object] = {}
        """For the audit record."""
        self._started = time.monotonic()

    @property
    def milliseconds(self) -> float:
        return round((time.monotonic() - self._started) * 1000, 1)

    def skipped_in(self, role: Role) -> dict[str, str]:
        return {name: why for (each, name), why in self.skipped.items() if each == role}

    def warn(self, code: str, path: str, message: str) -> None:
        notice = Notice(code, path, message)
        if notice not in self.warnings and len(self.warnings) < _MAX_WARNINGS:
            self.warnings.append(notice)

    def is_free(self, role: Role) -> bool:
        return role in self.served and self.on_own_key >= {*self.served[role]}
