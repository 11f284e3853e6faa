"""The journal on disk: `<chain>-<first seq>.jsonl`, one file for each stretch of a chain."""

import fcntl
import os
import re
from pathlib import Path
from typing import NamedTuple

import orjson

from gateway.files import locked

MAX_LINE_BYTES = 1 << 20
_NAME = re.compile(r"([0-9A-Za-z-]+)-(\d{12})\.jsonl")


class Head(NamedTuple):
    """A record's place in its chain."""

    seq: int
    time: str
    mac: str

    @staticmethod
    def of(line: bytes) -> Head | None:
        try:
            record = orjson.loads(line)
            head = Head(record["seq"], record["time"], record["mac"])
        except ValueError, KeyError, TypeError:
            return None
        well_typed = tuple(map(type, head)) == (int, str, str) and 0 < head.seq < 2**63
        return head if well_typed else None


class Segment(NamedTuple):
    chain: str
    first_seq: int
    path: Path

    @staticmethod
    def at(folder: Path, chain: str, first_seq: int) -> Segment:
        return Segment(chain, first_seq, folder / f"{chain}-{first_seq:012}.jsonl")


def audit_folder(data_dir: Path) -> Path:
    return data_dir / "audit"


def list_chains(folder: Path) -> dict[str, list[Segment]]:
    chains: dict[str, list[Segment]] = {}
    for name in sorted(os.listdir(folder)):  # noqa: PTH208 - names only, and there may be many
        if parts := _NAME.fullmatch(name):
            chains.setdefault(parts[1], []).append(Segment(parts[1], int(parts[2]), folder / name))
    return chains


def is_open(segment: Segment) -> bool:
    """Whether a process is still writing it."""
    try:
        with locked(segment.path, fcntl.LOCK_SH | fcntl.LOCK_NB):
            return False
    except BlockingIOError:
        return True


def last_line(path: Path) -> tuple[bytes, int]:
    """A file's last whole line, and where it ends."""
    with path.open("rb") as file:
        size = file.seek(0, os.SEEK_END)
        for window in (4096, MAX_LINE_BYTES):
            start = file.seek(max(size - window, 0))
            tail = file.read(size - start)
            end = tail.rfind(b"\n") + 1
            begin = tail.rfind(b"\n", 0, max(end - 1, 0)) + 1
            if begin or not start:
                break
    return tail[begin:end], start + end
