"""A network namespace with no route out, in which any address can be one of our own servers.

A helper process holds the namespace and makes sockets inside it on request. A socket keeps its
namespace, so servers and raw clients still run in the test's process. Programs enter by `prefix`.
"""

import os
import shutil
import socket
import subprocess
import sys
import threading
from pathlib import Path

PUBLIC, OTHER_PUBLIC, PUBLIC_V6, PRIVATE = "11.0.0.1", "11.0.0.2", "2a00:1::1", "10.2.0.5"
DNS = "127.0.0.53"
HOSTS_FILE = f"127.0.0.1 localhost\n127.0.0.1 in-hosts-file.test\n{PUBLIC} public-in-hosts.test\n"
_UNSHARE = ["unshare", "--user", "--map-root-user", "--net", "--mount"]


def why_unavailable():
    if missing := [
        tool for tool in ("unshare", "nsenter", "ip", "mount") if not shutil.which(tool)
    ]:
        return f"the sealed network needs {', '.join(missing)}"
    trial = subprocess.run([*_UNSHARE, "ip", "link", "set", "lo", "up"], capture_output=True)
    return f"no user namespaces: {trial.stderr.decode().strip()}" if trial.returncode else None


class Namespace:
    def __init__(self, folder):
        (folder / "resolv.conf").write_text(f"nameserver {DNS}\nsearch corp.test\n")
        (folder / "hosts").write_text(HOSTS_FILE)
        self._channel, theirs = socket.socketpair()
        self._lock = threading.Lock()
        with theirs:
            self._holder = subprocess.Popen(
                [*_UNSHARE, sys.executable, __file__, folder], stdin=theirs
            )
        assert self._channel.recv(1) == b"!", "the namespace could not be set up"

    def prefix(self, folder):
        """Put this before a command to run it inside, with this working directory."""
        enter = ["--user", "--net", "--mount", "--preserve-credentials"]
        return ["nsenter", f"--target={self._holder.pid}", *enter, "env", f"--chdir={folder}"]

    def from_outside(self, path):
        return Path(f"/proc/{self._holder.pid}/root{path}")

    def socket(self, family=socket.AF_INET, kind=socket.SOCK_STREAM):
        with self._lock:
            self._channel.send(bytes([family, kind]))
            _, fds, _, _ = socket.recv_fds(self._channel, 1, 1)
        os.set_inheritable(fds[0], False)
        return socket.socket(fileno=fds[0])

    def close(self):
        self._channel.close()
        self._holder.wait()


def _hold(folder):
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    for address in (PUBLIC, OTHER_PUBLIC, PUBLIC_V6, PRIVATE):
        subprocess.run(["ip", "address", "add", address, "dev", "lo"], check=True)
    for name in ("resolv.conf", "hosts"):
        subprocess.run(["mount", "--bind", folder / name, f"/etc/{name}"], check=True)
    channel = socket.socket(fileno=0)
    channel.send(b"!")
    while request := channel.recv(2):
        with socket.socket(*request) as made:
            socket.send_fds(channel, [b"!"], [made.fileno()])


if __name__ == "__main__":
    _hold(Path(sys.argv[1]))
