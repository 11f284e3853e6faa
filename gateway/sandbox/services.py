"""The Unix sockets of the host's services. They are files, so no network namespace stops them."""

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

from gateway.sandbox.mounts import Cover, Place

SERVICE_VARIABLES = frozenset(
    {
        *("DBUS_SESSION_BUS_ADDRESS", "DBUS_SYSTEM_BUS_ADDRESS", "DISPLAY", "WAYLAND_DISPLAY"),
        *("DOCKER_HOST", "CONTAINER_HOST", "SSH_AUTH_SOCK", "TMUX"),
    }
)
_FOLDERS = (
    *("/run", "/var/run", "/tmp/.X11-unix", "/tmp/.ICE-unix", f"/tmp/tmux-{os.getuid()}"),  # noqa: S108
    *("~/.docker/run", "~/.docker/desktop"),
)
# Removable disks, and where NixOS keeps its programs.
_NOT_SERVICES = ("/run/media", "/run/current-system")


def places_of_services() -> Iterator[Place]:
    for folder in (*_FOLDERS, os.getenv("XDG_RUNTIME_DIR")):
        if folder:
            yield Place(Path(folder).expanduser(), Cover.EMPTIED)
    for folder in _NOT_SERVICES:
        yield Place(Path(folder), Cover.KEPT)
    listed = {*map(Path, (*_bound_sockets(), *_named_sockets()))}
    # One that is bound under a passing name and then linked is listed by the first.
    for parent in {path.parent for path in listed if not os.access(path, os.F_OK)}:
        with contextlib.suppress(OSError):
            listed.update(parent.iterdir())
    for path in listed:
        if os.access(path, os.F_OK) and path.is_socket():
            yield Place(path, Cover.DISCONNECTED)


def _bound_sockets() -> list[str]:
    table = os.fsdecode(Path("/proc/net/unix").read_bytes())
    return re.findall(r"^(?:\S+ +){7}(/.*)$", table, re.MULTILINE)


def _named_sockets() -> Iterator[str]:
    """One that was bound in another network namespace is not in the kernel's table for ours."""
    for name in SERVICE_VARIABLES:
        yield from re.findall(r"/[^,;]+", os.getenv(name, ""))
