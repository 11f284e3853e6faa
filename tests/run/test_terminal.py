"""An interactive shell on a real pty, and `egressgate run` typed into it."""

import contextlib
import os
import select
import subprocess
import sys
import termios
from pathlib import Path

import pytest

from tests.rig.gateway import COMMAND

PROMPT = "outer> "
TYPE_AHEAD = """
import fcntl, termios
print("typing", flush=True)
for key in b"echo typed-$((6*7))\\n":
    fcntl.ioctl(0, termios.TIOCSTI, bytes([key]))
"""


class Shell:
    def __init__(self, gateway):
        self.master, self.slave = os.openpty()
        termios.tcsetwinsize(self.master, (31, 101))
        self._unread = ""
        self._process = subprocess.Popen(
            ["env", "--default-signal", "setsid", "--ctty", "bash", "--norc", "--noediting", "-i"],
            env=gateway.env | {"PS1": PROMPT, "TERM": "dumb"},
            cwd=gateway.folder,
            **dict.fromkeys(("stdin", "stdout", "stderr"), self.slave),
        )
        self.expect(PROMPT)

    def type(self, keys, then):
        os.write(self.master, keys.encode())
        return self.expect(then)

    def expect(self, text):
        """Gives what was shown before it."""
        while text not in self._unread:
            assert select.select([self.master], [], [], 10)[0], f"no {text!r} in {self._unread!r}"
            self._unread += os.read(self.master, 4096).decode()
        before, _, self._unread = self._unread.partition(text)
        return before

    def close(self):
        os.close(self.master)
        os.close(self.slave)
        self._process.wait(10)


@pytest.fixture
def shell(gateway):
    with contextlib.closing(Shell(gateway)) as shell:
        yield shell


def test_a_shell_inside_has_job_control_and_the_windows_size(shell):
    modes = termios.tcgetattr(shell.slave)
    inner = "env PS1=inner'> ' bash --norc --noediting"
    assert "job control" not in shell.type(f"{COMMAND} run -- {inner}\n", then="inner> ")
    assert "31 101" in shell.type("stty size < /dev/tty\n", then="inner> ")

    # Not dash, which cannot be stopped while it waits in vfork for a child that has been.
    watcher = 'trap "stty size" WINCH; echo $((6*7)); while :; do sleep .05; done'
    shell.type(f"bash -c '{watcher}'\n", then="42")
    termios.tcsetwinsize(shell.master, (40, 120))
    shell.expect("40 120")
    assert "Stopped" in shell.type("\x1a", then="inner> ")
    shell.type("kill -9 %1; sh -c 'echo $((7*8)); exec sleep 60'\n", then="56")
    shell.type("\x03", then="inner> ")
    shell.type("exit $?\n", then=PROMPT)

    shell.type("echo status=$?\n", then="status=130")
    assert termios.tcgetattr(shell.slave) == modes


def test_ctrl_z_suspends_the_run_and_ctrl_c_ends_it(shell):
    program = "sh -c 'echo $((6*7)); read x; echo got-$x; read x; echo got-$x; exec sleep 60'"
    shell.type(f"{COMMAND} run -- {program}\n", then="42")
    shell.type("one\n", then="got-one")
    assert "Stopped" in shell.type("\x1a", then=PROMPT)
    shell.type("echo $((7*8))\n", then="56")
    shell.type("fg\n", then="sleep 60")
    shell.type("two\n", then="got-two")
    shell.type("\x03", then=PROMPT)
    shell.type("echo status=$?\n", then="status=130")


def test_a_command_that_stops_itself_does_not_stop_the_gateway(shell):
    program = "sh -c 'echo $((6*7)); read x; kill -TSTP $$; echo $((7*8))'"
    shell.type(f"{COMMAND} run -- {program}\n", then="42")
    assert "56" in shell.type("\n", then=PROMPT)


def test_it_cannot_type_into_the_users_shell(shell, tmp_path):
    (tmp_path / "type.py").write_text(TYPE_AHEAD)
    program = f"{sys.executable} type.py"
    assert "typing" in shell.type(f"{COMMAND} run -- {program}\n", then=PROMPT)
    assert "typed-42" not in shell.type("echo $((7*8))\n", then="56")

    legacy = Path("/proc/sys/dev/tty/legacy_tiocsti")
    if not legacy.exists() or legacy.read_text() == "1\n":  # or else the kernel forbids it to all
        shell.type(f"{program}\n", then="typed-42")
