"""Takes from this process the network, the files and the other processes, where Linux allows it."""

import ctypes
import os
import platform
import site
import struct
import sys
import sysconfig
from collections.abc import Iterable
from pathlib import Path

_PR_SET_NO_NEW_PRIVS, _PR_SET_SECCOMP, _SECCOMP_MODE_FILTER = 38, 22, 2
_LOAD, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x15, 0x35, 0x06
_ALLOW, _FAIL_WITH_EPERM = 0x7FFF0000, 0x00050001
_FIRST_X32_CALL = 0x40000000
_ARCHITECTURES = {"x86_64": (0xC000003E, 0), "aarch64": (0xC00000B7, 1)}
# By number on x86-64, then on ARM64.
_FORBIDDEN_CALLS = {
    "socket": (41, 198),
    "connect": (42, 203),
    "io_uring_setup": (425, 425),
    "execve": (59, 221),
    "execveat": (322, 281),
    "kill": (62, 129),
    "tkill": (200, 130),
    "tgkill": (234, 131),
    "rt_sigqueueinfo": (129, 138),
    "rt_tgsigqueueinfo": (297, 240),
    "ptrace": (101, 117),
    "process_vm_readv": (310, 270),
    "process_vm_writev": (311, 271),
    "pidfd_open": (434, 434),
}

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
    done = {"files": _restrict_files(libc, _code_folders()), "network": _forbid_calls(libc)}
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


def _forbid_calls(libc: ctypes.CDLL) -> bool:
    if platform.machine() not in _ARCHITECTURES or sys.maxsize < 2**32:
        return False
    architecture, column = _ARCHITECTURES[platform.machine()]
    refuse = (_RETURN, 0, 0, _FAIL_WITH_EPERM)
    # Each test is followed by a refusal, which it skips or falls into.
    program = [(_LOAD, 0, 0, 4), (_IF_EQUAL, 1, 0, architecture), refuse]
    program += [(_LOAD, 0, 0, 0), (_IF_AT_LEAST, 0, 1, _FIRST_X32_CALL), refuse]
    for numbers in _FORBIDDEN_CALLS.values():
        program += [(_IF_EQUAL, 0, 1, numbers[column]), refuse]
    program.append((_RETURN, 0, 0, _ALLOW))
    code = ctypes.create_string_buffer(b"".join(struct.pack("=HBBI", *step) for step in program))
    described = struct.pack("HP", len(program), ctypes.addressof(code))
    return bool(libc.prctl(_PR_SET_SECCOMP, ctypes.c_ulong(_SECCOMP_MODE_FILTER), described) == 0)
