"""Gets the journal onto the disk within half a second, whatever the event loop is doing."""

import os
import threading
from collections import deque
from pathlib import Path

from gateway.files import sync_folder

_INTERVAL_SECONDS = 0.5


class Syncer:
    """Owns the open segments. Only its thread closes one, and only after syncing it."""

    def __init__(self, folder: Path) -> None:
        self.error: OSError | None = None
        self._folder = folder
        self._open: deque[int] = deque()
        self._dirty, self._stop = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="audit-sync", daemon=True)
        self._thread.start()

    def adopt(self, fd: int) -> None:
        """Take a new segment. Nothing more will be written to those before it."""
        self._open.append(fd)
        self.note_write()

    def note_write(self) -> None:
        if not self._dirty.is_set():
            self._dirty.set()

    def close(self) -> None:
        self._stop.set()
        self._dirty.set()
        self._thread.join()
        self._sync()
        while self._open:
            os.close(self._open.pop())

    def _run(self) -> None:
        while self._dirty.wait() and not self._stop.wait(_INTERVAL_SECONDS):
            self._dirty.clear()
            self._sync()
            if self.error or self._stop.is_set():
                self._dirty.set()

    def _sync(self) -> None:
        try:
            while len(self._open) > 1:
                os.fsync(self._open[0])
                sync_folder(self._folder)
                os.close(self._open.popleft())
            if self._open:
                os.fsync(self._open[0])
        except OSError as error:
            self.error = error
        else:
            self.error = None
