"""Keeps any one client, and all strangers together, from filling the journal."""

import shutil
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from gateway.audit.rows import Record

WINDOW_SECONDS = 60
CLIENT_REFUSALS_EACH_WINDOW = 500
STRANGER_REFUSALS_EACH_WINDOW = 60
SAME_REFUSALS_EACH_WINDOW = 20
_MAX_TALLIED_HOSTS = 20
_LOW_DISK_BYTES_EACH_DAY = 16 * 1024 * 1024
_SUMMARY_FIELDS = ("event", "client", "org", "via", "verdict", "reason", "status", "host", "port")


class DailyShares:
    """How many bytes each client has added today."""

    def __init__(self, folder: Path, bytes_per_day: int, reserve_bytes: int) -> None:
        self._folder, self._usual, self._reserve = folder, bytes_per_day, reserve_bytes
        self._allowed, self._day = bytes_per_day, 0
        self.used: defaultdict[str, int] = defaultdict(int)

    def has_room(self, client: str) -> bool:
        return self.used[client] < self._allowed

    def refresh(self) -> None:
        """The last of the disk is kept for the clients that write little."""
        if (today := int(time.time() // 86_400)) != self._day:
            self._day = today
            self.used.clear()
        disk = shutil.disk_usage(self._folder)
        low = disk.free < min(self._reserve, disk.total // 10)
        self._allowed = min(self._usual, _LOW_DISK_BYTES_EACH_DAY) if low else self._usual


class RefusalTally:
    """One source's refusals: the first few of a minute get a record each, the rest are counted."""

    def __init__(self, each_window: int) -> None:
        self._each_window = each_window
        self._window_ends = 0.0
        self._recorded: Counter[tuple[object, ...]] = Counter()
        self._total = 0
        self._counted: Counter[tuple[object, ...]] = Counter()

    def admits(self, record: Record, *, has_room: bool) -> bool:
        if (now := time.monotonic()) >= self._window_ends:
            self._window_ends, self._total = now + WINDOW_SECONDS, 0
            self._recorded.clear()
        kind = tuple(map(record.get, _SUMMARY_FIELDS))
        fresh = self._total < self._each_window and self._recorded[kind] < SAME_REFUSALS_EACH_WINDOW
        if fresh and has_room:
            self._recorded[kind] += 1
            self._total += 1
            return True
        crowded = kind not in self._counted and len(self._counted) >= _MAX_TALLIED_HOSTS
        self._counted[(*kind[:-2], None, None) if crowded or not has_room else kind] += 1
        return False

    def summaries(self) -> Iterator[Record]:
        counted, self._counted = self._counted, Counter()
        for kind, count in counted.items():
            yield {**dict(zip(_SUMMARY_FIELDS, kind, strict=True)), "count": count}
