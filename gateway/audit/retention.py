"""Removes old files from the front of each chain, and registers where the chain now starts."""

from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

import structlog

from gateway.audit.registry import Contents, Entry, Registry
from gateway.audit.seal import Sealer
from gateway.audit.segments import Head, Segment, is_open, last_line, list_chains
from gateway.audit.verify import ChainBroken, Walk
from gateway.files import exists, locked
from gateway.times import stamp

log = structlog.get_logger()


def prune(folder: Path, sealer: Sealer, horizon: str) -> int:
    """Remove the files whose records are all older than the horizon. Returns how many."""
    registry = Registry(folder, sealer)
    with locked(folder):
        with registry.held():
            entries = registry.read().entries
            chains = list_chains(folder)
        starts: dict[str, Entry] = {}
        expired: list[Segment] = []
        for chain in entries.keys() & chains.keys():
            try:
                starts[chain], old = _expire(sealer, entries[chain], chains[chain], horizon)
            except ChainBroken as broken:
                log.error("a broken audit chain is kept past its time", problem=str(broken))
            else:
                expired += old
        if not expired:
            return 0
        with registry.held():
            entries, earlier = registry.read()
            for chain, start in starts.items():
                entries[chain] = start._replace(last=entries[chain].last or start.last)
            # The new starts go first and the spent chains last, so that a crash leaves no gap.
            horizon = max(horizon, earlier)
            registry.rewrite(Contents(entries, horizon))
            for segment in expired:
                segment.path.unlink()
            left = {chain: entry for chain, entry in entries.items() if not entry.spent}
            registry.rewrite(Contents(left, horizon))
    return len(expired)


def _expire(
    sealer: Sealer, entry: Entry, segments: Sequence[Segment], horizon: str
) -> tuple[Entry, list[Segment]]:
    """A chain's new start, and the files before it.

    Each is verified first, or a forged time could have us remove the evidence.
    """
    walk, old = Walk(sealer, entry, {}), []
    for segment in segments:
        if segment.first_seq >= entry.first_seq:
            if not _is_old(segment, horizon) or (segment is segments[-1] and is_open(segment)):
                break
            walk.over(segment)
        old.append(segment)
    start = entry._replace(first_seq=walk.seq, previous_mac=walk.mac.decode())
    successor = Segment.at(segments[0].path.parent, entry.chain, walk.seq)
    if len(old) == len(segments) and (successor in old or not exists(successor.path)):
        # Its process is gone. One that crashed left no last record, so this stands for it.
        start = start._replace(last=entry.last or Head(walk.seq - 1, horizon, start.previous_mac))
    return start, old


def _is_old(segment: Segment, horizon: str) -> bool:
    if head := Head.of(last_line(segment.path)[0]):
        return head.time < horizon
    return stamp(datetime.fromtimestamp(segment.path.stat().st_mtime, UTC)) < horizon
