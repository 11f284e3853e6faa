"""A real PostgreSQL of the tests' own, on a loopback port."""

import contextlib
import itertools
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import psutil


def programs():
    """Debian keeps the server off the PATH."""
    found = [*Path("/usr/lib/postgresql").glob("*/bin/initdb"), shutil.which("initdb")]
    return Path(found[0]).parent if found[0] else None


class Postgres:
    def __init__(self):
        self._folder = Path(tempfile.mkdtemp(prefix="egressgate-postgres-"))
        self._user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
        if self._user:
            shutil.chown(self._folder, self._user)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self._numbers = itertools.count()
        self._run("initdb", "--auth=trust", "--username=gate", "--encoding=UTF8", "--no-sync")
        self.start()

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -k {self._folder} -c fsync=off"
        self._run("pg_ctl", "start", "--wait", "--log=log", f"--options={options}")
        self.running = True

    def crash(self):
        self._run("pg_ctl", "stop", "--wait", "--mode=immediate")
        self.running = False

    @contextlib.contextmanager
    def frozen(self, *, new_connections=False):
        """Its open connections go silent, as after a failover. So do new ones, unless told."""
        master = psutil.Process(int((self._folder / "data/postmaster.pid").read_text().split()[0]))
        backends = [each for each in master.children() if "127.0.0.1" in " ".join(each.cmdline())]
        paused = backends if new_connections else [master, *backends]
        for process in paused:
            process.suspend()
        try:
            yield
        finally:
            for process in paused:
                process.resume()

    def new_database(self):
        if not self.running:
            self.start()
        name = f"test{next(self._numbers)}"
        self._run("createdb", "-h", "127.0.0.1", "-p", str(self.port), "-U", "gate", name)
        return f"postgresql://gate@127.0.0.1:{self.port}/{name}"

    def close(self):
        if self.running:
            self.crash()
        shutil.rmtree(self._folder)

    def _run(self, program, *arguments):
        done = subprocess.run(
            [programs() / program, *arguments],
            user=self._user,
            cwd=self._folder,
            env={"PGDATA": str(self._folder / "data"), "LC_ALL": "C.UTF-8"},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr
