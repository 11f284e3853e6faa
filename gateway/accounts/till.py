"""Reserves before a request's work and settles after it, whatever befalls the database."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator

import structlog

from gateway.accounts.money import Cost, Prices, show_dollars
from gateway.accounts.wallets import Charge, Reservation, Wallets
from gateway.errors import Failure
from gateway.settings.model import BillingSettings
from gateway.store.batches import Batches
from gateway.store.database import DatabaseError
from policy.net.identity import Caller

log = structlog.get_logger()

_PATIENCE_SECONDS = 10
_SETTLING_SECONDS = 0.25
_SWEEP_SECONDS = 3600


class NoMoreCredits(Failure):
    pass


class Bill:
    def __init__(self) -> None:
        self.cost = Cost()
        """Set it to what was delivered."""


class Till:
    def __init__(self, wallets: Wallets, settings: BillingSettings) -> None:
        self._wallets = wallets
        self._batches = Batches(self._transact, _PATIENCE_SECONDS)
        self._live: dict[str, Reservation] = {}
        self._unsettled: dict[str, Charge] = {}
        self._renewed = self._swept = time.monotonic()
        self.configure(settings)

    def configure(self, settings: BillingSettings) -> None:
        self._settings, self.prices, self.enabled = settings, Prices(settings), settings.enabled

    @contextlib.asynccontextmanager
    async def bill(self, caller: Caller, at_most: Cost) -> AsyncIterator[Bill]:
        """Raises `NoMoreCredits` or `DatabaseError`. Work that raises is free."""
        bill, identity, request_id = Bill(), caller.identity, caller.request_id
        if not (self.enabled and at_most.total):
            yield bill
            return
        wanted = self._live[request_id] = Reservation(request_id, identity.org, at_most.total)
        charge = Charge(request_id, identity.org, 0, identity.name)
        try:
            granted = await self._batches.submit(wanted)
        except BaseException:
            self._unsettled[request_id] = charge  # it may have been made all the same
            raise
        if not granted:
            del self._live[request_id]
            raise NoMoreCredits(
                f"The wallet of {identity.org} cannot cover this request, which may cost up to "
                f"{show_dollars(at_most.total)}. An operator can add to it: "
                f"egressgate wallet add {identity.org} DOLLARS"
            )
        try:
            yield bill
        except Exception:
            bill.cost = Cost()
            raise
        finally:
            charge = self._unsettled[request_id] = charge._replace(amount=bill.cost.total)
            # The reply waits only a moment for it, since `tend` tries again.
            with contextlib.suppress(DatabaseError):
                await self._batches.submit(charge, _SETTLING_SECONDS)

    async def tend(self) -> None:
        """Call it every second or so."""
        settling = map(self._batches.submit, list(self._unsettled.values()))
        for outcome in await asyncio.gather(*settling, return_exceptions=True):
            if isinstance(outcome, Exception):
                raise outcome
        now, lease = time.monotonic(), self._settings.reservation_seconds
        if now - self._renewed > lease / 3:
            if self._live:
                await self._wallets.renew(list(self._live.values()), lease)
            self._renewed = now
        if self.enabled and now - self._swept > _SWEEP_SECONDS:
            self._swept = now
            await self._wallets.forget_lapsed()

    async def collect(self) -> None:
        """Make the charges that a process left behind when it ended."""
        while self.enabled and (owed := await self._wallets.owed()):
            await self._transact([*owed])
            log.warning("charges were recovered from the journal", count=len(owed))

    async def aclose(self) -> None:
        with contextlib.suppress(DatabaseError):
            await self.tend()
        await self._batches.aclose()
        for charge in self._unsettled.values():
            if charge.amount:
                facts = charge._asdict() | {"amount": show_dollars(charge.amount)}
                log.error("a charge may not have reached the ledger", **facts)

    async def _transact(self, moves: list[Reservation | Charge]) -> list[bool]:
        made = await self._wallets.transact(moves, self._settings.reservation_seconds)
        for move in moves:
            if isinstance(move, Charge):
                self._unsettled.pop(move.request_id, None)
                self._live.pop(move.request_id, None)
        return made
