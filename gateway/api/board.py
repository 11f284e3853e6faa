"""Where workers post their counts, so that any of them can answer a scrape for all."""

import contextlib
import fcntl
import os
import tempfile
from collections import Counter
from collections.abc import Iterator

import orjson

from gateway.counts import Counts

_MAX_BYTES = 1 << 20


class Board:
    """Make it before the workers are forked."""

    def __init__(self, seats: int) -> None:
        self._files = [tempfile.TemporaryFile() for _ in range(seats)]  # noqa: SIM115
        self._seat = 0
        self._inherited: Counts = Counter()

    def take_seat(self, seat: int) -> None:
        """A worker carries on its predecessor's totals, so that they never fall."""
        self._seat = seat
        totals = {name: n for name, n in self._read(seat).items() if name[0].endswith("_total")}
        self._inherited = Counter(totals)

    def post(self, counts: Counts) -> None:
        data = orjson.dumps(list((counts + self._inherited).items()))
        with self._locked(self._seat) as fd:
            os.ftruncate(fd, os.pwrite(fd, data, 0))

    def total(self) -> Counts:
        return sum(map(self._read, range(len(self._files))), Counter())

    def _read(self, seat: int) -> Counts:
        with self._locked(seat) as fd, contextlib.suppress(ValueError):  # nothing posted yet
            return Counter(
                {tuple(name): n for name, n in orjson.loads(os.pread(fd, _MAX_BYTES, 0))}
            )
        return Counter()

    @contextlib.contextmanager
    def _locked(self, seat: int) -> Iterator[int]:
        fd = self._files[seat].fileno()
        fcntl.lockf(fd, fcntl.LOCK_EX)  # this kind of lock is the process's, and dies with it
        try:
            yield fd
        finally:
            fcntl.lockf(fd, fcntl.LOCK_UN)
