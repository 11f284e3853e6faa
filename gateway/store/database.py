"""The database, SQLite or PostgreSQL, behind the same few doors."""

import asyncio
import contextlib
import sqlite3
import time
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import TYPE_CHECKING

import sqlalchemy as sa
from sqlalchemy.dialects import sqlite
from sqlalchemy.engine.interfaces import DBAPIConnection
from sqlalchemy.ext.asyncio import AsyncConnection, AsyncEngine, create_async_engine

from gateway.errors import Failure, SettingsError
from gateway.files import exists, locked, make_private_folder
from gateway.settings.database import postgres_url
from gateway.settings.model import ServerSettings
from gateway.store.migrate import migrate

if TYPE_CHECKING:
    from sqlalchemy.dialects import postgresql

_BUSY_SECONDS = 30
_DOUBT_SECONDS = 30
_FROZEN_REPLICA = "SET LOCAL idle_in_transaction_session_timeout = 10000"
"""A replica that freezes must not keep its locks."""


class DatabaseError(Failure):
    """It is down, too slow, or refused a statement."""


class Database:
    def __init__(
        self,
        engine: AsyncEngine,
        name: str,
        cut: Callable[[], None] = lambda: None,
        at_hand: sqlite3.Connection | None = None,
    ) -> None:
        self._engine, self._name, self.cut_connections = engine, name, cut
        self._at_hand = at_hand
        self.is_postgres = engine.dialect.name == "postgresql"
        self._only_writer = asyncio.Lock()
        self._doubted_until = 0.0

    @property
    def seems_up(self) -> bool:
        """Whether its last use went well. The poll for changed keys keeps this current."""
        return time.monotonic() >= self._doubted_until

    def insert(self, table: sa.Table) -> postgresql.Insert | sqlite.Insert:
        """One that takes `on_conflict_...`."""
        if not self.is_postgres:
            return sqlite.insert(table)
        from sqlalchemy.dialects import postgresql

        return postgresql.insert(table)

    async def poll(self, statement: str, patience_seconds: float) -> int:
        """One number that is read over and over."""
        # A trip to SQLite's thread costs fifty times the read, so it is made only to wait.
        if self._at_hand:
            with contextlib.suppress(sqlite3.Error):
                [(number,)] = self._at_hand.execute(statement)
                self._doubted_until = 0
                return int(number)
        async with self.reading(patience_seconds) as connection:
            return int((await connection.exec_driver_sql(statement)).scalar_one())

    @contextlib.asynccontextmanager
    async def reading(self, patience_seconds: float = 0) -> AsyncIterator[AsyncConnection]:
        """Quick work says how long it may take. Past that, the connections are taken for dead."""
        watch = None
        try:
            async with self._engine.connect() as connection:
                if patience_seconds:
                    watch = asyncio.get_running_loop().call_later(
                        patience_seconds, self.cut_connections
                    )
                yield connection
        except (sa.exc.DBAPIError, sa.exc.TimeoutError, OSError) as error:
            self._doubted_until = time.monotonic() + _DOUBT_SECONDS
            cause = str(getattr(error, "orig", error)) or "it did not answer in time"
            raise DatabaseError(f"the database {self._name} cannot be used: {cause}") from error
        else:
            self._doubted_until = 0
        finally:
            if watch:
                watch.cancel()

    @contextlib.asynccontextmanager
    async def writing(self, patience_seconds: float = 0) -> AsyncIterator[AsyncConnection]:
        """One transaction."""
        # SQLite has one writer, and would have the others sleep and try again.
        turn = contextlib.nullcontext() if self.is_postgres else self._only_writer
        async with turn, self.reading(patience_seconds) as connection:
            await connection.exec_driver_sql(
                _FROZEN_REPLICA if self.is_postgres else "BEGIN IMMEDIATE"
            )
            yield connection
            await connection.commit()

    @contextlib.asynccontextmanager
    async def snapshot(self) -> AsyncIterator[AsyncConnection]:
        """A connection whose queries all see the database as it was at one moment."""
        async with self.reading() as connection:
            if self.is_postgres:
                await connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
                # A rare value and a common one need different plans.
                await connection.exec_driver_sql("SET LOCAL plan_cache_mode = force_custom_plan")
                await connection.exec_driver_sql("SET LOCAL jit = off")
            else:
                await connection.exec_driver_sql("BEGIN")
            yield connection

    async def aclose(self) -> None:
        self.cut_connections()
        if self._at_hand:
            self._at_hand.close()
        await self._engine.dispose()


def database_path(data_dir: Path) -> Path:
    return data_dir / "egressgate.db"


@contextlib.asynccontextmanager
async def open_database(server: ServerSettings) -> AsyncIterator[Database]:
    """With its schema brought up to date."""
    url, path = postgres_url(server), database_path(server.data_dir)
    try:
        make_private_folder(server.data_dir)
        if not (url or exists(path)):
            path.touch(0o600)
    except OSError as error:
        problem = f"cannot use {server.data_dir}: {error.strerror}"
        raise SettingsError(f"server.data_dir: {problem}") from error
    if url:
        from gateway.store.postgres import Postgres

        postgres = Postgres(url)
        database = Database(postgres.engine, "in server.database_url", postgres.cut_connections)
    else:
        database = Database(_sqlite_engine(path), str(path), at_hand=_connect_at_hand(path))
    async with contextlib.aclosing(database):
        with locked(server.data_dir):
            async with database.reading() as connection:
                await connection.run_sync(migrate)
        yield database


def _connect_at_hand(path: Path) -> sqlite3.Connection | None:
    """It never waits for a lock, since it is used on the event loop."""
    with contextlib.suppress(sqlite3.Error):  # the engine will say what is wrong
        return sqlite3.connect(path, timeout=0)
    return None


def _sqlite_engine(path: Path) -> AsyncEngine:
    engine = create_async_engine(
        sa.URL.create("sqlite+aiosqlite", database=str(path)),
        # A cached statement would keep its last values, and those may be whole pages.
        connect_args={"timeout": _BUSY_SECONDS, "cached_statements": 0},
        pool_use_lifo=True,  # a connection's pages stay cached only until another one writes
        hide_parameters=True,
    )
    sa.event.listen(engine.sync_engine, "connect", _tune)
    return engine


def _tune(connection: DBAPIConnection, record: object) -> None:
    # Readers, such as the poll for revoked keys, then never wait for the indexer.
    connection.cursor().execute("PRAGMA journal_mode = WAL")
    # Room for the pages that one batch of audit records touches, so that each is written once.
    connection.cursor().execute("PRAGMA cache_size = -16384")
    # That is for each connection, so this bounds them all together.
    connection.cursor().execute(f"PRAGMA soft_heap_limit = {24 << 20}")
    connection.cursor().execute("PRAGMA wal_autocheckpoint = 8192")
