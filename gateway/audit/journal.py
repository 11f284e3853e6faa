"""This process's chain: an append-only file, written once for all the records of a loop turn."""

import asyncio
import contextlib
import fcntl
import os
import secrets
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import msgspec
import structlog

from gateway.audit.registry import Registry
from gateway.audit.seal import FORMAT_VERSION, Sealer, mac_in
from gateway.audit.segments import Head, Segment
from gateway.audit.syncer import Syncer
from gateway.errors import Failure
from gateway.files import make_private_folder
from gateway.times import stamp

log = structlog.get_logger()

_SEGMENT_SECONDS = 86_400
_MAX_BACKLOG = 100_000

_encode = msgspec.json.Encoder().encode

Written = Callable[[bool], None]


class Journal:
    def __init__(self, folder: Path, sealer: Sealer, segment_bytes: int) -> None:
        self.folder, self.sealer = folder, sealer
        self.chain = f"{time.strftime('%Y%m%dT%H%M%S', time.gmtime())}-{secrets.token_hex(4)}"
        self.failing = False
        self._segment_bytes = segment_bytes
        self._registry = Registry(folder, sealer)
        self._opening = b'{"version":%d,"chain":"%b","seq":' % (FORMAT_VERSION, self.chain.encode())
        self._seq, self._last_line = 0, b""
        self._pending: list[tuple[bytes, bytes, Written | None]] = []
        self._backlog: list[tuple[bytes, bytes, None]] = []
        """Records of things already done that could not be written yet."""
        self._lost = 0
        self._now = b""
        self._loop = asyncio.get_running_loop()
        self._syncer = Syncer(folder)
        try:
            make_private_folder(folder)
            self._registry.check_key()
            self._start_segment()  # before the chain is registered, or it might seem missing
            self._registry.open_chain(self.chain)
        except BaseException as error:
            self._syncer.close()
            if isinstance(error, OSError):
                raise Failure(
                    f"cannot write the audit journal in {folder}: {error.strerror}"
                ) from error
            raise

    @property
    def count(self) -> int:
        return self._seq

    @property
    def head(self) -> Head | None:
        return Head.of(self._last_line)

    def append(
        self, record: Mapping[str, object] | msgspec.Struct, written: Written | None = None
    ) -> int:
        """Queue a record for the end of this turn of the loop. Returns its rough size."""
        if not self._pending:
            self._now = stamp().encode()
            self._loop.call_soon(self.flush)
        fields = _encode(record)[1:-1]
        self._pending.append((self._now, fields, written))
        return len(fields) + 150

    def flush(self) -> None:
        pending, self._pending = self._pending, []
        # While the disk fails, the backlog waits for `tend`: sealing it each turn would be slow.
        count = 0 if self.failing or not pending else self._write(pending)
        for index, (moment, fields, written) in enumerate(pending):
            if written:
                try:
                    written(index < count)
                except Exception as error:  # one request's fault must not strand the others
                    self._loop.call_exception_handler(
                        {"message": "a request failed", "exception": error}
                    )
            elif index < count:
                continue
            elif len(self._backlog) < _MAX_BACKLOG:
                self._backlog.append((moment, fields, None))
            else:
                self._lost += 1

    def tend(self) -> None:
        """Call it often: it retries after a failure, and starts a new file when one is old."""
        if self.failing:
            self._recover()
        elif self._size and time.monotonic() - self._started > _SEGMENT_SECONDS:
            self._stale = True
        elif not os.fstat(self._fd).st_nlink:
            log.error("the audit journal's open file was deleted; starting another")
            self._stale = True
        if self._stale and not self.failing:
            self._write([])

    def close(self) -> None:
        self.flush()
        if self.failing:
            self._recover()
        for moment, fields, _ in self._backlog:  # the log is often on another disk
            record = msgspec.json.decode(b'{"time":"%b",%b}' % (moment, fields))
            log.error("an audit record is not in the journal", record=record)
        if self._lost:
            log.error("audit records were lost", count=self._lost)
        self._syncer.close()
        self.failing = True
        if head := self.head:
            try:
                self._registry.close_chain(self.chain, head)
            except OSError as error:
                log.error("the audit chain could not be closed", error=error.strerror)

    def _recover(self) -> None:
        """Only a write shows that the disk is back, and the gap deserves a record anyway."""
        del self._backlog[: self._write(self._backlog)]
        note = {"event": "admin", "action": "journal_recovered", "lost": self._lost}
        if not self._backlog and self._write([(stamp().encode(), _encode(note)[1:-1], None)]):
            log.warning("the audit journal can be written again", lost=self._lost)
            self.failing, self._lost = False, 0

    def _write(self, records: Sequence[tuple[bytes, bytes, object]]) -> int:
        """Returns how many of the records are in the file."""
        seal, opening = self.sealer.seal, self._opening
        lines, mac = [], mac_in(self._last_line) or self.chain.encode()
        for seq, (moment, fields, _) in enumerate(records, self._seq + 1):
            line, mac = seal(mac, b'%b%d,"time":"%b",%b' % (opening, seq, moment, fields))
            lines.append(line)
        data, done = b"".join(lines), 0
        try:
            if self._syncer.error:
                raise self._syncer.error.with_traceback(None)
            if self._stale or self._size >= self._segment_bytes:
                self._start_segment()
            while done < len(data):
                done += os.pwrite(self._fd, data[done:], self._size + done)
        except OSError as error:
            # Whole lines stay, since the indexer may have read them.
            done = data.rfind(b"\n", 0, done) + 1
            del lines[data.count(b"\n", 0, done) :]
            with contextlib.suppress(OSError):
                os.ftruncate(self._fd, self._size + done)
            if not self.failing:
                log.error("the audit journal cannot be written; refusing all", error=error.strerror)
            self.failing = True
        if lines:
            self._size += done
            self._seq += len(lines)
            self._last_line = lines[-1]
            self._syncer.note_write()
        return len(lines)

    def _start_segment(self) -> None:
        path = Segment.at(self.folder, self.chain, self._seq + 1).path
        self._fd = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        fcntl.flock(self._fd, fcntl.LOCK_EX)  # tells retention that the chain is alive
        self._syncer.adopt(self._fd)
        self._size, self._started, self._stale = 0, time.monotonic(), False
