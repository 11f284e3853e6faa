"""Rests a failing provider, and leaves word of it for `egressgate providers`."""

import asyncio
import contextlib
import time
from dataclasses import dataclass

from gateway.counts import Counts
from gateway.providers.faults import Fault, ProviderError
from gateway.store.database import Database, DatabaseError
from gateway.store.schema import provider_reports
from gateway.times import stamp

_STRIKES = 3
_LAST_REPORT_SECONDS = 2
_MAX_WAIT_SECONDS = 3600
_AT_ONCE = {Fault.RATE_LIMITED: 1, Fault.BAD_KEY: 10, Fault.QUOTA: 10}
"""The faults that need no second strike, and how many rests long each is."""

Account = tuple[str, str | None]
"""A profile's name, and the organisation if the key is its own."""


@dataclass
class Ailment:
    problem: str = ""
    strikes: int = 0
    rests_until: float = 0
    barred_until: float = 0
    """It asked not to be called until then."""

    @property
    def resting(self) -> bool:
        return time.monotonic() < max(self.rests_until, self.barred_until)

    @property
    def barred_seconds(self) -> float:
        return max(self.barred_until - time.monotonic(), 0)


_WELL = Ailment()


class Health:
    def __init__(self, database: Database, counts: Counts) -> None:
        self._database, self._counts = database, counts
        self._ailments: dict[Account, Ailment] = {}
        self._unreported: dict[str, str | None] = {}

    def of(self, account: Account) -> Ailment:
        return self._ailments.get(account, _WELL)

    def succeeded(self, account: Account) -> None:
        self._counts["provider_calls_total", account[0], "ok"] += 1
        if not self.of(account).barred_seconds:  # or this call began before the bar
            self._ailments.pop(account, None)
            self._note(account, None)

    def failed(self, account: Account, error: ProviderError, rest_seconds: float) -> None:
        self._counts["provider_calls_total", account[0], error.fault.name.lower()] += 1
        if error.fault is Fault.REJECTED:
            return
        ailment, now = self._ailments.setdefault(account, Ailment()), time.monotonic()
        ailment.problem, ailment.strikes = str(error), ailment.strikes + 1
        if error.retry_after is not None:
            ailment.barred_until = now + min(error.retry_after, _MAX_WAIT_SECONDS)
        elif error.fault in _AT_ONCE or ailment.strikes >= _STRIKES:
            ailment.rests_until = now + rest_seconds * _AT_ONCE.get(error.fault, 1)
        self._note(account, ailment.problem)

    def end_rests(self) -> None:
        """After the settings or the keys change. A provider's own request to wait still holds."""
        self._ailments = {key: each for key, each in self._ailments.items() if each.barred_seconds}

    async def report(self) -> None:
        news, self._unreported = self._unreported, {}
        if not news:
            return
        insert = self._database.insert(provider_reports)
        latest = {"problem": insert.excluded.problem, "time": insert.excluded.time}
        async with self._database.writing() as connection:
            await connection.execute(
                insert.on_conflict_do_update(index_elements=["name"], set_=latest),
                [{"name": name, "problem": news[name], "time": stamp()} for name in sorted(news)],
            )

    async def aclose(self) -> None:
        with contextlib.suppress(DatabaseError, TimeoutError):
            async with asyncio.timeout(_LAST_REPORT_SECONDS):
                await self.report()

    async def reports(self) -> dict[str, tuple[str | None, str]]:
        """What went wrong in the last call to each by any process, if anything, and when."""
        async with self._database.reading() as connection:
            rows = await connection.execute(provider_reports.select())
            return {row.name: (row.problem, row.time) for row in rows}

    def _note(self, account: Account, problem: str | None) -> None:
        name, org = account
        if org is None:
            self._unreported[name] = problem
