"""Checks the journal against its own hashes, its register and any outside witnesses."""

import fcntl
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from gateway.audit.registry import Entry, Registry, RegistryAltered
from gateway.audit.seal import Sealer, mac_in
from gateway.audit.segments import MAX_LINE_BYTES, Head, Segment, list_chains
from gateway.files import locked

Fault = Literal[
    "edited", "removed", "reordered", "inserted", "cut_off", "missing", "unregistered", "index"
]
Advance = Callable[[int], object]
"""Is told how many more records have been checked."""

_RECORDS_A_STEP = 10_000


class Problem(NamedTuple):
    fault: Fault
    message: str
    chain: str | None = None
    seq: int | None = None
    file: str | None = None
    line: int | None = None


class Report(NamedTuple):
    chains: int
    records: int
    problems: list[Problem]
    """The first in each chain: nothing after it can be trusted."""


class ChainBroken(Exception):
    def __init__(self, problem: Problem) -> None:
        super().__init__(problem.message)
        self.problem = problem


def verify(
    folder: Path,
    sealer: Sealer,
    witnessed: Iterable[tuple[str, Head]] = (),
    advance: Advance = lambda _: None,
) -> Report:
    """`witnessed` are records that are known, from elsewhere, to have been written."""
    registry = Registry(folder, sealer)
    with locked(folder, fcntl.LOCK_SH):  # holds retention off
        try:
            with registry.held(fcntl.LOCK_SH):
                registry.check_key()
                entries, horizon = registry.read()
                chains = list_chains(folder)
                unregistered = [
                    chain
                    for chain, segments in chains.items()
                    if chain not in entries and _holds_records(segments)
                ]
        except RegistryAltered as error:
            return Report(0, 0, [Problem("edited", str(error), file=registry.path.name)])

        expected: dict[str, dict[int, Head]] = {}
        closings = ((entry.chain, entry.last) for entry in entries.values() if entry.last)
        for chain, head in (*witnessed, *closings):
            if chain in entries or head.time >= horizon:
                expected.setdefault(chain, {})[head.seq] = head

        records = 0
        problems = [
            Problem("unregistered", f"chain {chain} is not in the register of chains", chain)
            for chain in unregistered
        ]
        for chain in sorted({*entries, *expected} - {*unregistered}):
            if chain in entries and entries[chain].spent:
                continue
            if chain not in chains or chain not in entries:
                problems.append(Problem("missing", f"the whole of chain {chain} is missing", chain))
                continue
            walk = Walk(sealer, entries[chain], expected.get(chain, {}), advance)
            try:
                walk.through(chains[chain], horizon)
            except ChainBroken as broken:
                problems.append(broken.problem)
            records += walk.seq - entries[chain].first_seq
    return Report(len(entries), records, problems)


def _holds_records(segments: Sequence[Segment]) -> bool:
    return any(segment.path.stat().st_size for segment in segments)


class Walk:
    """Follows one chain from its registered start."""

    def __init__(
        self,
        sealer: Sealer,
        entry: Entry,
        expected: Mapping[int, Head],
        advance: Advance = lambda _: None,
    ) -> None:
        self._advance = advance
        self._sealer, self._entry, self._expected = sealer, entry, expected
        self.seq, self.mac = entry.first_seq, entry.previous_mac.encode()

    def through(self, segments: Sequence[Segment], horizon: str) -> None:
        # Retention registers the new start first, so a crash can leave older files behind.
        kept = [segment for segment in segments if segment.first_seq >= self._entry.first_seq]
        for leftover in segments[: len(segments) - len(kept)]:
            if any((head := Head.of(line)) and head.time >= horizon for line in lines_of(leftover)):
                raise ChainBroken(
                    self._problem("inserted", "has a stray file before it", leftover, 1)
                )
        for index, segment in enumerate(kept):
            self.over(segment, kept[index + 1 :])
        chain, last = self._entry.chain, max(self._expected, default=0)
        if last >= self.seq:
            message = f"chain {chain} is cut off: records {self.seq} to {last} were removed"
            raise ChainBroken(Problem("cut_off", message, chain, self.seq))

    def over(self, segment: Segment, later: Sequence[Segment] = ()) -> None:
        follows, expected = self._sealer.follows, self._expected
        lines = lines_of(segment)
        for number, line in enumerate(lines, 1):
            if not follows(self.mac, line):
                torn = not line.endswith(b"\n") and len(line) < MAX_LINE_BYTES
                if torn and not later and self._entry.last is None:
                    return  # a write that a crash cut short, or one under way
                rest = (line for each in (lines, *map(lines_of, later)) for line in each)
                raise ChainBroken(self._diagnose(segment, number, line, rest))
            self.mac = mac_in(line)
            if self.seq in expected and expected[self.seq].mac.encode() != self.mac:
                raise ChainBroken(self._problem("edited", "was replaced", segment, number))
            self.seq += 1
            if not self.seq % _RECORDS_A_STEP:
                self._advance(_RECORDS_A_STEP)

    def _diagnose(
        self, segment: Segment, number: int, line: bytes, rest: Iterator[bytes]
    ) -> Problem:
        head, due = Head.of(line), partial(self._sealer.follows, self.mac)
        comes_later = any(map(due, rest))
        if comes_later and head and head.seq > self.seq:
            return self._problem("reordered", "was moved out of order", segment, number)
        if comes_later or (head and head.seq < self.seq):
            return self._problem("inserted", "has a stray line in its place", segment, number)
        if head and head.seq > self.seq:
            return self._problem("removed", "was removed", segment, number)
        return self._problem("edited", "was edited", segment, number)

    def _problem(self, fault: Fault, what: str, segment: Segment, line: int) -> Problem:
        chain, file = segment.chain, segment.path.name
        message = f"record {self.seq} of chain {chain} {what} ({file}, line {line})"
        return Problem(fault, message, chain, self.seq, file, line)


def lines_of(segment: Segment) -> Iterator[bytes]:
    with segment.path.open("rb") as file:
        yield from iter(partial(file.readline, MAX_LINE_BYTES), b"")
