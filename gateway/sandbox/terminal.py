"""A terminal of the command's own, relayed to the real one.

Given the real one, the command could type into the user's shell (TIOCSTI) or read what is typed
there. Threads do the copying, so that a stalled terminal does not stall the proxy.
"""

import contextlib
import os
import select
import termios
import threading
import tty
from collections.abc import Iterator
from typing import Any

_STDIN, _STDOUT, _STDERR = 0, 1, 2
_LOOK_SECONDS = 0.1
_DRAIN_SECONDS = 5
_CHUNK_BYTES = 65_536


class Terminal:
    def __init__(self, screen: int) -> None:
        self._screen = screen
        self._master, self.fd = os.openpty()
        if _in_foreground():  # or else the modes are those of the shell's line editor
            termios.tcsetattr(self.fd, termios.TCSANOW, termios.tcgetattr(screen))
        self.resize()
        self._usual_modes: list[Any] | None = None
        self._modes_lock = threading.Lock()
        self._last_typed = b""
        self._closing, self._close = os.pipe()
        self._showing = threading.Thread(target=self._show_output, daemon=True)
        self._showing.start()

    @classmethod
    def if_any(cls) -> Terminal | None:
        screen = next(filter(os.isatty, (_STDOUT, _STDERR, _STDIN)), None)
        return None if screen is None else cls(screen)

    def take_keyboard(self) -> None:
        if os.isatty(_STDIN):
            threading.Thread(target=self._pass_keys, daemon=True).start()

    @property
    def has_keyboard(self) -> bool:
        return self._usual_modes is not None

    def was_told_to_suspend(self) -> bool:
        """Whether the user has just pressed Ctrl-Z. One press answers once."""
        typed, self._last_typed = self._last_typed, b""
        modes = self._usual_modes
        return modes is not None and modes[tty.CC][termios.VSUSP] in typed

    def resize(self) -> None:
        with contextlib.suppress(termios.error):
            termios.tcsetwinsize(self._master, termios.tcgetwinsize(self._screen))

    @contextlib.contextmanager
    def handed_back(self) -> Iterator[None]:
        with self._modes_lock:
            if self._usual_modes and _in_foreground():
                # Flushed, or a reply that the command asked of the terminal would reach the shell.
                with contextlib.suppress(termios.error):
                    termios.tcsetattr(_STDIN, termios.TCSAFLUSH, self._usual_modes)
            self._usual_modes = None
            yield

    def close(self) -> None:
        os.close(self._close)
        self._showing.join(_DRAIN_SECONDS)
        with self.handed_back():
            pass

    def _is_closing(self) -> bool:
        return bool(select.select([self._closing], [], [], 0)[0])

    def _show_output(self) -> None:
        while self._master in select.select([self._master, self._closing], [], [])[0]:
            output = os.read(self._master, _CHUNK_BYTES)
            with contextlib.suppress(OSError):  # with the screen gone, the command must not block
                _write(self._screen, output)

    def _pass_keys(self) -> None:
        """It polls, because a shell brings a running job to the foreground with no signal."""
        with contextlib.suppress(OSError, termios.error):
            while not self._is_closing():
                watched = [_STDIN] if self._go_raw() else []
                ready = select.select([self._closing, *watched], [], [], _LOOK_SECONDS)[0]
                if ready == [_STDIN] and _in_foreground():
                    if not (keys := os.read(_STDIN, _CHUNK_BYTES)):
                        return
                    self._last_typed = keys
                    _write(self._master, keys)

    def _go_raw(self) -> bool:
        with self._modes_lock:
            if self._is_closing() or not _in_foreground():
                return False
            if self._usual_modes is None:
                self._usual_modes = termios.tcgetattr(_STDIN)
                tty.setraw(_STDIN, termios.TCSANOW)
                if not os.isatty(_STDOUT):  # the rest of a pipeline writes to this terminal too
                    modes = termios.tcgetattr(_STDIN)
                    modes[tty.OFLAG] = self._usual_modes[tty.OFLAG]
                    termios.tcsetattr(_STDIN, termios.TCSANOW, modes)
                self.resize()
            return True


def _in_foreground() -> bool:
    try:
        return os.tcgetpgrp(_STDIN) == os.getpgrp()
    except OSError:
        return True  # it is not our controlling terminal, so no job control applies


def _write(fd: int, data: bytes) -> None:
    while data:
        select.select([], [fd], [])  # another program may have left it non-blocking
        data = data[os.write(fd, data) :]
