"""Running sums of the index, by host and by reason, for each month, day and hour.

They change in the transaction that adds or removes the rows, so they always equal the rows' sums.
"""

from collections.abc import Iterable, Sequence
from operator import add

import sqlalchemy as sa
from sqlalchemy.ext.asyncio import AsyncConnection

from gateway.audit.rows import Row
from gateway.store.bulk import insert_rows
from gateway.store.schema import audit_totals

MONTH, DAY, HOUR, MINUTE = 7, 10, 13, 16
"""How many characters of a time name such a period."""
GRAINS = (MONTH, DAY, HOUR)
FACETS = ("host", "reason")
KEY = ("facet", "grain", "period", "client", "org", "name")
SUMS = ("allowed", "refused", "would_deny", "bytes_out", "bytes_in", "cost")
VERDICTS = {"allow": 0, "deny": 1, "would_deny": 2}
"""Which of the sums counts each."""

_ADDITIONS = ", ".join(f"{name} = audit_totals.{name} + excluded.{name}" for name in SUMS)
_ON_CONFLICT = f"ON CONFLICT ({', '.join(KEY)}) DO UPDATE SET {_ADDITIONS}"

Sums = dict[tuple[str, ...], list[int]]


async def add_to_totals(connection: AsyncConnection, rows: Iterable[Row]) -> None:
    await insert_rows(connection, audit_totals, KEY + SUMS, totals_of(rows), _ON_CONFLICT)


async def take_from_totals(connection: AsyncConnection, rows: Sequence[Row]) -> None:
    taken = [(*each[:6], *(-amount for amount in each[6:])) for each in totals_of(rows)]
    await insert_rows(connection, audit_totals, KEY + SUMS, taken, _ON_CONFLICT)
    columns = audit_totals.c
    await connection.execute(
        audit_totals.delete().where(
            columns.facet.in_(FACETS),
            columns.grain.in_(GRAINS),
            columns.period <= max(row[0] for row in rows),
            sa.and_(*(columns[name] == 0 for name in SUMS)),
        )
    )


def totals_of(rows: Iterable[Row]) -> list[Row]:
    totals = []
    for facet, sums in zip(FACETS, sums_by(HOUR, rows), strict=True):
        for grain in reversed(GRAINS):
            sums = sums if grain == HOUR else _coarser(sums, grain)
            totals += [(facet, grain, *key, *amounts) for key, amounts in sums.items()]
    return totals


def sums_by(grain: int, rows: Iterable[Row]) -> tuple[Sums, Sums]:
    """For each facet, by period, client, organisation and name."""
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


def _coarser(finer: Sums, grain: int) -> Sums:
    sums: Sums = {}
    for (period, client, org, name), amounts in finer.items():
        known = sums.get(key := (period[:grain], client, org, name))
        sums[key] = [*map(add, known, amounts)] if known else amounts
    return sums
