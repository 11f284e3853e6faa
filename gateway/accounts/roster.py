"""From a client's grant, in the settings or the database, to its identity."""

import contextlib
import hashlib
import math
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from gateway.errors import SettingsError
from gateway.settings.model import ClientLimits, Settings
from gateway.settings.values import StoredSecrets
from policy import Policy
from policy.net.identity import Identity
from policy.net.limits import Limits

LOCAL = "local"
"""The client that commands act as, unless told another."""


def digest_of(key: bytes) -> bytes:
    """A fast hash is enough: our keys are 192 random bits, not passwords."""
    return hashlib.sha256(key).digest()


class Grant(NamedTuple):
    name: str
    org: str = "default"
    policy: str = "default"
    scopes: Sequence[str] | None = None
    """None stands for the default scopes, which follow the policy."""
    expires: str | None = None


def limits_of(*layers: ClientLimits) -> Limits:
    """The first layer, with whatever the later ones set."""
    values = layers[0].model_dump(include=set(Limits._fields))
    for layer in layers[1:]:
        values |= layer.model_dump(exclude_unset=True)
    return Limits(**values)


class Roster:
    """The clients that one reading of the settings describes."""

    def __init__(self, settings: Settings, policies: Mapping[str, Policy]) -> None:
        self._settings, self.policies, self.clients = settings, policies, settings.clients

    def identity(self, grant: Grant) -> Identity:
        settings = self._settings
        if not (policy := self.policies.get(grant.policy)):
            raise SettingsError(f"client {grant.name}: {settings.no_such_policy(grant.policy)}")
        scopes = grant.scopes
        if scopes is None:
            # A query carries text out, so a client on an allow list must be given these by name.
            queries = ("search", "answer") if policy.allows_everything_public else ()
            scopes = ("proxy", "contents", *queries)
        own_limits = [client.limits] if (client := settings.clients.get(grant.name)) else []
        return Identity(
            grant.name,
            policy,
            grant.org,
            frozenset(scopes),
            limits_of(settings.limits.client, *own_limits),
            datetime.fromisoformat(grant.expires).timestamp() if grant.expires else math.inf,
        )

    def configured(self, name: str) -> Grant | None:
        client = self._settings.clients.get(name)
        return Grant(name, client.org, client.policy, client.scopes) if client else None

    def named(self, name: str | None, stored: Sequence[Grant] = ()) -> Identity:
        """The identity that a command acts as. It needs no key: whoever runs it has the files."""
        if name is None:
            return self.identity(Grant(LOCAL))
        grants = (grant for grant in reversed(stored) if grant.name == name)
        if not (grant := self.configured(name) or next(grants, None)):
            raise SettingsError(f"--client: no client named {name!a} is configured or has a key")
        return self.identity(grant)

    def read_keys(self, stored: StoredSecrets) -> dict[bytes, Identity]:
        """The configured clients, by the digests of their keys."""
        found: dict[bytes, Identity] = {}
        for name in self._settings.clients:
            self._read_key(name, stored, found)
        return found

    def renew_keys(
        self, known: Mapping[bytes, Identity], stored: StoredSecrets
    ) -> dict[bytes, Identity]:
        """Read again those that are stored secrets. A client whose secret is gone has no key."""
        clients = self._settings.clients
        changing = {name for name, client in clients.items() if client.key.source == "secret"}
        found = {digest: each for digest, each in known.items() if each.name not in changing}
        for name in changing:
            with contextlib.suppress(SettingsError):
                self._read_key(name, stored, found)
        return found

    def _read_key(self, name: str, stored: StoredSecrets, found: dict[bytes, Identity]) -> None:
        client, setting = self._settings.clients[name], f"clients.{name}.key"
        digest = digest_of(client.key.reveal_key(setting, stored).encode())
        if other := found.get(digest):
            raise SettingsError(f"{setting}: it is the same as clients.{other.name}.key")
        found[digest] = self.identity(Grant(name, client.org, client.policy, client.scopes))
