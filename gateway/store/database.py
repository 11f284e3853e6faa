"""Opens the database and brings its schema up to date."""

import contextlib
from collections.abc import AsyncIterator
from pathlib import Path

import sqlalchemy as sa
from sqlalchemy.engine.interfaces import DBAPIConnection
from sqlalchemy.ext.asyncio import AsyncEngine, create_async_engine

from gateway.errors import Failure, SettingsError
from gateway.files import locked, make_private_folder
from gateway.store.schema import REVISION

_BUSY_SECONDS = 30


def database_path(data_dir: Path) -> Path:
    return data_dir / "egressgate.db"


@contextlib.asynccontextmanager
async def open_database(data_dir: Path) -> AsyncIterator[AsyncEngine]:
    path = database_path(data_dir)
    try:
        make_private_folder(data_dir)
        if not path.exists():
            path.touch(0o600)
    except OSError as error:
        raise SettingsError(f"server.data_dir: cannot use {data_dir}: {error.strerror}") from error
    engine = create_async_engine(
        sa.URL.create("sqlite+aiosqlite", database=str(path)),
        connect_args={"timeout": _BUSY_SECONDS},
        hide_parameters=True,
    )
    sa.event.listen(engine.sync_engine, "connect", _tune)
    try:
        with locked(data_dir):
            async with engine.connect() as connection:
                await connection.run_sync(_migrate)
        yield engine
    except sa.exc.DBAPIError as error:
        raise Failure(f"the database {path} cannot be used: {error.orig}") from error
    finally:
        await engine.dispose()


def _tune(connection: DBAPIConnection, record: object) -> None:
    # Readers, such as the poll for revoked keys, then never wait for the indexer.
    connection.cursor().execute("PRAGMA journal_mode = WAL")


def _migrate(connection: sa.Connection) -> None:
    found = None
    if sa.inspect(connection).has_table("alembic_version"):
        found = connection.scalar(sa.text("SELECT version_num FROM alembic_version"))
    if found == REVISION:
        return
    if found and found > REVISION:
        raise Failure("the database was written by a newer egressgate; upgrade this one")

    from alembic import command, config  # half a second, so only when there is work for it

    settings = config.Config(attributes={"connection": connection})
    settings.set_main_option("script_location", "gateway.store:migrations")
    connection.exec_driver_sql("BEGIN IMMEDIATE")  # sqlite3 opens no transaction for DDL
    command.upgrade(settings, "head")
    connection.commit()
