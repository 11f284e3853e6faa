"""What a running gateway does by the clock."""

import asyncio
from collections.abc import Awaitable, Callable

import structlog

from gateway.accounts.keys import POLL_SECONDS
from gateway.api.board import Board
from gateway.api.metrics import counts_of
from gateway.core import Core

log = structlog.get_logger()

Chore = Callable[[], Awaitable[None] | None]


def start_chores(core: Core, board: Board | None) -> list[asyncio.Task[None]]:
    trail = core.trail
    schedule: dict[str, tuple[float, Chore]] = {
        "refreshing the keys": (POLL_SECONDS, core.refresh_keys),
        "expiring keys": (POLL_SECONDS, core.expire_keys),
        "tending the journal": (0.5, trail.journal.tend),
        "counting refusals": (5, trail.recorder.tend),
        "indexing the journal": (1, trail.index.catch_up),
        "logging a checkpoint": (core.settings.audit.checkpoint_seconds, trail.log_checkpoint),
        "looking up our own services": (30, core.protect_own_services),
        "settling charges": (1, core.till.tend),
        "pruning the cache": (1, core.cache.tend),
        "applying retention": (3600, trail.apply_retention),
    }
    if board:
        schedule["posting the metrics"] = (1, lambda: board.post(counts_of(core)))
    return [asyncio.create_task(_repeat(name, *entry)) for name, entry in schedule.items()]


async def _repeat(name: str, seconds: float, chore: Chore) -> None:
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
        await asyncio.sleep(seconds)
