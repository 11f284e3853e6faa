"""Each organisation's wallet. Every change locks the wallet's row, so processes take turns."""

from collections import Counter
from collections.abc import Collection, Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy.ext.asyncio import AsyncConnection

from gateway.accounts.money import as_dollars, show_dollars
from gateway.errors import Failure
from gateway.store.database import Database
from gateway.store.schema import audit_records, ledger, reservations, wallets
from gateway.times import stamp
from policy.net.identity import ID_START

_PATIENCE_SECONDS = 5
_MAX_BALANCE = 10**18
_STEP_ROWS = 200
_LAPSED_KEPT_SECONDS = 30 * 86_400
"""Until then, the journal of the process that made one may still turn up."""


class Reservation(NamedTuple):
    request_id: str
    org: str
    amount: int


class Charge(NamedTuple):
    """Ends a request's reservation. Making one twice changes nothing."""

    request_id: str
    org: str
    amount: int
    client: str


class Standing(NamedTuple):
    org: str
    balance: int
    reserved: int

    @property
    def in_dollars(self) -> dict[str, object]:
        org, balance, reserved = self
        return {"org": org, "balance": as_dollars(balance), "reserved": as_dollars(reserved)}


class Entry(NamedTuple):
    time: str
    amount: int
    client: str | None
    request_id: str | None


class Wallets:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def add(self, org: str, amount: int) -> Standing:
        async with self._database.writing() as connection:
            opening = self._database.insert(wallets).values(org=org, balance=0)
            await connection.execute(opening.on_conflict_do_nothing())
            balance = (await self._lock(connection, [org]))[org]
            free = balance - (await _reserved(connection, [org]))[org]
            if amount < 0 and free < -amount:
                raise Failure(f"{org} has only {show_dollars(free)} that can be taken out")
            if balance + amount > _MAX_BALANCE:
                raise Failure(f"a wallet holds at most {show_dollars(_MAX_BALANCE)}")
            await connection.execute(ledger.insert().values(time=stamp(), org=org, amount=amount))
            await _move(connection, org, amount)
        return Standing(org, balance + amount, balance - free)

    async def standings(self, org: str | None = None) -> list[Standing]:
        query = wallets.select().order_by(wallets.c.org)
        async with self._database.reading() as connection:
            rows = await connection.execute(query.where(wallets.c.org == org) if org else query)
            balances = ({org: 0} if org else {}) | {row.org: row.balance for row in rows}
            reserved = await _reserved(connection, balances)
        return [Standing(name, balance, reserved[name]) for name, balance in balances.items()]

    async def entries(self, org: str, limit: int) -> list[Entry]:
        """The newest, oldest first."""
        query = sa.select(*(ledger.c[name] for name in Entry._fields)).where(ledger.c.org == org)
        async with self._database.reading() as connection:
            rows = await connection.execute(query.order_by(ledger.c.id.desc()).limit(limit))
            return [Entry(*row) for row in rows][::-1]

    async def transact(
        self, moves: Sequence[Reservation | Charge], lease_seconds: float
    ) -> list[bool]:
        """Whether each was made. A charge always is, since its work has been done."""
        async with self._database.writing(_PATIENCE_SECONDS) as connection:
            balances = await self._lock(connection, {move.org for move in moves})
            spent = await self._charge(connection, [m for m in moves if isinstance(m, Charge)])
            taken, granted = await _reserved(connection, balances), {}
            for move in moves:
                free = balances.get(move.org, 0) - spent[move.org] - taken[move.org]
                if isinstance(move, Reservation) and move.amount <= free:
                    taken[move.org] += move.amount
                    granted[move.request_id] = move._asdict() | {"expires": _after(lease_seconds)}
            if granted:
                await connection.execute(reservations.insert(), list(granted.values()))
        return [isinstance(move, Charge) or move.request_id in granted for move in moves]

    async def renew(self, live: Collection[Reservation], lease_seconds: float) -> None:
        renewal = reservations.update().where(reservations.c.request_id == sa.bindparam("id"))
        async with self._database.writing(_PATIENCE_SECONDS) as connection:
            await self._lock(connection, {each.org for each in live})
            await connection.execute(
                renewal.values(expires=_after(lease_seconds)),
                [{"id": each.request_id} for each in live],
            )

    async def owed(self) -> list[Charge]:
        """Some of the work that the journal shows as done, and whose process never charged it."""
        held, row = reservations.c, audit_records.c
        # Calls that share a row of the index cost the same: see `audit.rows`.
        may_hold = row.request_id.in_(
            (held.request_id, sa.func.substr(held.request_id, 1, ID_START))
        )
        holds = row.record.contains('"request_id":"' + held.request_id + '"')
        is_a_call = row.event + "" == "request"  # keeps SQLite off the index of events
        query = (
            sa.select(held.request_id, held.org, row.cost // row["count"], row.client)
            .join_from(reservations, audit_records, may_hold & holds)
            .where(held.expires < stamp(), is_a_call, row.cost > 0)
        )
        async with self._database.reading() as connection:
            return [Charge(*row) for row in await connection.execute(query.limit(_STEP_ROWS))]

    async def forget_lapsed(self) -> None:
        old = reservations.c.expires < _after(-_LAPSED_KEPT_SECONDS)
        async with self._database.writing() as connection:
            await connection.execute(reservations.delete().where(old))

    async def _lock(self, connection: AsyncConnection, orgs: Collection[str]) -> dict[str, int]:
        query = wallets.select().where(wallets.c.org.in_(orgs)).order_by(wallets.c.org)
        return {row.org: row.balance for row in await connection.execute(query.with_for_update())}

    async def _charge(self, connection: AsyncConnection, charges: list[Charge]) -> Counter[str]:
        spent: Counter[str] = Counter()
        if charges:
            ended = reservations.c.request_id.in_([charge.request_id for charge in charges])
            await connection.execute(reservations.delete().where(ended))
        due = {
            charge.request_id: charge._asdict() | {"time": stamp(), "amount": -charge.amount}
            for charge in charges
            if charge.amount
        }
        if due:
            insert = self._database.insert(ledger).on_conflict_do_nothing()
            made = insert.returning(ledger.c.org, ledger.c.amount)
            for row in await connection.execute(made, list(due.values())):
                spent[row.org] -= row.amount
        for org, amount in spent.items():
            await _move(connection, org, -amount)
        return spent


async def _reserved(connection: AsyncConnection, orgs: Collection[str]) -> Counter[str]:
    columns = reservations.c
    rows = await connection.execute(
        sa.select(columns.org, sa.func.sum(columns.amount))
        .where(columns.org.in_(list(orgs)), columns.expires > stamp())
        .group_by(columns.org)
    )
    return Counter({org: int(amount) for org, amount in rows})


async def _move(connection: AsyncConnection, org: str, amount: int) -> None:
    await connection.execute(
        wallets.update().where(wallets.c.org == org).values(balance=wallets.c.balance + amount)
    )


def _after(seconds: float) -> str:
    return stamp(datetime.now(UTC) + timedelta(seconds=seconds))
