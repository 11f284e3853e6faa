"""The gateway's side of the command's process: its start, its signals and its end."""

import asyncio
import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Mapping, Sequence

from gateway.errors import Failure
from gateway.sandbox import keeper
from gateway.sandbox.bubblewrap import Bubblewrap, explain
from gateway.sandbox.terminal import Terminal

_STREAMS = 3
_PASSED_ON = (
    *(signal.SIGTERM, signal.SIGHUP, signal.SIGINT),
    *(signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2),
)


def fill_standard_streams() -> None:
    """Call it before opening anything, or one of our files could take a closed stream's place."""
    while (fd := os.open(os.devnull, os.O_RDWR)) < _STREAMS:
        pass
    os.close(fd)


class Child:
    def __init__(self, sandbox: Bubblewrap | None, environment: Mapping[str, str]) -> None:
        self._sandbox, self._loop = sandbox, asyncio.get_running_loop()
        self._terminal = terminal = Terminal.if_any()
        stdin, stdout, stderr = (
            terminal.fd if terminal and os.isatty(fd) else fd for fd in range(_STREAMS)
        )
        self._channel, theirs = socket.socketpair()
        # Until the sandbox stands, stderr is a pipe, so that a failure can be explained.
        self._stderr = os.dup(stderr)
        prefix = sandbox.prefix() if sandbox else []
        with theirs:
            self._process = subprocess.Popen(  # noqa: S603
                [*prefix, sys.executable, "-I", "-S", keeper.__file__, str(theirs.fileno())],
                env=environment,
                stdin=stdin,
                stdout=stdout,
                stderr=subprocess.PIPE,
                pass_fds=[theirs.fileno(), self._stderr, *([terminal.fd] if terminal else [])],
                start_new_session=True,  # out of our process group, and away from our terminal
            )
        os.close(self._stderr)

    async def prepare(self, descriptor_limits: tuple[int, int]) -> socket.socket:
        """Gives a listener on the command's loopback. Raises `Failure`."""
        links = self._sandbox.mounts.links if self._sandbox else []
        self._send(
            {
                "links": list(map(str, links)),
                "descriptor_limits": descriptor_limits,
                "terminal": self._terminal and self._terminal.fd,
                "stderr": self._stderr,
            }
        )
        with contextlib.suppress(ConnectionError):
            _, fds, _, _ = await asyncio.to_thread(socket.recv_fds, self._channel, 1, 1)
            if fds:
                return socket.socket(fileno=fds[0])
        _, written = await asyncio.to_thread(self._process.communicate)
        complaint = written.decode(errors="replace").strip()
        raise explain(complaint) if self._sandbox else Failure(complaint)

    async def run(self, command: Sequence[str], environment: Mapping[str, str]) -> int:
        """Gives the exit status, as a shell would."""
        for number in _PASSED_ON:
            if signal.getsignal(number) is not signal.SIG_IGN:  # as under nohup
                self._loop.add_signal_handler(number, self._send, number)
        self._loop.add_signal_handler(signal.SIGTSTP, self._suspend, os.getpid())
        if self._terminal:
            self._loop.add_signal_handler(signal.SIGWINCH, self._terminal.resize)
            self._terminal.take_keyboard()
        self._send({"command": command, "environment": environment})
        with contextlib.suppress(ConnectionError):
            while await asyncio.to_thread(self._channel.recv, 1):
                self._command_stopped()
        return keeper.shell_status(await asyncio.to_thread(self._process.wait))

    def kill(self) -> None:
        self._process.kill()

    def close(self) -> None:
        self.kill()
        self._process.wait()
        self._channel.close()
        if self._process.stderr:
            self._process.stderr.close()
        if self._terminal:
            self._terminal.close()

    def _send(self, message: object) -> None:
        with contextlib.suppress(OSError):  # it has ended, and its status will say how
            self._channel.sendall(f"{json.dumps(message)}\n".encode())

    def _command_stopped(self) -> None:
        """Only the user may stop the gateway: a command that stops itself is set going again."""
        if not (self._terminal and self._terminal.has_keyboard):
            return
        if self._terminal.was_told_to_suspend():
            self._suspend(-os.getpgrp())
        else:
            self._send(signal.SIGCONT)

    def _suspend(self, ourselves: int) -> None:
        """Returns once the shell has continued us."""
        self._send(signal.SIGTSTP)
        with self._terminal.handed_back() if self._terminal else contextlib.nullcontext():
            self._loop.remove_signal_handler(signal.SIGTSTP)
            os.kill(ourselves, signal.SIGTSTP)
            self._loop.add_signal_handler(signal.SIGTSTP, self._suspend, os.getpid())
        self._send(signal.SIGCONT)
