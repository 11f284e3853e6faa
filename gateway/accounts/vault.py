"""Secrets kept in the database, under a master key that is kept somewhere else."""

import hashlib
import os
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import sqlalchemy as sa

from gateway.accounts.keys import changing_credentials
from gateway.errors import Failure, SettingsError
from gateway.settings import Settings
from gateway.settings.made_keys import key_made_here
from gateway.settings.services import MODEL_KINDS
from gateway.settings.values import StoredSecrets
from gateway.store.database import Database
from gateway.store.schema import secrets
from gateway.times import stamp

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

OPERATOR = ""
"""In place of an organisation, for a secret that the settings refer to."""

_SETTING = "secrets.master_key"
_NONCE_BYTES = 12


class Listed(NamedTuple):
    name: str
    org: str
    updated: str


def check_own_key_fits(settings: Settings, provider: str) -> str:
    """Raises `ValueError` unless an organisation can have its own key for this profile."""
    if provider not in settings.providers:
        raise ValueError(f"such a key is for a provider, and there is no [providers.{provider}]")
    if settings.providers[provider].kind in MODEL_KINDS:
        raise ValueError("a model is always called with the operator's key")
    return provider


class Vault:
    def __init__(self, database: Database, settings: Settings) -> None:
        self._database, self._settings = database, settings
        self._is_empty = False

    async def open_all(self) -> StoredSecrets:
        """The master key is needed only if there are any. Raises `SettingsError` if it is wrong."""
        async with self._database.reading() as connection:
            rows = (await connection.execute(secrets.select())).all()
        self._is_empty = not rows
        return {(row.org, row.name): self._open(row.org, row.name, row.sealed) for row in rows}

    async def put(self, org: str, name: str, value: str) -> None:
        await self.open_all()  # so that all are under one key
        nonce = os.urandom(_NONCE_BYTES)
        sealed = nonce + self._cipher.encrypt(nonce, value.encode(), _label(org, name))
        fields = {"sealed": sealed, "updated": stamp()}
        insert = self._database.insert(secrets).values(org=org, name=name, **fields)
        async with changing_credentials(self._database) as connection:
            await connection.execute(
                insert.on_conflict_do_update(index_elements=["org", "name"], set_=fields)
            )

    async def remove(self, org: str, name: str) -> None:
        async with changing_credentials(self._database) as connection:
            this = sa.and_(secrets.c.org == org, secrets.c.name == name)
            if not (await connection.execute(secrets.delete().where(this))).rowcount:
                raise Failure("there is no such secret; `egressgate secrets list` shows them")

    async def listed(self) -> list[Listed]:
        query = sa.select(*(secrets.c[name] for name in Listed._fields)).order_by("org", "name")
        async with self._database.reading() as connection:
            return [Listed(*row) for row in await connection.execute(query)]

    @cached_property
    def _cipher(self) -> AESGCM:
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM

        settings = self._settings
        secret = settings.secrets.master_key or key_made_here(
            "master.key", _SETTING, create=self._is_empty
        )
        beside = Path(secret.place).resolve().is_relative_to(settings.server.data_dir.resolve())
        if secret.source == "file" and beside:
            raise SettingsError(f"{_SETTING}: it must not be kept in the data folder")
        master = secret.reveal(_SETTING).encode(errors="surrogateescape")
        return AESGCM(
            hashlib.scrypt(master, salt=b"egressgate secrets", n=2**14, r=8, p=1, dklen=32)
        )

    def _open(self, org: str, name: str, sealed: bytes) -> str:
        from cryptography.exceptions import InvalidTag

        try:
            nonce, rest = sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:]
            return self._cipher.decrypt(nonce, rest, _label(org, name)).decode()
        except InvalidTag:
            raise SettingsError(
                f"{_SETTING}: it does not open the stored secret {name}. Restore the key that "
                "sealed it, or remove the secret with `egressgate secrets remove`"
            ) from None


def _label(org: str, name: str) -> bytes:
    """Sealed with the secret, so that nobody can move one to another name or organisation."""
    return f"{org} {name}".encode()
