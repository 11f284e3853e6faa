"""Files that only their owner may read, and locks between processes."""

import contextlib
import fcntl
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path


def exists(path: Path) -> bool:
    """Raises if it cannot tell. `Path.exists` takes what may not be reached for absent."""
    try:
        path.stat()
    except FileNotFoundError, NotADirectoryError:
        return False
    return True


def make_private_folder(path: Path) -> None:
    path.mkdir(mode=0o700, parents=True, exist_ok=True)


def write_private(path: Path, content: bytes, *, replace: bool = True) -> None:
    """Write the whole file or none of it. Without `replace`, an existing file is an error."""
    fd, draft = tempfile.mkstemp(dir=path.parent, prefix=".draft-")
    try:
        with os.fdopen(fd, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(fd)
        (os.replace if replace else os.link)(draft, path)
    finally:
        Path(draft).unlink(missing_ok=True)
    sync_folder(path.parent)


def sync_folder(path: Path) -> None:
    fd = os.open(path, os.O_RDONLY)
    try:
        os.fsync(fd)
    finally:
        os.close(fd)


@contextlib.contextmanager
def locked(path: Path, mode: int = fcntl.LOCK_EX) -> Iterator[None]:
    """Hold a lock on a folder, or on a file that is made if need be."""
    fd = os.open(path, os.O_RDONLY if exists(path) else os.O_RDONLY | os.O_CREAT, 0o600)
    try:
        fcntl.flock(fd, mode)
        yield
    finally:
        os.close(fd)
