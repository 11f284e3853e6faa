"""The journal's copy in the database, for queries.

Any process may index any chain. A batch and its chain's cursor move in one transaction, and only
from the place where the batch was read, so nothing is lost or doubled. Writers take turns, so rows
become visible in the order of their ids, however many replicas there are.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Collection, Sequence
from pathlib import Path
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy.ext.asyncio import AsyncConnection

from gateway.audit.filters import whole_second
from gateway.audit.rows import COLUMNS, MALFORMED, Row, chain_of, rows_of, sound_lines
from gateway.audit.segments import MAX_LINE_BYTES, Head, Segment, list_chains
from gateway.audit.totals import add_to_totals, take_from_totals
from gateway.files import exists
from gateway.store.bulk import insert_rows
from gateway.store.database import Database, DatabaseError
from gateway.store.schema import audit_chains, audit_records, audit_totals

_BATCH_BYTES = 2 * MAX_LINE_BYTES
_BYTES_A_TURN = 256 * 1024
_STEP_ROWS = 2_000
_TURN = sa.select(sa.func.pg_advisory_xact_lock(sa.cast(int.from_bytes(b"audit"), sa.BigInteger)))


class Cursor(NamedTuple):
    segment: int
    position: int


async def read_cursors(connection: AsyncConnection) -> dict[str, Cursor]:
    rows = await connection.execute(audit_chains.select())
    return {row.chain: Cursor(row.segment, row.position) for row in rows}


class AuditIndex:
    def __init__(self, database: Database, folder: Path) -> None:
        self._database, self._folder = database, folder

    async def catch_up(self, only: str | None = None) -> None:
        """Index what the journal holds now, or `only` one chain of it."""
        cursors = await self._cursors()
        for chain, unread in (await asyncio.to_thread(self._unread, cursors)).items():
            if only not in (None, chain):
                continue
            # A cursor is only ever used with the files that were listed for it.
            ahead, cursor, end = unread, cursors.get(chain), _end_of(unread)
            while not await self._follow(ahead, cursor, end):
                moved = await self._cursors()  # by another process, on or back
                cursor = moved.get(chain)
                ahead = (await asyncio.to_thread(self._unread, moved)).get(chain, [])

    async def heads(self) -> list[tuple[str, Head]]:
        async with self._database.reading() as connection:
            rows = await connection.execute(audit_chains.select().where(audit_chains.c.seq > 0))
            return [(row.chain, Head(row.seq, row.time, row.mac)) for row in rows]

    async def forget(self, horizon: str) -> None:
        old = sa.select(audit_records.c.id).where(audit_records.c.time < whole_second(horizon))
        delete = audit_records.delete().where(audit_records.c.id.in_(old.limit(_STEP_ROWS)))
        all_but_the_text = *audit_records.c[COLUMNS[:-1]], sa.null()
        while True:  # in small steps, so that a change of keys never waits long
            async with self._turn() as connection:
                removed = await connection.execute(delete.returning(*all_but_the_text))
                if not (rows := [*map(tuple, removed)]):
                    break
                await take_from_totals(connection, rows)
        present = await asyncio.to_thread(list_chains, self._folder)
        gone = [
            {"gone": chain}
            for chain, head in await self.heads()
            if chain not in present and head.time < horizon
        ]
        if gone:
            async with self._database.writing() as connection:
                await connection.execute(
                    audit_chains.delete().where(audit_chains.c.chain == sa.bindparam("gone")), gone
                )

    async def rebuild(self) -> None:
        """Index the journal afresh. Other replicas' rows are made again from their own text."""
        here = await asyncio.to_thread(list_chains, self._folder)
        async with self._turn() as connection:
            shared = self._database.is_postgres
            others = {*await read_cursors(connection)} - {*here} if shared else set()
            last = await connection.scalar(sa.select(sa.func.max(audit_records.c.id))) or 0
            await connection.execute(audit_totals.delete())
            if others:
                await _copy_rows(connection, others, last)
            await connection.execute(audit_records.delete().where(audit_records.c.id <= last))
            await connection.execute(
                audit_chains.delete().where(audit_chains.c.chain.not_in(others))
            )
        await self.catch_up()

    @contextlib.asynccontextmanager
    async def _turn(self) -> AsyncIterator[AsyncConnection]:
        async with self._database.writing() as connection:
            if self._database.is_postgres:
                await connection.execute(_TURN)
            yield connection

    async def _cursors(self) -> dict[str, Cursor]:
        async with self._database.reading() as connection:
            return await read_cursors(connection)

    def _unread(self, cursors: dict[str, Cursor]) -> dict[str, list[tuple[Segment, int]]]:
        """For each chain, the files that hold more, and their sizes."""
        unread: dict[str, list[tuple[Segment, int]]] = {}
        for chain, segments in list_chains(self._folder).items() if exists(self._folder) else ():
            cursor = cursors.get(chain, Cursor(0, 0))
            for segment in segments:
                size = _size(segment.path) if segment.first_seq >= cursor.segment else 0
                if size and (segment.first_seq, size) > cursor:
                    unread.setdefault(chain, []).append((segment, size))
        return unread

    async def _follow(
        self, unread: list[tuple[Segment, int]], cursor: Cursor | None, end: Cursor
    ) -> bool:
        """Returns False if the chain's cursor was not where it was thought to be."""
        for segment, size in unread:
            position = cursor.position if cursor and cursor.segment == segment.first_seq else 0
            while position < size and (segment.first_seq, position) < end:
                if not (lines := _read_lines(segment.path, position)):
                    break
                position += len(lines)
                moved = Cursor(segment.first_seq, position)
                if not await self._store(segment.chain, cursor, moved, lines):
                    return False
                cursor = moved
        return True

    async def _store(self, chain: str, old: Cursor | None, new: Cursor, batch: bytes) -> bool:
        try:
            last = batch[batch.rfind(b"\n", 0, -1) + 1 :]
            return await self._store_rows(chain, old, new, await _rows_of(batch), last)
        except (*MALFORMED, DatabaseError):
            # Damage is for `verify` to report. It must not keep later records from the index.
            if len(lines := sound_lines(batch.split(b"\n"))) == batch.count(b"\n"):
                raise
            last = lines[-1].encode() if lines else b""
            return await self._store_rows(chain, old, new, rows_of(lines), last)

    async def _store_rows(
        self, chain: str, old: Cursor | None, new: Cursor, rows: Sequence[Row], last_line: bytes
    ) -> bool:
        columns, head = audit_chains.c, Head.of(last_line)
        async with self._turn() as connection:
            if old is None:
                old = Cursor(0, 0)
                start = self._database.insert(audit_chains).values((chain, *old, 0, "", ""))
                await connection.execute(start.on_conflict_do_nothing())
            moved = await connection.execute(
                audit_chains.update()
                .where(columns.chain == chain)
                .where(columns.segment == old.segment, columns.position == old.position)
                .values(**new._asdict(), **(head._asdict() if head else {}))
            )
            if moved.rowcount:
                await _add(connection, rows)
            return bool(moved.rowcount)


