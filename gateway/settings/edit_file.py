"""The settings file as it is on disk, and replacing it whole or not at all."""

import codecs
import hashlib
import os
import stat
from collections.abc import Callable
from pathlib import Path

from gateway.errors import Failure, SettingsError
from gateway.files import exists, locked, make_private_folder, sync_folder, write_private
from gateway.settings.edit import Uneditable

_WRITE_BITS = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH


class ChangedMeanwhile(Failure):
    def __init__(self) -> None:
        super().__init__("The settings file has changed meanwhile. Refresh, and try again.")


class SettingsFile:
    """One reading of it. A file that does not exist yet reads as empty."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._target = Path(os.path.realpath(path))  # a link must stay a link
        self._content = self._read()

    @property
    def text(self) -> str:
        return self._content.decode("utf-8-sig")

    @property
    def version(self) -> str:
        return hashlib.sha256(self._content).hexdigest()[:16]

    @property
    def is_writable(self) -> bool:
        target = self._target
        folder = next(each for each in target.parents if exists(each))
        # Root may write to anything, but a mode with no write bit still says what is wanted.
        file_allows = not exists(target) or bool(
            os.access(target, os.W_OK) and target.stat().st_mode & _WRITE_BITS
        )
        return file_allows and os.access(folder, os.W_OK)

    def replace(self, text: str, first: Callable[[], object] = lambda: None) -> None:
        """Raises `ChangedMeanwhile` or `Uneditable`, and then the file is as it was.

        `first` is called once no other edit can come between.
        """
        mark = codecs.BOM_UTF8 if self._content.startswith(codecs.BOM_UTF8) else b""
        try:
            make_private_folder(self._target.parent)
            with locked(self._target.parent):
                if self._read() != self._content:
                    raise ChangedMeanwhile
                first()
                self._write(mark + text.encode())
        except OSError as error:
            raise Uneditable(f"{self.path} cannot be replaced: {error.strerror}.") from error

    def _read(self) -> bytes:
        try:
            return self._target.read_bytes()
        except FileNotFoundError:
            return b""
        except OSError as error:
            raise SettingsError(f"cannot read {self.path}: {error.strerror}") from error

    def _write(self, content: bytes) -> None:
        target = self._target
        draft = target.with_name(f".{target.name}.draft")
        try:
            write_private(draft, content)
            if exists(target):
                old = target.stat()
                os.chown(draft, old.st_uid, old.st_gid)
                draft.chmod(stat.S_IMODE(old.st_mode))
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
        sync_folder(target.parent)
