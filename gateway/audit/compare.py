"""Checks the index against the journal: its rows, their columns, and the totals."""

import contextlib
import fcntl
import secrets
from collections.abc import AsyncIterator, Collection, Generator, Iterable, Mapping, Sequence
from operator import index, mul
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.ext.asyncio import AsyncConnection

from gateway.audit.index import Cursor, read_cursors
from gateway.audit.registry import Registry
from gateway.audit.rows import COLUMNS, MALFORMED, Row, chain_of, rows_of
from gateway.audit.seal import Sealer
from gateway.audit.segments import Head, Segment, list_chains
from gateway.audit.totals import DAY, FRESH, HOUR, KEY, MONTH, SUMS, fresh_totals
from gateway.audit.verify import Advance, Problem, lines_of
from gateway.files import locked
from gateway.store.database import Database
from gateway.store.schema import audit_records, audit_totals

_STEP_ROWS = 500


async def compare_index(
    database: Database,
    folder: Path,
    sealer: Sealer,
    horizon: str,
    broken: Collection[str | None] = (),
    advance: Advance = lambda _: None,
) -> list[Problem]:
    """The first difference in each chain. Records from before the `horizon` may be in one alone.

    Of other replicas' chains and of `broken` ones, only columns and totals can be checked.
    """
    registry = Registry(folder, sealer)
    with locked(folder, fcntl.LOCK_SH):  # holds retention off
        async with database.snapshot() as connection:
            cursors = await read_cursors(connection)
            with registry.held(fcntl.LOCK_SH):
                horizon = max(horizon, registry.read().horizon)
                chains = list_chains(folder)
            elsewhere = cursors.keys() - chains.keys() if database.is_postgres else set()
            comparison = _Comparison(chains, cursors, {*broken, *elsewhere}, horizon)
            totals = _Balance()
            records = sa.select(*audit_records.c[COLUMNS]).order_by(audit_records.c.id)
            async for rows in _batches(connection, records):
                advance(comparison.take(rows))
                with contextlib.suppress(*MALFORMED):  # such a row is a problem of its own
                    totals.add(fresh_totals(rows))
            if problems := comparison.finish():
                return problems
            async for rows in _batches(connection, sa.select(*audit_totals.c[*KEY, *SUMS])):
                totals.subtract(rows)
    return [] if totals.even else [Problem("index", "the index's totals differ from its records")]


async def _batches(connection: AsyncConnection, query: sa.Select[Any]) -> AsyncIterator[list[Row]]:
    async for rows in (await connection.stream(query)).partitions(_STEP_ROWS):
        yield [*map(tuple, rows)]


