"""Keys kept in the database. Only a hash of each is stored."""

import contextlib
import secrets
from collections.abc import AsyncIterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy.ext.asyncio import AsyncConnection

from gateway.accounts.roster import Grant, digest_of
from gateway.errors import Failure
from gateway.store.database import Database
from gateway.store.revisions import Revision
from gateway.store.schema import keys
from gateway.times import stamp

POLL_SECONDS = 0.2
"""How often a running gateway looks for changed keys."""

_PATIENCE_SECONDS = 2
_REVISION = Revision("keys")


class StoredKey(NamedTuple):
    digest: str
    hint: str
    grant: Grant
    created: str
    revoked: str | None

    @property
    def status(self) -> str:
        if self.revoked:
            return "revoked"
        return "expired" if self.grant.expires and self.grant.expires <= stamp() else "active"

    @property
    def facts(self) -> dict[str, Any]:
        """All that may be shown of it."""
        first = {"name": self.grant.name, "hint": self.hint, "status": self.status}
        return first | self.grant._asdict() | {"created": self.created, "revoked": self.revoked}


class KeyStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def revision(self) -> int:
        return await _REVISION.read(self._database, _PATIENCE_SECONDS)

    async def all(self) -> list[StoredKey]:
        async with self._database.reading() as connection:
            return await _select(connection, sa.true())

    async def active(self) -> list[StoredKey]:
        async with self._database.reading(_PATIENCE_SECONDS) as connection:
            return await _select(connection, _is_active())

    async def create(self, grant: Grant) -> str:
        async with changing_credentials(self._database) as connection:
            if await _select(connection, _is_active(grant.name)):
                raise Failure(f"{grant.name} already has a key; rotate it, or revoke it first")
            return await _insert(connection, grant)

    async def create_first(self, grants: Sequence[Grant]) -> list[str]:
        """Create keys only if there has never been one, so that revoking all makes no new ones."""
        async with changing_credentials(self._database) as connection:
            if await connection.scalar(sa.select(keys.c.digest).limit(1)):
                return []
            return [await _insert(connection, grant) for grant in grants]

    async def rotate(self, name: str, overlap: timedelta, expires: str | None = None) -> str:
        """Issue a successor with the same grant. The older keys last for the overlap at most."""
        ends = stamp(datetime.now(UTC) + overlap)
        async with changing_credentials(self._database) as connection:
            grant = (await _active_or_fail(connection, name))[-1].grant
            outlives = sa.or_(keys.c.expires.is_(None), keys.c.expires > ends)
            await connection.execute(
                keys.update().where(_is_active(name), outlives).values(expires=ends)
            )
            return await _insert(connection, grant._replace(expires=expires or grant.expires))

    async def revoke(self, name: str) -> int:
        async with changing_credentials(self._database) as connection:
            count = len(await _active_or_fail(connection, name))
            await connection.execute(keys.update().where(_is_active(name)).values(revoked=stamp()))
            return count


@contextlib.asynccontextmanager
async def changing_credentials(database: Database) -> AsyncIterator[AsyncConnection]:
    """Raising the revision tells every process, and doing it first makes changes take turns."""
    async with database.writing() as connection:
        await _REVISION.advance(database, connection)
        yield connection


def _is_active(name: str | None = None) -> sa.ColumnElement[bool]:
    unexpired = sa.or_(keys.c.expires.is_(None), keys.c.expires > stamp())
    return sa.and_(keys.c.revoked.is_(None), unexpired, keys.c.name == name if name else sa.true())


async def _select(connection: AsyncConnection, where: sa.ColumnElement[bool]) -> list[StoredKey]:
    rows = await connection.execute(keys.select().where(where).order_by(keys.c.created))
    return [
        StoredKey(
            row.digest,
            row.hint,
            Grant(row.name, row.org, row.policy, row.scopes, row.expires),
            row.created,
            row.revoked,
        )
        for row in rows
    ]


async def _active_or_fail(connection: AsyncConnection, name: str) -> list[StoredKey]:
    if found := await _select(connection, _is_active(name)):
        return found
    raise Failure(f"there is no active key named {name}; `egressgate keys list` shows them")


async def _insert(connection: AsyncConnection, grant: Grant) -> str:
    key = f"eg_{secrets.token_hex(24)}"
    digest = digest_of(key.encode()).hex()
    await connection.execute(
        keys.insert().values(digest=digest, hint=key[:9], created=stamp(), **grant._asdict())
    )
    return key
