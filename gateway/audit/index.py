"""The journal's copy in the database, for queries.

Any process may index any chain. A batch and its chain's cursor move in one transaction, and only
from the place where the batch was read, so nothing is lost or doubled.
"""

import asyncio
import re
from functools import partial
from pathlib import Path
from typing import NamedTuple

import sqlalchemy as sa

from gateway.audit.segments import MAX_LINE_BYTES, Head, Segment, list_chains
from gateway.store.database import Database, DatabaseError
from gateway.store.schema import audit_chains, audit_records

_BATCH_BYTES = 2 * MAX_LINE_BYTES
_DELETE_ROWS = 10_000
_INDEXED_FIELDS = ("time", "event", "request_id", "client", "org", "host", "verdict")
# We write none, and PostgreSQL's text cannot hold one.
_NUL = re.compile(rb"(?<!\\)(?:\\\\)*\\u0000")


def _insert_batch(*, postgres: bool) -> sa.Insert:
    """The database takes the records apart, which costs Python nothing for each."""
    batch = sa.bindparam("batch", type_=sa.Text)
    if postgres:
        lines = sa.func.json_array_elements(sa.cast(batch, sa.JSON))
        line = lines.table_valued("value").c.value
        field = partial(sa.func.json_extract_path_text, line)
    else:
        line = sa.func.json_each(batch).table_valued("value").c.value
        field = partial(sa.func.json_extract, line)
    fields = {name: field(name if postgres else f"$.{name}") for name in _INDEXED_FIELDS}
    records = sa.select(*fields.values(), sa.cast(line, sa.Text))
    return audit_records.insert().from_select(
        [*fields, "record"], records.where(fields["time"].is_not(None))
    )


class Cursor(NamedTuple):
    segment: int
    position: int


class AuditIndex:
    def __init__(self, database: Database, folder: Path) -> None:
        self._database, self._folder = database, folder
        self._insert_batch = _insert_batch(postgres=database.is_postgres)

    async def catch_up(self, only: str | None = None) -> None:
        """Index what the journal holds now, or `only` one chain of it."""
        async with self._database.reading() as connection:
            rows = await connection.execute(audit_chains.select())
            cursors = {row.chain: Cursor(row.segment, row.position) for row in rows}
        for chain, unread in (await asyncio.to_thread(self._unread, cursors)).items():
            if only in (None, chain):
                await self._follow(unread, cursors.get(chain))

    async def heads(self) -> list[tuple[str, Head]]:
        async with self._database.reading() as connection:
            rows = await connection.execute(audit_chains.select().where(audit_chains.c.seq > 0))
            return [(row.chain, Head(row.seq, row.time, row.mac)) for row in rows]

    async def forget(self, horizon: str) -> None:
        old = sa.select(audit_records.c.id).where(audit_records.c.time < horizon)
        delete = audit_records.delete().where(audit_records.c.id.in_(old.limit(_DELETE_ROWS)))
        while True:  # in small steps, so that a change of keys never waits long
            async with self._database.writing() as connection:
                if not (await connection.execute(delete)).rowcount:
                    break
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

    def _unread(self, cursors: dict[str, Cursor]) -> dict[str, list[tuple[Segment, int]]]:
        """For each chain, the files that hold more, and their sizes."""
        unread: dict[str, list[tuple[Segment, int]]] = {}
        for chain, segments in list_chains(self._folder).items() if self._folder.exists() else ():
            cursor = cursors.get(chain, Cursor(0, 0))
            for segment in segments:
                size = _size(segment.path) if segment.first_seq >= cursor.segment else 0
                if size and (segment.first_seq, size) > cursor:
                    unread.setdefault(chain, []).append((segment, size))
        return unread

    async def _follow(self, unread: list[tuple[Segment, int]], cursor: Cursor | None) -> None:
        for segment, size in unread:
            position = cursor.position if cursor and cursor.segment == segment.first_seq else 0
            while position < size and (lines := _read_lines(segment.path, position)):
                position += len(lines)
                moved = Cursor(segment.first_seq, position)
                cursor = await self._store(segment.chain, cursor, moved, lines)
                if cursor != moved:  # another process was first; go on from where it is
                    ahead = [each for each in unread if (each[0].first_seq, each[1]) > cursor]
                    return await self._follow(ahead, cursor)
        return None

    async def _store(self, chain: str, old: Cursor | None, new: Cursor, lines: bytes) -> Cursor:
        """Returns where the chain's cursor now stands."""
        try:
            return await self._store_whole(chain, old, new, lines)
        except (UnicodeDecodeError, DatabaseError) as error:
            # Damage is for `verify` to report. It must not keep later records from the index.
            sound = b"".join(line for line in lines.splitlines(True) if _is_sound(line))
            if sound == lines:
                raise error from None
            return await self._store_whole(chain, old, new, sound)

    async def _store_whole(
        self, chain: str, old: Cursor | None, new: Cursor, lines: bytes
    ) -> Cursor:
        columns = audit_chains.c
        head = Head.of(lines[lines.rfind(b"\n", 0, -1) + 1 :])
        batch = (b"[%b]" % lines[:-1].replace(b"\n", b",")).decode()
        this_chain = columns.chain == chain
        async with self._database.writing() as connection:
            if old is None:
                old = Cursor(0, 0)
                start = self._database.insert(audit_chains).values((chain, *old, 0, "", ""))
                await connection.execute(start.on_conflict_do_nothing())
            moved = await connection.execute(
                audit_chains.update()
                .where(this_chain, columns.segment == old.segment, columns.position == old.position)
                .values(**new._asdict(), **(head._asdict() if head else {}))
            )
            if not moved.rowcount:
                place = sa.select(columns.segment, columns.position).where(this_chain)
                return Cursor(*(await connection.execute(place)).one())
            await connection.execute(self._insert_batch, {"batch": batch})
        return new


def _is_sound(line: bytes) -> bool:
    return Head.of(line) is not None and not _NUL.search(line)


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