class _Comparison:
    """A chain's rows are in the order of their first lines, so the two are read side by side."""

    def __init__(
        self,
        chains: Mapping[str, Sequence[Segment]],
        cursors: Mapping[str, Cursor],
        unchecked: Iterable[str | None],
        horizon: str,
    ) -> None:
        self._horizon, self._unchecked = horizon, set(unchecked)
        self._problems: dict[str | None, Problem] = {}
        checked = (chains.keys() & cursors.keys()) - self._unchecked
        self._early: dict[str, set[str]] = {chain: set() for chain in checked}
        """The further lines of rows, until the journal comes to them."""
        self._lines = {
            chain: _indexed_lines(chains[chain], cursors[chain], self._early[chain])
            for chain in checked
        }
        self._due: dict[str, str] = {}
        """The next line of each chain. Reading one ahead closes a file as soon as it is done."""

    def take(self, rows: Sequence[Row]) -> int:
        """Returns how many records they hold."""
        due, chain, count = self._due, "", len(rows)
        for row in rows:
            try:
                lines = row[-1].split("\n")
                sound = rows_of(lines) == [row]
                line = lines[0]
                is_due = due.get(chain) == line  # most rows follow on from the one before
                chain = chain if is_due else chain_of(line)
            except MALFORMED:
                self._report(None, None, "the index has a row that is no record")
                continue
            if is_due or self._seek(chain, line, row[0]):
                if len(lines) > 1:
                    count += len(lines) - 1
                    self._expect(chain, lines[1:])
                due[chain] = next(self._lines[chain], "")
            if not sound:
                self._differs(chain, line, "was edited in the index")
        return count

    def finish(self) -> list[Problem]:
        for chain in list(self._lines):
            self._skip_expired(chain, "")
            if line := self._due[chain]:
                self._lacks(chain, line)
            elif early := self._early[chain]:
                self._differs(chain, min(early, key=_seq), "was added to the index")
        return list(self._problems.values())

    def _expect(self, chain: str, lines: Iterable[str]) -> None:
        early = self._early[chain]
        for line in lines:
            if line in early:
                self._report(chain, _seq(line), _about(chain, line, "was added to the index"))
            early.add(line)

    def _lacks(self, chain: str, line: str) -> None:
        changed = _seq(line) in map(_seq, self._early[chain])
        self._differs(
            chain, line, "was edited in the index" if changed else "was removed from the index"
        )

    def _seek(self, chain: str, line: str, time: object) -> bool:
        """Whether the row is its chain's next line, but for those that retention has taken."""
        if chain in self._unchecked:
            return False
        if chain in self._lines:
            self._skip_expired(chain, line)
        due = self._due.get(chain, "")
        if due == line:
            return True
        if due and _seq(due) < _seq(line):
            self._lacks(chain, due)
        elif due and _seq(due) == _seq(line):
            self._differs(chain, line, "was edited in the index")
        elif str(time) >= self._horizon:
            self._differs(chain, line, "was added to the index")
        return False

    def _skip_expired(self, chain: str, row: str) -> None:
        """Those before this row, or all if there is none."""
        lines = self._lines[chain]
        due = self._due.get(chain) or next(lines, "")
        while (head := Head.of(due.encode())) and head.time < self._horizon:
            if row and head.seq >= _seq(row):
                break
            due = next(lines, "")
        self._due[chain] = due

    def _differs(self, chain: str, line: str, what: str) -> None:
        if chain in self._lines or chain in self._unchecked:
            self._report(chain, _seq(line), _about(chain, line, what))
            self._unchecked.add(chain)
            self._due.pop(chain, None)
            if lines := self._lines.pop(chain, None):
                lines.close()
        else:
            self._report(None, None, "the index has a record that is in no chain of the journal")

    def _report(self, chain: str | None, seq: int | None, message: str) -> None:
        self._problems.setdefault(chain, Problem("index", message, chain, seq))


class _Balance:
    """Whether two sets of totals add up to the same, without holding either.

    Its weights are drawn afresh, so no edit can be made to cancel another.
    """

    def __init__(self) -> None:
        self._weights = [secrets.randbits(40) for _ in SUMS]
        self._salt = secrets.token_hex()
        self._sum = 0

    @property
    def even(self) -> bool:
        return not self._sum

    def add(self, totals: Iterable[Row]) -> None:
        self._sum += self._weigh(totals)

    def subtract(self, totals: Iterable[Row]) -> None:
        try:
            self._sum -= self._weigh(totals)
        except TypeError:  # SQLite lets text into any column
            self._sum += 1

    def _weigh(self, totals: Iterable[Row]) -> int:
        weights, salt, weight = self._weights, self._salt, 0
        for facet, grain, period, client, org, name, *amounts in totals:
            # As text, since bytes hash like the text that they spell.
            owner, start = hash(f"{salt}\0{facet}\0{client}\0{org}\0{name}"), str(period)
            if grain == FRESH:
                factor = hash((owner, MONTH, start[:MONTH])) + hash((owner, DAY, start[:DAY]))
                factor += hash((owner, HOUR, start))
            else:
                factor = hash((owner, grain, start))
            weight += factor * index(sum(map(mul, amounts, weights, strict=True)))
        return weight


def _indexed_lines(
    segments: Sequence[Segment], cursor: Cursor, matched: set[str]
) -> Generator[str]:
    """But for those already `matched`, which it crosses off."""
    for segment in segments:
        position = 0
        for line in lines_of(segment):
            position += len(line)
            if (segment.first_seq, position) > cursor or not line.endswith(b"\n"):
                return
            text = line[:-1].decode(errors="replace")
            if matched and text in matched:
                matched.remove(text)
            else:
                yield text


def _about(chain: str, line: str, what: str) -> str:
    return f"record {_seq(line)} of chain {chain} {what}"


def _seq(line: str) -> int:
    head = Head.of(line.encode())
    return head.seq if head else 0
