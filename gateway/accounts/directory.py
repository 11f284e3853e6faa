"""Every identity that may call, in memory, so that no request waits for the database."""

import math
from collections.abc import Mapping
from dataclasses import fields

from gateway.accounts.roster import digest_of
from policy.net.identity import Identity


class Directory:
    def __init__(self) -> None:
        self._by_digest: dict[bytes, Identity] = {}
        self._proven: dict[bytes, Identity] = {}
        """The keys that have been shown, so that each is digested once."""
        self.next_expiry = math.inf

    def authenticate(self, key: bytes) -> Identity | None:
        """Salted hashes are compared first, so the time taken says nothing about any key."""
        identity = self._proven.get(key)
        if identity is None and (identity := self._by_digest.get(digest_of(key))):
            self._proven[key] = identity
        return identity if identity and identity.valid else None

    def replace(self, wanted: Mapping[bytes, Identity]) -> None:
        """Change the identities in place: open tunnels hold them, and must see the change."""
        kept = {}
        for digest, new in wanted.items():
            old = self._by_digest.get(digest)
            if old and (old.name, old.org) == (new.name, new.org):
                for field in fields(Identity):
                    setattr(old, field.name, getattr(new, field.name))
                kept[digest] = self._by_digest.pop(digest)
            else:
                kept[digest] = new
        for gone in self._by_digest.values():
            gone.revoked = True
        self._by_digest, self._proven = kept, {}
        self.next_expiry = min((each.expires for each in kept.values()), default=math.inf)
