"""One process's whole audit trail, and the chores that keep it in order."""

import asyncio
import contextlib
import time
from datetime import UTC, datetime, timedelta

import structlog

from gateway.audit.checkpoint import make_checkpoint
from gateway.audit.index import AuditIndex
from gateway.audit.journal import Journal
from gateway.audit.key import load_sealer
from gateway.audit.recorder import AuditRecorder
from gateway.audit.registry import REGISTRY_FILE
from gateway.audit.retention import prune
from gateway.audit.segments import Head, audit_folder
from gateway.audit.shipper import Shipper
from gateway.files import exists
from gateway.settings import Settings
from gateway.store.database import Database, DatabaseError
from gateway.times import stamp

log = structlog.get_logger()

_LAST_INDEXING_SECONDS = 5
_LOOKING_SECONDS = 2.5
_CAN_WAIT = range(50, 2000)
"""So many new records are too many to watch arrive, and too few to be worth a transaction."""


class Trail:
    def __init__(self, settings: Settings, database: Database) -> None:
        folder = audit_folder(settings.server.data_dir)
        self._settings = settings.audit
        # If a journal exists and its key does not, the key was lost; a new one would hide that.
        sealer = load_sealer(settings.audit, create=not exists(folder / REGISTRY_FILE))
        self.journal = Journal(folder, sealer, settings.audit.segment_bytes)
        self.recorder = AuditRecorder(self.journal, settings.audit)
        self.index = AuditIndex(database, folder)
        self._indexed_count, self._look_at = 0, 0.0
        self._checkpointed: Head | None = None
        self._shipper: Shipper | None = None

    def ship_if_asked(self) -> None:
        """For a server alone: a command's stdout is for its results."""
        if self._settings.stdout:
            self._shipper = Shipper(self.journal.folder, self.journal.chain)

    async def keep_indexed(self) -> None:
        """Call it every second. Whatever is new, here or in others' chains, waits three at most."""
        count, now = self.journal.count, time.monotonic()
        new = count - self._indexed_count
        if (new and new not in _CAN_WAIT) or now >= self._look_at:
            await self.index.catch_up()
            self._indexed_count, self._look_at = count, now + _LOOKING_SECONDS

    def log_checkpoint(self) -> None:
        journal = self.journal
        if (head := journal.head) and head != self._checkpointed:
            self._checkpointed = head
            checkpoint = make_checkpoint(journal.sealer, {journal.chain: head})
            log.info("audit checkpoint", checkpoint=checkpoint)

    async def apply_retention(self) -> None:
        journal = self.journal
        horizon = stamp(datetime.now(UTC) - timedelta(days=self._settings.retention_days))
        if files := await asyncio.to_thread(prune, journal.folder, journal.sealer, horizon):
            self.recorder.admin("retention", files=files, before=horizon)
        await self.index.forget(horizon)

    async def aclose(self) -> None:
        with contextlib.suppress(OSError):
            self.recorder.tend()
        self.journal.close()
        if self._shipper:
            await asyncio.to_thread(self._shipper.close)
        self.log_checkpoint()
        # No other process may ever see this folder again.
        with contextlib.suppress(DatabaseError, OSError):
            async with asyncio.timeout(_LAST_INDEXING_SECONDS):
                await self.index.catch_up(self.journal.chain)
