"""Brings the schema up to date, once, however many processes start together."""

import sqlalchemy as sa

from gateway.errors import Failure
from gateway.store.schema import REVISION

_LOCK = int.from_bytes(b"egress")


def migrate(connection: sa.Connection, revision: str = REVISION) -> None:
    if _revision_of(connection) == revision:
        return

    from alembic import command, config  # half a second, so only when there is work for it

    if connection.dialect.name == "postgresql":
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(sa.cast(_LOCK, sa.BigInteger))))
    else:
        connection.exec_driver_sql("BEGIN IMMEDIATE")  # sqlite3 opens no transaction for DDL
    settings = config.Config(attributes={"connection": connection})
    settings.set_main_option("script_location", "gateway.store:migrations")
    command.upgrade(settings, revision)
    connection.commit()


def _revision_of(connection: sa.Connection) -> str | None:
    found: str | None = None
    if sa.inspect(connection).has_table("alembic_version"):
        found = connection.scalar(sa.text("SELECT version_num FROM alembic_version"))
    if found and found > REVISION:
        raise Failure("the database was written by a newer egressgate; upgrade this one")
    return found
