"""What a running process does by the clock."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Awaitable, Callable

import structlog

from gateway.accounts.keys import POLL_SECONDS
from gateway.core import Core
from gateway.memory import settle_in

log = structlog.get_logger()

Chore = Callable[[], Awaitable[None] | None]
Schedule = dict[str, tuple[float, Chore]]
"""By name: the seconds between rounds, and the chore."""


@contextlib.asynccontextmanager
async def keeping_house(core: Core, more: Schedule | None = None) -> AsyncIterator[None]:
    """Does what any process must, be it a server or a long command, and `more`."""
    settle_in()
    trail = core.trail
    schedule: Schedule = {
        "refreshing the keys": (POLL_SECONDS, core.refresh_keys),
        "expiring keys": (POLL_SECONDS, core.admissions.expire),
        "tending the journal": (0.4, trail.journal.tend),
        "counting refusals": (5, trail.recorder.tend),
        "settling charges": (1, core.till.tend),
        "reporting on providers": (1, core.health.report),
        **(more or {}),
    }
    began = time.monotonic()
    tasks = [asyncio.create_task(_repeat(name, *entry, began)) for name, entry in schedule.items()]
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)


def upkeep(core: Core) -> Schedule:
    """What a process that stays does for the data folder."""
    return {
        "indexing the journal": (1, core.trail.keep_indexed),
        "collecting charges": (core.settings.billing.reservation_seconds / 3, core.till.collect),
        "looking up our own services": (30, core.protect_own_services),
        "pruning the cache": (1, core.cache.tend),
        "applying retention": (3600, core.trail.apply_retention),
    }


async def _repeat(name: str, seconds: float, chore: Chore, began: float) -> None:
    """A failure is logged once, not on every round, and the chore is tried again."""
    last_problem = None
    while True:
        try:
            if unfinished := chore():
                await unfinished
        except Exception as error:
            problem = str(error)
            if problem != last_problem:
                log.error(f"{name} failed", problem=problem, kind=type(error).__name__)
            last_problem = problem
        else:
            last_problem = None
        # On a common beat, so that an idle process wakes once for several chores.
        now, beat = time.monotonic() - began, min(seconds, POLL_SECONDS)
        await asyncio.sleep(round((now + seconds) / beat) * beat - now)