async def _rows_of(batch: bytes) -> list[Row]:
    rows: list[Row] = []
    start = 0
    while start < len(batch):
        end = batch.find(b"\n", min(start + _BYTES_A_TURN, len(batch) - 1))
        rows += rows_of(batch[start:end].decode().split("\n"))
        start = end + 1
        await asyncio.sleep(0)  # the proxy shares this loop
    return rows


async def _add(connection: AsyncConnection, rows: Sequence[Row]) -> None:
    await insert_rows(connection, audit_records, COLUMNS, rows)
    await add_to_totals(connection, rows)


async def _copy_rows(connection: AsyncConnection, chains: Collection[str], last: int) -> None:
    ids = audit_records.c.id
    step = first = sa.select(ids, audit_records.c.record).where(ids <= last).order_by(ids)
    while found := (await connection.execute(step.limit(_STEP_ROWS))).all():
        texts = (row.record.encode() for row in found if chain_of(row.record) in chains)
        again = (rows_of(sound_lines(text.split(b"\n"))) for text in texts)
        await _add(connection, [row for rows in again for row in rows])
        step = first.where(ids > found[-1].id)


def _end_of(unread: list[tuple[Segment, int]]) -> Cursor:
    segment, size = unread[-1]
    return Cursor(segment.first_seq, size)


def _size(path: Path) -> int:
    try:
        return path.stat().st_size
    except FileNotFoundError:  # retention was quicker
        return 0


def _read_lines(path: Path, position: int) -> bytes:
    with path.open("rb") as file:
        file.seek(position)
        data = file.read(_BATCH_BYTES)
    return data[: data.rfind(b"\n") + 1]
