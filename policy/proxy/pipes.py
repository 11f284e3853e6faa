"""Kernel pipes, through which Linux moves bytes between sockets with no copy."""

import contextlib
import fcntl
import os
from typing import NamedTuple

PIPE_BYTES = 1 << 20
MAX_PIPES = 32


class Pipe(NamedTuple):
    outlet: int
    inlet: int


class Pipes:
    """A pipe is borrowed only while it holds bytes, so a few serve any number of tunnels."""

    def __init__(self) -> None:
        self._free: list[Pipe] = []
        self._unmade = MAX_PIPES if hasattr(os, "splice") else 0

    def borrow(self) -> Pipe | None:
        if self._free:
            return self._free.pop()
        if not self._unmade:
            return None
        try:
            pipe = Pipe(*os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC))
        except OSError:
            return None
        self._unmade -= 1
        with contextlib.suppress(OSError):  # past the user's quota it keeps its usual size
            fcntl.fcntl(pipe.inlet, fcntl.F_SETPIPE_SZ, PIPE_BYTES)
        return pipe

    def give_back(self, pipe: Pipe) -> None:
        self._free.append(pipe)

    def destroy(self, pipe: Pipe) -> None:
        """For a pipe that still holds bytes: they must never reach another tunnel."""
        os.close(pipe.outlet)
        os.close(pipe.inlet)
        self._unmade += 1

    def close(self) -> None:
        while self._free:
            self.destroy(self._free.pop())
