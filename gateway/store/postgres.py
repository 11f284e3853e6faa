"""Reaches PostgreSQL by a URL as libpq writes it, `sslmode` and all."""

import asyncpg
from sqlalchemy.ext.asyncio import create_async_engine

from gateway.errors import SettingsError
from gateway.settings.database import NOT_VALID

_CONNECT_SECONDS = 5
_STATEMENT_SECONDS = 120
_CONNECTIONS = 10


class Postgres:
    def __init__(self, url: str) -> None:
        self._url = url
        self._open: set[asyncpg.Connection[asyncpg.Record]] = set()
        self.engine = create_async_engine(
            "postgresql+asyncpg://",
            async_creator=self._connect,
            pool_size=_CONNECTIONS,
            max_overflow=0,
            pool_timeout=_CONNECT_SECONDS,
            pool_use_lifo=True,
            hide_parameters=True,
        )

    def cut_connections(self) -> None:
        """After a failover they may all lead nowhere, and a polite close would wait on each."""
        while self._open:
            self._open.pop().terminate()

    async def _connect(self) -> object:
        try:
            connection = await asyncpg.connect(
                self._url, timeout=_CONNECT_SECONDS, command_timeout=_STATEMENT_SECONDS
            )
        except ValueError as error:  # its text may quote the URL
            raise SettingsError(NOT_VALID) from error
        except (
            asyncpg.PostgresError,
            asyncpg.InterfaceError,
            asyncpg.InternalClientError,
        ) as error:
            raise ConnectionError(str(error)) from error
        self._open = {each for each in self._open if not each.is_closed()} | {connection}
        return connection
