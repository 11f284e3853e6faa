"""Running sums of the index, by host and by reason, for each month, day and hour.

They change in the transaction that adds or removes the rows. New amounts are written once, as
`FRESH` sums for their hour, which count towards every grain until they are folded into all three.
"""

from collections.abc import Iterable, Sequence

import sqlalchemy as sa
from sqlalchemy.ext.asyncio import AsyncConnection

from gateway.audit.rows import Row
from gateway.store.bulk import insert_rows
from gateway.store.schema import audit_totals

MONTH, DAY, HOUR, MINUTE = 7, 10, 13, 16
"""How many characters of a time name such a period."""
GRAINS = (MONTH, DAY, HOUR)
FRESH = 0
FACETS = ("host", "reason")
KEY = ("facet", "grain", "period", "client", "org", "name")
SUMS = ("allowed", "refused", "would_deny", "bytes_out", "bytes_in", "cost")
VERDICTS = {"allow": 0, "deny": 1, "would_deny": 2}
"""Which of the sums counts each."""

_MAX_FRESH = 10_000
_ADDITIONS = ", ".join(f"{name} = audit_totals.{name} + excluded.{name}" for name in SUMS)
_ON_CONFLICT = f"ON CONFLICT ({', '.join(KEY)}) DO UPDATE SET {_ADDITIONS}"
_ALL_FRESH = f"FROM audit_totals WHERE facet IN {FACETS} AND grain = {FRESH}"
_FOLDING = [
    f"INSERT INTO audit_totals ({', '.join(KEY + SUMS)}) "
    f"SELECT facet, {grain}, substr(period, 1, {grain}), client, org, name, "
    f"{', '.join(f'sum({name})' for name in SUMS)} {_ALL_FRESH} "
    f"GROUP BY 1, 3, 4, 5, 6 {_ON_CONFLICT}"
    for grain in GRAINS
]

Sums = dict[tuple[str, ...], list[int]]
"""By period, client, organisation and name."""


async def add_to_totals(connection: AsyncConnection, rows: Iterable[Row]) -> None:
    await insert_rows(connection, audit_totals, KEY + SUMS, fresh_totals(rows), _ON_CONFLICT)
    fresh = await connection.exec_driver_sql(f"SELECT count(*) {_ALL_FRESH}")
    if fresh.scalar_one() > _MAX_FRESH:
        await _fold(connection)


async def take_from_totals(connection: AsyncConnection, rows: Sequence[Row]) -> None:
    taken = [(*each[:6], *(-amount for amount in each[6:])) for each in fresh_totals(rows)]
    await insert_rows(connection, audit_totals, KEY + SUMS, taken, _ON_CONFLICT)
    await _fold(connection)
    columns = audit_totals.c
    await connection.execute(
        audit_totals.delete().where(
            columns.facet.in_(FACETS),
            columns.grain.in_(GRAINS),
            columns.period <= max(row[0] for row in rows),
            sa.and_(*(columns[name] == 0 for name in SUMS)),
        )
    )


async def _fold(connection: AsyncConnection) -> None:
    for statement in (*_FOLDING, f"DELETE {_ALL_FRESH}"):
        await connection.exec_driver_sql(statement)


def fresh_totals(rows: Iterable[Row]) -> list[Row]:
    return [
        (facet, FRESH, *key, *amounts)
        for facet, sums in zip(FACETS, sums_by(HOUR, rows), strict=True)
        for key, amounts in sums.items()
    ]


def sums_by(grain: int, rows: Iterable[Row]) -> tuple[Sums, Sums]:
    """For each of the `FACETS`."""
    hosts: Sums = {}
    reasons: Sums = {}
    for time, client, org, host, reason, verdict, _, _, _, _, count, sent, got, cost, _ in rows:
        period, place = time[:grain], VERDICTS.get(verdict)
        for sums, key in (
            (hosts, (period, client, org, host)),
            (reasons, (period, client, org, reason)),
        ):
            amounts = sums.get(key) or sums.setdefault(key, [0, 0, 0, 0, 0, 0])
            if place is not None:
                amounts[place] += count
            if sent or got or cost:
                amounts[3] += sent
                amounts[4] += got
                amounts[5] += cost
    return hosts, reasons
