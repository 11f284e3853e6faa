"""Inserts thousands of rows with next to no work in Python for each."""

from collections.abc import Sequence
from itertools import chain

import sqlalchemy as sa
from sqlalchemy.ext.asyncio import AsyncConnection

# sqlite3 takes the interpreter's lock again for each statement, which a busy proxy would feel.
_ROWS_A_STATEMENT = 64


async def insert_rows(
    connection: AsyncConnection,
    table: sa.Table,
    columns: Sequence[str],
    rows: Sequence[tuple[object, ...]],
    on_conflict: str = "",
) -> None:
    if not rows:
        return
    names = ", ".join(f'"{name}"' for name in columns)
    into = f"INTO {table.name} ({names})"
    if connection.dialect.name == "postgresql":
        arrays = ", ".join(f"${n}::{table.c[name].type}[]" for n, name in enumerate(columns, 1))
        statement = f"INSERT {into} SELECT * FROM unnest({arrays}) {on_conflict}"  # noqa: S608
        await connection.exec_driver_sql(statement, tuple(zip(*rows, strict=True)))
        return
    marks = f"({', '.join('?' * len(columns))})"
    whole = len(rows) - len(rows) % _ROWS_A_STATEMENT
    for part, size in ((rows[:whole], _ROWS_A_STATEMENT), (rows[whole:], 1)):
        if part:
            # OR FAIL spares SQLite a journal for each statement; the transaction is undone anyway.
            statement = f"INSERT OR FAIL {into} VALUES {', '.join([marks] * size)} {on_conflict}"  # noqa: S608
            values = [tuple(chain(*part[at : at + size])) for at in range(0, len(part), size)]
            await connection.exec_driver_sql(statement, values)
