"""A consistent copy of a live data folder. The copy is itself a data folder."""

import contextlib
import fcntl
import os
import shutil
import sqlite3
import tempfile
from pathlib import Path

from gateway.audit.registry import REGISTRY_FILE, registry_lock
from gateway.audit.segments import audit_folder, last_line, list_chains
from gateway.errors import Failure
from gateway.files import exists, locked, make_private_folder, sync_folder
from gateway.store.database import database_path


def back_up(data_dir: Path, target: Path) -> None:
    """The whole copy appears at `target`, or nothing does."""
    if not (exists(database_path(data_dir)) or exists(audit_folder(data_dir))):
        raise Failure(f"there is nothing to back up in {data_dir}")
    if exists(target) and (not target.is_dir() or any(target.iterdir())):
        raise Failure(f"{target} exists and is not an empty folder")
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = Path(tempfile.mkdtemp(dir=target.parent, prefix=f".{target.name}-"))
    try:
        # The index goes first, so that it never knows of a record that the journal lacks.
        if exists(database_path(data_dir)):
            _copy_database(database_path(data_dir), database_path(draft))
        if exists(audit_folder(data_dir)):
            _copy_journal(audit_folder(data_dir), audit_folder(draft))
        for path in (*draft.rglob("*"), draft):
            path.chmod(0o700 if path.is_dir() else 0o600)
            sync_folder(path)
        draft.rename(target)
        sync_folder(target.parent)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _copy_database(source: Path, copy: Path) -> None:
    try:
        with contextlib.closing(sqlite3.connect(source, timeout=30)) as database:
            database.execute("VACUUM INTO ?", [str(copy)])
    except sqlite3.Error as error:
        raise Failure(f"the database {source} cannot be copied: {error}") from error


def _copy_journal(source: Path, copy: Path) -> None:
    make_private_folder(copy)
    with locked(source, fcntl.LOCK_SH):  # holds retention off
        with locked(registry_lock(source), fcntl.LOCK_SH):
            with contextlib.suppress(FileNotFoundError):
                shutil.copyfile(source / REGISTRY_FILE, copy / REGISTRY_FILE)
            paths = [each.path for chain in list_chains(source).values() for each in chain]
            ends = {path: last_line(path)[1] for path in paths}
        # The files only grow, so what they held at that moment is still their start.
        for path, end in ends.items():
            os.truncate(shutil.copyfile(path, copy / path.name), end)
