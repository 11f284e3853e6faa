"""Opens an index to read: the gateway's own, or a passing one of journal files from elsewhere."""

import contextlib
import tempfile
from collections.abc import AsyncIterator
from pathlib import Path
from typing import NamedTuple

from gateway.audit.index import AuditIndex
from gateway.audit.registry import REGISTRY_FILE
from gateway.audit.segments import audit_folder, list_chains
from gateway.errors import SettingsError
from gateway.files import exists
from gateway.settings.model import ServerSettings
from gateway.store.database import Database, open_database


class Source(NamedTuple):
    database: Database
    indexer: AuditIndex


@contextlib.asynccontextmanager
async def open_source(server: ServerSettings, copy: Path | None = None) -> AsyncIterator[Source]:
    """Brought up to date. A `copy` is only read, and `server` is then left alone."""
    folder = copied_folder(copy) if copy else audit_folder(server.data_dir)
    async with contextlib.AsyncExitStack() as stack:
        if copy:
            scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="egressgate-"))
            server = ServerSettings.model_construct(data_dir=Path(scratch))
        database = await stack.enter_async_context(open_database(server))
        index = AuditIndex(database, folder)
        await index.catch_up()
        yield Source(database, index)


def copied_folder(path: Path) -> Path:
    """The journal's folder itself, or a data folder or backup that holds one."""
    for folder in (path, audit_folder(path)):
        if exists(folder / REGISTRY_FILE) or (folder.is_dir() and list_chains(folder)):
            return folder
    raise SettingsError(f"--journal: {path} is not a folder of journal files")
