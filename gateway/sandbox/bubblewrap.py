"""The bubblewrap command line, and what to say when it cannot be had."""

import os
import shutil
import sys
from collections.abc import Iterable
from pathlib import Path

from gateway.errors import Failure
from gateway.sandbox.mounts import Cover, Mounts, Place

_SYSTEM_FOLDERS = ("/usr/bin", "/bin", "/run/current-system/sw/bin")
_INSTALL = "Install bubblewrap 0.8 or later (`apt install bubblewrap`, `dnf install bubblewrap`)"
_ALLOW_NAMESPACES = (
    "Allow user namespaces: see the sysctls user.max_user_namespaces, "
    "kernel.unprivileged_userns_clone and kernel.apparmor_restrict_unprivileged_userns, "
    "or the container's seccomp profile"
)
_ISOLATION = (
    *("--unshare-user", "--unshare-net", "--unshare-pid", "--unshare-ipc"),
    # In a namespace of its own making, the command could rename what is pinned in this one.
    "--disable-userns",
    *("--cap-drop", "ALL", "--as-pid-1", "--new-session", "--die-with-parent"),
)
# The keeper gives these up before the command starts.
_TO_PIN_LINKS = ("--cap-add", "CAP_SYS_ADMIN", "--cap-add", "CAP_SETPCAP")


class CannotConfine(Failure):
    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(
            f"the command was not run, because it cannot be confined: {cause}\n"
            f"  {remedy}.\n"
            "  Or pass --unconfined, which sets the proxy variables and enforces nothing."
        )


class Bubblewrap:
    def __init__(self, places: Iterable[Place]) -> None:
        """Raises `CannotConfine`."""
        self._program = _find_program()
        self.mounts = Mounts([*places, Place(self._program, Cover.READ_ONLY)])
        if self.mounts.cover_of(Path.cwd()) in (Cover.HIDDEN, Cover.EMPTIED):
            raise CannotConfine(
                f"the working directory, {Path.cwd()}, is in a folder that must be hidden from it",
                "Start it from another folder",
            )

    def prefix(self) -> list[str | Path]:
        rights = _TO_PIN_LINKS if self.mounts.links else ()
        return [self._program, *_ISOLATION, *rights, *self.mounts.options(), "--"]


def explain(complaint: str) -> CannotConfine:
    """From what bubblewrap or the keeper wrote before it gave up."""
    if "Unknown option" in complaint:
        return CannotConfine("bubblewrap is too old", _INSTALL)
    signs = ("namespace", "uid map", "Operation not permitted")
    lacks_namespaces = any(sign in complaint for sign in signs)
    return CannotConfine(complaint, _ALLOW_NAMESPACES if lacks_namespaces else "Put that right")


def _find_program() -> Path:
    if sys.platform != "linux":
        raise CannotConfine("that needs Linux's namespaces", "Use a Linux machine or container")
    # The system's copy comes first: an earlier command may have written to the user's folders.
    folders = sorted(
        filter(os.path.isabs, os.get_exec_path()), key=lambda each: each not in _SYSTEM_FOLDERS
    )
    if not (found := shutil.which("bwrap", path=os.pathsep.join(folders))):
        raise CannotConfine("bubblewrap (bwrap) is not on the PATH", _INSTALL)
    return Path(found)
