"""The register of chains, by which a whole missing chain is noticed.

It is a chain itself, shared by all processes under a lock. A line opens a chain, closes one,
or says how far retention has gone.
"""

import contextlib
import fcntl
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import orjson

from gateway.audit.seal import FORMAT_VERSION, Sealer, mac_in
from gateway.audit.segments import Head, last_line
from gateway.errors import Failure, SettingsError
from gateway.files import exists, locked, sync_folder, write_private

REGISTRY_FILE = "chains.registry"
_START = b"registry"


class Entry(NamedTuple):
    chain: str
    first_seq: int
    previous_mac: str
    """With `first_seq`, where the chain starts. Retention moves both on."""
    last: Head | None = None
    """Its final record, if its process ended in good order."""

    @property
    def spent(self) -> bool:
        """Retention has removed all of it."""
        return self.last is not None and self.last.seq < self.first_seq


class Contents(NamedTuple):
    entries: dict[str, Entry]
    horizon: str
    """Retention may have removed any record from before this time."""


class RegistryAltered(Failure):
    pass


def registry_lock(folder: Path) -> Path:
    return folder / "chains.lock"


class Registry:
    def __init__(self, folder: Path, sealer: Sealer) -> None:
        self.path = folder / REGISTRY_FILE
        self._lock, self._sealer = registry_lock(folder), sealer

    @contextlib.contextmanager
    def held(self, mode: int = fcntl.LOCK_EX) -> Iterator[None]:
        # With no lock file there is no writer: it is a copy, and a reader must not add to it.
        unused = mode == fcntl.LOCK_SH and not exists(self._lock)
        with contextlib.nullcontext() if unused else locked(self._lock, mode):
            yield

    def check_key(self) -> None:
        try:
            with self.path.open("rb") as file:
                key_id = orjson.loads(file.readline())["key_id"]
        except FileNotFoundError, ValueError, KeyError, TypeError:
            return  # damage is for `verify` to report; it must not stop the recording
        if key_id != self._sealer.key_id:
            raise SettingsError(
                f"audit.key: the journal in {self.path.parent} was written with another key. "
                "Restore that key, or move the data folder aside to start a new journal"
            )

    def open_chain(self, chain: str) -> None:
        self._append({"opened": chain})

    def close_chain(self, chain: str, last: Head) -> None:
        self._append({"closed": chain, "last": tuple(last)})

    def read(self) -> Contents:
        """Call it while the lock is `held`."""
        entries: dict[str, Entry] = {}
        horizon, previous = "", _START
        with contextlib.suppress(FileNotFoundError), self.path.open("rb") as file:
            for number, line in enumerate(file, 1):
                if not line.endswith(b"\n"):
                    break
                if not self._sealer.follows(previous, line):
                    raise RegistryAltered(f"line {number} of the register of chains was altered")
                previous, record = mac_in(line), orjson.loads(line)
                horizon = record.get("horizon", horizon)
                if chain := record.get("opened"):
                    entries[chain] = Entry(chain, *record.get("start", (1, chain)))
                elif (chain := record.get("closed")) in entries:
                    entries[chain] = entries[chain]._replace(last=Head(*record["last"]))
        return Contents(entries, horizon)

    def rewrite(self, contents: Contents) -> None:
        """Call it while the lock is `held`."""
        records: list[dict[str, object]] = [{"horizon": contents.horizon}]
        for chain, first_seq, previous_mac, last in contents.entries.values():
            records.append({"opened": chain, "start": (first_seq, previous_mac)})
            if last:
                records.append({"closed": chain, "last": tuple(last)})
        lines, previous = [], _START
        for record in records:
            line, previous = self._seal(previous, record)
            lines.append(line)
        write_private(self.path, b"".join(lines))

    def _append(self, record: dict[str, object]) -> None:
        with self.held():
            self.check_key()
            self.path.touch(0o600)
            line, end = last_line(self.path)
            with self.path.open("r+b") as file:
                file.truncate(file.seek(end))  # drops a line torn by a crash
                file.write(self._seal(mac_in(line) if line else _START, record)[0])
                file.flush()
                os.fsync(file.fileno())
            sync_folder(self.path.parent)

    def _seal(self, previous: bytes, record: dict[str, object]) -> tuple[bytes, bytes]:
        stamped = {"version": FORMAT_VERSION, "key_id": self._sealer.key_id, **record}
        return self._sealer.seal(previous, orjson.dumps(stamped)[:-1])
