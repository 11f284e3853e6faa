"""Changes that an operator makes from a shell, each with its record in the audit log."""

import contextlib
import os
from collections.abc import AsyncIterator

from gateway.audit.trail import Trail
from gateway.cli.common import warn
from gateway.errors import Failure
from gateway.settings import Settings
from gateway.store.database import Database, open_database


@contextlib.asynccontextmanager
async def recorded_change(
    settings: Settings, action: str, facts: dict[str, object], *, urgent: bool = False
) -> AsyncIterator[Database]:
    """`facts` are read once it is made. Only an urgent one is made if it cannot be recorded."""
    async with open_database(settings.server) as database:
        try:
            trail = Trail(settings, database)
        except Failure as error:
            if not urgent:
                raise
            yield database
            warn(f"done, but not recorded in the audit log: {error}")
            return
        async with contextlib.aclosing(trail):
            yield database
            trail.recorder.admin(action, uid=os.getuid(), **facts)
