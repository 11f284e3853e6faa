"""Keeps the directory in step with the settings, and with the keys and secrets in the database."""

import time
from collections.abc import Callable, Sequence

import structlog

from gateway.accounts.directory import Directory
from gateway.accounts.keys import KeyStore, StoredKey
from gateway.accounts.roster import LOCAL, Roster
from gateway.accounts.vault import Vault
from gateway.errors import SettingsError
from gateway.settings.values import StoredSecrets
from policy.net.identity import Identity

log = structlog.get_logger()


class Admissions:
    def __init__(
        self, keys: KeyStore, vault: Vault, roster: Roster, changed: Callable[[], None]
    ) -> None:
        """`changed` is called whenever some identity may have lost a right."""
        self.keys, self._vault, self.roster, self._changed = keys, vault, roster, changed
        self.directory = Directory()
        self.secrets: StoredSecrets = {}
        self._configured: dict[bytes, Identity] = {}
        self._stored: Sequence[StoredKey] = ()
        self._followed: list[Identity] = []
        self._revision: int | None = None

    async def load(self) -> bool:
        """Read the database if it has changed, and say whether it had. Raises `Failure`."""
        if (revision := await self.keys.revision()) == self._revision:
            return False
        self._stored = await self.keys.active()
        try:
            self.secrets = await self._vault.open_all()
        except SettingsError as error:
            if self._revision is None:
                raise
            log.error("the stored secrets cannot be read", problem=str(error))
        self._revision = revision
        return True

    def adopt(self, roster: Roster) -> None:
        """Raises `SettingsError`, and then nothing has changed."""
        configured = roster.read_keys(self.secrets)
        stored = {bytes.fromhex(key.digest): roster.identity(key.grant) for key in self._active()}
        for name in sorted(
            {each.name for each in stored.values()} & {each.name for each in configured.values()}
        ):
            log.warning("a client in the settings also has a key in the database", client=name)
        self.roster, self._configured = roster, configured
        self._admit(stored)

    def renew(self) -> None:
        """After `load`. What is wrong with one key keeps no other from being revoked."""
        stored = {}
        for key in self._active():
            try:
                stored[bytes.fromhex(key.digest)] = self.roster.identity(key.grant)
            except SettingsError as error:
                log.warning("a key cannot be used until a reload", problem=str(error))
        self._configured = self.roster.renew_keys(self._configured, self.secrets)
        self._admit(stored)

    def expire(self) -> None:
        followed = (each.expires for each in self._followed if not each.revoked)
        if time.time() >= min((self.directory.next_expiry, *followed)):
            self.renew()

    def follow(self, name: str | None) -> Identity:
        """The identity that a command acts as. It is revoked when that client loses its keys."""
        self._followed.append(identity := self._named(name))
        return identity

    def _named(self, name: str | None) -> Identity:
        if name and (client := self.roster.clients.get(name)) and client.key.source == "secret":
            client.key.reveal(f"clients.{name}.key", self.secrets)  # its removal is a revocation
        return self.roster.named(name, [key.grant for key in self._active()])

    def _active(self) -> list[StoredKey]:
        return [key for key in self._stored if key.status == "active"]

    def _admit(self, stored: dict[bytes, Identity]) -> None:
        self.directory.replace(self._configured | stored)
        for identity in self._followed:
            try:
                identity.expires = self._named(
                    None if identity.name == LOCAL else identity.name
                ).expires
            except SettingsError:
                identity.revoked = True
        self._changed()
