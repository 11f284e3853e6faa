"""A network namespace whose one link is a veth pair to the sealed network, as a container has."""

import socket
import subprocess
import sys
import threading

from tests.deploy.files import output, run
from tests.rig.sealed import Namespace

_MAKE_SOCKETS = """
import socket
channel = socket.socket(fileno=0)
channel.send(b"!")
while request := channel.recv(2):
    with socket.socket(*request) as made:
        socket.send_fds(channel, [b"!"], [made.fileno()])
"""


class Neighbour(Namespace):
    def __init__(self, sealed_namespace, number):
        self.address, self.gateway_address = f"10.9.{number}.2", f"10.9.{number}.1"
        self._channel, theirs = socket.socketpair()
        self._lock = threading.Lock()
        inside = sealed_namespace.prefix("/")
        with theirs:
            self._holder = subprocess.Popen(
                [*inside, "unshare", "--net", "--mount", sys.executable, "-c", _MAKE_SOCKETS],
                stdin=theirs,
            )
        assert self._channel.recv(1) == b"!", "the namespace could not be set up"
        link = f"""link add veth{number} type veth peer name eth0 netns {self._holder.pid}
            address add {self.gateway_address}/24 dev veth{number}
            link set veth{number} up"""
        output(run(*inside, "ip", "-batch", "-", input=link))
        self.ip("link set lo up", f"address add {self.address}/24 dev eth0", "link set eth0 up")

    def run(self, *command, **options):
        return run(*self.prefix("/"), *command, **options)

    def ip(self, *commands):
        output(self.run("ip", "-batch", "-", input="\n".join(commands)))

    def connect(self, address, port):
        """0, or the error's number."""
        with self.socket() as sock:
            sock.settimeout(5)
            return sock.connect_ex((address, port))
