"""The audit key. It is kept away from the journal: whoever holds both can rewrite history."""

from gateway.audit.seal import Sealer
from gateway.settings.made_keys import key_made_here
from gateway.settings.model import AuditSettings


def load_sealer(settings: AuditSettings, *, create: bool = False) -> Sealer:
    secret = settings.key or key_made_here("audit.key", "audit.key", create=create)
    return Sealer(secret.reveal("audit.key").encode(errors="surrogateescape"))
