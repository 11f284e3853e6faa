"""A resolver, a dialler and a recorder that let tests use any address without touching it."""

import asyncio
import errno
import socket
from typing import NamedTuple

from policy import Address
from policy.net.eyeballs import start_connecting
from policy.net.resolver import LookupFailed


class FakeResolver:
    """`zone` maps a name to its answers, or to a function that gives them anew each time."""

    def __init__(self):
        self.zone, self.asked = {}, []
        self.delay = 0

    def cached(self, name):
        return None

    def lookup(self, name):
        self.asked.append(name)
        return asyncio.ensure_future(self._answer(name))

    async def _answer(self, name):
        await asyncio.sleep(self.delay)
        if name not in self.zone:
            raise LookupFailed("Domain name not found")
        answers = self.zone[name]
        return tuple(map(Address.parse, answers() if callable(answers) else answers))

    async def close(self):
        pass


class FakeDialler:
    """Connects to the loopback server that stands in for an address, and never to the address."""

    def __init__(self):
        self.routes, self.dialled = {}, []
        self._held = []

    def __call__(self, address, port):
        self.dialled.append((address.text, port))
        if (address.text, port) not in self.routes:
            raise ConnectionRefusedError(errno.ECONNREFUSED, "Connection refused")
        return start_connecting(Address.parse("127.0.0.1"), self.routes[address.text, port])

    def black_hole(self, address, port):
        """Connections hang: Linux drops the SYN when a listener's queue is full."""
        listener = socket.create_server(("127.0.0.1", 0), backlog=0)
        self._held += [listener, socket.create_connection(listener.getsockname())]
        self.routes[address, port] = listener.getsockname()[1]

    def close(self):
        for sock in self._held:
            sock.close()


class Closed(NamedTuple):
    host: str
    bytes_out: int
    bytes_in: int
    failure: str | None


class FakeRecorder:
    def __init__(self):
        self.decisions, self.closes, self.strangers = [], [], []
        self.working = True
        self.held = None
        """Set it to a list, and the confirmations of writes collect there."""

    @property
    def verdicts(self):
        return [(host, decision.verdict, decision.reason) for host, decision in self.decisions]

    def has_room(self, caller):
        return True

    def allowed(self, passage, written):
        if self.working:
            self.decisions.append((passage.destination.host, passage.decision))
        if self.held is None:
            asyncio.get_running_loop().call_soon(written, self.working)
        else:
            self.held.append(written)

    def refused(self, caller, decision, destination, url):
        self.decisions.append((destination and destination.host, decision))

    def closed(self, passage, bytes_out, bytes_in, failure):
        self.closes.append(Closed(passage.destination.host, bytes_out, bytes_in, failure))

    def turned_away(self, via, reason, request_id, peer):
        self.strangers.append(reason)
