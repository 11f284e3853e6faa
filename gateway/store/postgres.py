"""Reaches PostgreSQL by a URL as libpq writes it, `sslmode` and all."""

from sqlalchemy.ext.asyncio import AsyncEngine, create_async_engine

from gateway.errors import SettingsError
from gateway.settings.database import NOT_VALID

_CONNECT_SECONDS = 5
_STATEMENT_SECONDS = 120
_CONNECTIONS = 10


def postgres_engine(url: str) -> AsyncEngine:
    import asyncpg

    async def connect() -> object:
        try:
            return await asyncpg.connect(
                url, timeout=_CONNECT_SECONDS, command_timeout=_STATEMENT_SECONDS
            )
        except ValueError as error:  # its text may quote the URL
            raise SettingsError(NOT_VALID) from error
        except (
            asyncpg.PostgresError,
            asyncpg.InterfaceError,
            asyncpg.InternalClientError,
        ) as error:
            raise ConnectionError(str(error)) from error

    return create_async_engine(
        "postgresql+asyncpg://",
        async_creator=connect,
        pool_size=_CONNECTIONS,
        max_overflow=0,
        pool_timeout=_CONNECT_SECONDS,
        pool_use_lifo=True,
        hide_parameters=True,
    )
