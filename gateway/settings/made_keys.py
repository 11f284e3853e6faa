"""Keys that are made at first use, in the user's settings folder and so away from the data."""

import contextlib
import secrets

from gateway.errors import SettingsError
from gateway.files import exists, make_private_folder, write_private
from gateway.settings.model import user_settings_folder
from gateway.settings.values import Secret


def key_made_here(file_name: str, setting: str, *, create: bool) -> Secret:
    path = user_settings_folder() / file_name
    try:
        if create and not exists(path):
            make_private_folder(path.parent)
            with contextlib.suppress(FileExistsError):  # another process was first
                write_private(path, f"{secrets.token_hex(32)}\n".encode(), replace=False)
    except OSError as error:
        raise SettingsError(
            f'{setting}: cannot make {path}: {error.strerror}. Set it to "env:NAME" or "file:PATH"'
        ) from error
    return Secret("file", str(path))
