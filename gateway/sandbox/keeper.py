"""The command's parent, and the first process in its sandbox. When it ends, all there end.

It is run as a script, with only the standard library, to start quickly. It talks to the gateway
over the socket whose descriptor is its argument:

    gateway: a JSON line that says how to prepare
    keeper:  a socket that listens on the sandbox's loopback, for the proxy to serve
    gateway: a JSON line with the command and its environment, then one for each signal
    keeper:  a byte whenever the command stops
"""

import contextlib
import ctypes
import fcntl
import json
import os
import resource
import signal
import socket
import sys
import termios
import threading
from collections.abc import Iterable

_CLONE_NEWNS, _MS_BIND = 0x20000, 0x1000
_PR_SET_DUMPABLE, _PR_CAPBSET_DROP = 4, 24
_CAP_SYS_ADMIN, _CAP_SETPCAP, _CAPABILITY_VERSION = 21, 8, 0x20080522
_CANNOT_EXECUTE, _NOT_FOUND = 126, 127
# A terminal would send these to the whole job.
_FOR_THE_JOB = (signal.SIGINT, signal.SIGQUIT, signal.SIGTSTP, signal.SIGCONT)


def shell_status(code: int) -> int:
    """Python gives death by a signal as a negative code."""
    return code if code >= 0 else 128 - code


def _keep(channel: socket.socket) -> int:
    channel.set_inheritable(False)
    orders = map(json.loads, channel.makefile("rb"))
    preparation = next(orders)
    _prepare(preparation["links"], preparation["descriptor_limits"])
    if (terminal := preparation["terminal"]) is not None:
        fcntl.ioctl(terminal, termios.TIOCSCTTY, 0)
        os.set_inheritable(terminal, False)
    with socket.create_server(("127.0.0.1", 0), backlog=socket.SOMAXCONN) as listener:
        socket.send_fds(channel, [b"!"], [listener.fileno()])
    os.dup2(preparation["stderr"], 2)
    os.close(preparation["stderr"])
    job = next(orders)
    if not (command := os.fork()):
        try:
            _become(job["command"], job["environment"], terminal)
        except OSError as error:
            sys.stderr.write(f"egressgate: cannot run {job['command'][0]!a}: {error.strerror}\n")
            os._exit(_NOT_FOUND if isinstance(error, FileNotFoundError) else _CANNOT_EXECUTE)
    with contextlib.suppress(OSError):  # whichever is first: no signal must find it with no group
        os.setpgid(command, command)
    threading.Thread(target=_pass_signals, args=(orders, command), daemon=True).start()
    while True:
        ended, status = os.waitpid(-1, os.WUNTRACED)  # orphans are ours to reap too
        if ended == command:
            if not os.WIFSTOPPED(status):
                return shell_status(os.waitstatus_to_exitcode(status))
            channel.send(b"z")


def _prepare(links: list[str], descriptor_limits: tuple[int, int]) -> None:
    resource.setrlimit(resource.RLIMIT_NOFILE, descriptor_limits)
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # a first process is deaf to what has none
    if links:
        _pin(links)
        _give_up_capabilities()
    if sys.platform == "linux":
        _call("prctl", _PR_SET_DUMPABLE, 0)  # so the command cannot trace us or take the channel


def _pin(links: list[str]) -> None:
    _call("unshare", _CLONE_NEWNS)
    for link in links:
        fd = os.open(link, os.O_PATH | os.O_NOFOLLOW)
        itself = f"/proc/self/fd/{fd}".encode()
        _call("mount", itself, itself, None, _MS_BIND, None)
        os.close(fd)


def _give_up_capabilities() -> None:
    for capability in (_CAP_SYS_ADMIN, _CAP_SETPCAP):
        _call("prctl", _PR_CAPBSET_DROP, capability)
    _call("capset", (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION, 0), (ctypes.c_uint32 * 6)())


def _call(name: str, *arguments: object) -> None:
    widened = (ctypes.c_ulong(each) if isinstance(each, int) else each for each in arguments)
    if getattr(ctypes.CDLL(None, use_errno=True), name)(*widened):
        sys.exit(f"{name}: {os.strerror(ctypes.get_errno())}")


def _become(command: list[str], environment: dict[str, str], terminal: int | None) -> None:
    os.setpgid(0, 0)
    if terminal is not None:
        signal.signal(signal.SIGTTOU, signal.SIG_IGN)
        os.tcsetpgrp(terminal, os.getpid())
    for ignored in (signal.SIGTTOU, signal.SIGPIPE, signal.SIGXFSZ):  # by us, or by Python
        signal.signal(ignored, signal.SIG_DFL)
    # Unlike Python's execvp, the C library's gives a script with no #! line to the shell.
    os.environ.clear()
    os.environ.update(environment)
    words = (ctypes.c_char_p * (len(command) + 1))(*map(os.fsencode, command))
    ctypes.CDLL(None, use_errno=True).execvp(words[0], words)
    raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def _pass_signals(numbers: Iterable[int], command: int) -> None:
    with contextlib.suppress(OSError):
        for number in numbers:
            with contextlib.suppress(ProcessLookupError):
                (os.killpg if number in _FOR_THE_JOB else os.kill)(command, number)
    with contextlib.suppress(ProcessLookupError):
        os.killpg(command, signal.SIGKILL)  # the gateway is gone


if __name__ == "__main__":
    os._exit(_keep(socket.socket(fileno=int(sys.argv[1]))))
