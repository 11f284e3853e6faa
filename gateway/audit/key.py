"""The audit key. It is kept away from the journal: whoever holds both can rewrite history."""

import contextlib
import secrets

from gateway.audit.seal import Sealer
from gateway.errors import SettingsError
from gateway.files import make_private_folder, write_private
from gateway.settings.model import AuditSettings, user_settings_folder
from gateway.settings.values import Secret


def load_sealer(settings: AuditSettings, *, create: bool = False) -> Sealer:
    secret = settings.key or _default_key(create)
    return Sealer(secret.reveal("audit.key").encode(errors="surrogateescape"))


def _default_key(create: bool) -> Secret:
    path = user_settings_folder() / "audit.key"
    try:
        if create and not path.exists():
            make_private_folder(path.parent)
            with contextlib.suppress(FileExistsError):  # another process was first
                write_private(path, f"{secrets.token_hex(32)}\n".encode(), replace=False)
    except OSError as error:
        raise SettingsError(
            f'audit.key: cannot make {path}: {error.strerror}. Set it to "env:NAME" or "file:PATH"'
        ) from error
    return Secret("file", str(path))
