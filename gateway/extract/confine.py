"""Takes from this process the network, the files and the other processes, where Linux allows it."""

import ctypes
import os
import site
import struct
import sys
import sysconfig
from collections.abc import Iterable
from pathlib import Path

from gateway.extract.syscalls import restrict_calls

_PR_SET_NO_NEW_PRIVS = 38
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_READ_FILE, _READ_FOLDER = 1 << 2, 1 << 3
# How many kinds of file access each version of Landlock knows.
_KINDS_OF_ACCESS = {1: 13, 2: 14, 3: 15, 4: 15}
_SYSTEM_PATHS = (
    *("/lib", "/lib64", "/usr/lib", "/usr/lib64", "/etc/ld.so.cache"),
    *("/usr/share/fonts", "/usr/share/zoneinfo", "/dev/urandom"),
)


def confine() -> list[str]:
    """Call it before any thread starts. Returns what could not be taken away."""
    if sys.platform != "linux":
        return ["network", "files"]
    libc = ctypes.CDLL(None)
    libc.prctl(_PR_SET_NO_NEW_PRIVS, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    done = {"files": _restrict_files(libc, _code_folders()), "network": restrict_calls(libc)}
    return [what for what, taken in done.items() if not taken]


def _code_folders() -> list[Path]:
    """Not all of `sys.path`: a checkout on it may hold settings or data."""
    python = [sysconfig.get_path(name) for name in ("stdlib", "platstdlib")]
    python += [*site.getsitepackages(), f"{sys.base_prefix}/lib"]
    python += [each for each in sys.path if any(Path(each).glob("selectolax*"))]
    return [*map(Path, (*python, *_SYSTEM_PATHS)), Path(__file__).parent]


def _restrict_files(libc: ctypes.CDLL, readable: Iterable[Path]) -> bool:
    def call(number: int, *arguments: int | bytes | None) -> int:
        widened = (ctypes.c_long(each) if isinstance(each, int) else each for each in arguments)
        return int(libc.syscall(ctypes.c_long(number), *widened))

    if (version := call(_CREATE_RULESET, None, 0, 1)) < 1:
        return False
    every_access = (1 << _KINDS_OF_ACCESS.get(version, 16)) - 1
    if (ruleset := call(_CREATE_RULESET, struct.pack("=Q", every_access), 8, 0)) < 0:
        return False
    for path in filter(Path.exists, readable):
        fd = os.open(path, os.O_PATH)
        access = _READ_FILE | _READ_FOLDER * path.is_dir()
        call(_ADD_RULE, ruleset, 1, struct.pack("=Qi", access, fd), 0)
        os.close(fd)
    restricted = call(_RESTRICT_SELF, ruleset, 0) == 0
    os.close(ruleset)
    return restricted
