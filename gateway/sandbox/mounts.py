"""From the places to protect to the mounts that protect them.

A mount covers a file, not its name. So every folder and link on the way to a protected place is
made a mount point too, which Linux lets nobody rename or remove.
"""

import contextlib
import os
import stat
from collections.abc import Iterable, Iterator
from enum import IntEnum, auto
from pathlib import Path
from typing import Literal, NamedTuple

from gateway.errors import Failure
from gateway.files import make_private_folder

_MAX_LINKS = 40
_MADE_AFRESH = (Path("/dev"), Path("/proc"))


class Cover(IntEnum):
    """Where two apply to one path, the later wins."""

    PINNED = auto()
    """Usable as ever, but it cannot be renamed or removed."""
    KEPT = auto()
    """Left in view inside an emptied folder."""
    READ_ONLY = auto()
    DISCONNECTED = auto()
    """A socket that no longer leads anywhere."""
    EMPTIED = auto()
    """The command has an empty folder of its own there."""
    HIDDEN = auto()


class Place(NamedTuple):
    path: Path
    cover: Cover
    reserve_as: Literal["file", "folder"] | None = None
    """What to make if nothing is there, so that the command cannot be the one to make it."""


class Mounts:
    def __init__(self, places: Iterable[Place]) -> None:
        self._covers = dict.fromkeys(_MADE_AFRESH, Cover.EMPTIED)
        wanted = dict(self._covers)
        for place in places:
            for path, cover in _covers_for(place):
                wanted[path] = max(cover, wanted.get(path, cover))
        for path, cover in sorted(wanted.items()):  # parents come first
            if self._is_needed(path, cover):
                self._covers[path] = cover
        self._guarded = {
            path: _identity(path) for path, cover in self._covers.items() if cover is Cover.HIDDEN
        }

    def cover_of(self, path: Path) -> Cover | None:
        covers = (self._covers.get(each) for each in (path, *path.parents))
        return next((cover for cover in covers if cover not in (None, Cover.PINNED)), None)

    @property
    def links(self) -> list[Path]:
        """Those to be pinned. bubblewrap follows links, so it cannot."""
        pinned = (path for path, cover in self._covers.items() if cover is Cover.PINNED)
        return list(filter(Path.is_symlink, pinned))

    def options(self) -> Iterator[str | Path]:
        """For bubblewrap."""
        yield from ("--bind", "/", "/", "--dev", "/dev", "--proc", "/proc")
        for path, cover in self._covers.items():
            match cover:
                case _ if path in _MADE_AFRESH:
                    pass
                case Cover.PINNED if path.is_symlink():
                    pass
                case Cover.PINNED | Cover.KEPT:
                    yield from ("--bind", path, path)
                case Cover.READ_ONLY:
                    yield from ("--ro-bind", path, path)
                case Cover.EMPTIED:
                    yield from ("--perms", "0700", "--tmpfs", path)
                case Cover.HIDDEN if path.is_dir():
                    yield from ("--tmpfs", path, "--remount-ro", path)
                case _:
                    yield from ("--ro-bind", os.devnull, path)

    def uncovered(self) -> Path | None:
        """A hidden place that was replaced from outside, as editors do. Its mount went with it."""
        return next((path for path, was in self._guarded.items() if _identity(path) != was), None)

    def _is_needed(self, path: Path, cover: Cover) -> bool:
        if not (os.path.lexists(path) and all(map(_can_enter, path.parents))):
            return False
        match self.cover_of(path.parent):
            case Cover.HIDDEN:
                return False
            case Cover.EMPTIED:
                return cover in (Cover.KEPT, Cover.EMPTIED)
            case Cover.READ_ONLY:
                return cover > Cover.READ_ONLY
            case _:
                return cover is not Cover.PINNED or _can_change(path.parent)


def _covers_for(place: Place) -> Iterator[tuple[Path, Cover]]:
    steps = list(_steps_to(place.path.absolute()))
    end = Path(os.path.realpath(place.path))
    if end == end.parent:
        raise Failure(f"{place.path} is the whole file system, and cannot be kept from a command")
    if place.reserve_as and not os.path.lexists(end):
        with contextlib.suppress(OSError):  # then the command cannot make it either
            make_private_folder(end if place.reserve_as == "folder" else end.parent)
            if place.reserve_as == "file":
                end.touch(0o600)
    if place.cover is Cover.KEPT and place.path.is_symlink():
        end = place.path
    if place.cover in (Cover.HIDDEN, Cover.READ_ONLY) and (
        place.reserve_as or os.path.lexists(end)
    ):
        yield from ((step, Cover.PINNED) for step in steps)
    yield end, place.cover


def _steps_to(path: Path) -> Iterator[Path]:
    """Every name that the kernel looks up on its way there, links included."""
    here, ahead, links = Path("/"), list(path.parts), 0
    while ahead and links < _MAX_LINKS:
        step = Path(os.path.normpath(here / ahead.pop(0)))
        if step != step.parent:
            yield step
        try:
            ahead[:0] = step.readlink().parts
            links += 1
        except OSError:
            here = step


def _can_enter(folder: Path) -> bool:
    """Whether the command could. Even as root, it has only the rights that the mode gives."""
    facts = folder.stat()
    if facts.st_uid == os.geteuid():
        return True
    if os.geteuid() != 0:
        return os.access(folder, os.X_OK)
    in_group = facts.st_gid in (os.getegid(), *os.getgroups())
    return bool(facts.st_mode & (stat.S_IXGRP if in_group else stat.S_IXOTH))


def _can_change(folder: Path) -> bool:
    """An owner can give itself the right to write."""
    return folder.stat().st_uid == os.geteuid() or os.access(folder, os.W_OK)


def _identity(path: Path) -> tuple[int, int] | None:
    try:
        facts = path.lstat()
    except OSError:
        return None
    return facts.st_dev, facts.st_ino
