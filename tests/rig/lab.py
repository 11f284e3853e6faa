"""The real guard, proxy and client on a made-up internet, with their loop in another thread."""

import asyncio
import socket
import threading

import uvloop

from policy import Policy, Surroundings
from policy.net.client import Bounds, GuardedClient
from policy.net.dialler import Dialler
from policy.net.guard import Guard
from policy.net.identity import Caller, Identity, new_request_id
from policy.net.notation import parse_upstream_url
from policy.net.own import OwnEndpoints
from policy.net.reactor import new_reactor
from policy.net.upstream import Upstream
from policy.proxy import Proxy, Timeouts, by_key
from tests.rig.fakes import FakeDialler, FakeRecorder, FakeResolver
from tests.rig.wire import KEY, Wire

PUBLIC, OTHER_PUBLIC, PUBLIC_V6 = "11.0.0.1", "11.0.0.2", "2a00:1::1"


class Lab:
    def __init__(self, hosts, authority, make_reactor=new_reactor):
        self.hosts, self.authority = hosts, authority
        self.resolver, self.dialler, self.recorder = FakeResolver(), FakeDialler(), FakeRecorder()
        self.own, self.keys, self.faults = OwnEndpoints(), {}, []
        self.agent = self.add_client("agent", KEY)
        self._wires = []
        self.loop = uvloop.new_event_loop()
        self.loop.set_exception_handler(lambda _, context: self.faults.append(context))
        self._thread = threading.Thread(target=self.loop.run_forever, daemon=True)
        self._thread.start()
        self.call(self._start, make_reactor)

    def _start(self, make_reactor):
        self.reactor = make_reactor()
        dialler = Dialler(self.reactor, connect=self.dialler, ca_file=self.authority.path)
        self.guard = Guard(self.resolver, dialler, self.recorder)
        self.client = GuardedClient(self.guard)
        self.proxy = Proxy(self.guard, by_key(self.keys.get))
        self.port = self.listen()

    def listen(self, tls=None):
        listener = socket.create_server(("127.0.0.1", 0), backlog=4096)
        self.proxy.listen(listener, tls)
        return listener.getsockname()[1]

    def run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self.loop).result(60)

    def call(self, function, *arguments):
        async def on_the_loop():
            return function(*arguments)

        return self.run(on_the_loop())

    def policy(self, **settings):
        surroundings = Surroundings(is_own=self.own.includes)
        return Policy(**{"allow": ["*"], "ports": "any", "surroundings": surroundings} | settings)

    def set_policy(self, **settings):
        self.agent.policy = self.policy(**settings)
        self.call(self.guard.review)

    def set_timeouts(self, **seconds):
        self.call(self.proxy.reconfigure, Timeouts(**seconds))

    def add_client(self, name, key):
        identity = self.keys[key.encode()] = Identity(name, self.policy())
        return identity

    def use_upstream(self, url, **options):
        upstream = Upstream(parse_upstream_url(url), self.resolver, self.own, **options)
        self.guard.dialler = Dialler(
            self.reactor, connect=self.dialler, upstream=upstream, ca_file=self.authority.path
        )

    def place(self, server, name, port, at=PUBLIC):
        self.resolver.zone[name] = [at]
        self.dialler.routes[at, port] = server.port
        return server

    def site(self, name="site.test", port=80, at=PUBLIC, tls=False):
        context = self.authority.server_context(name) if tls else None
        return self.place(self.hosts.site(tls=context), name, port, at)

    def echo(self, name="site.test", port=7, at=PUBLIC):
        return self.place(self.hosts.echo(), name, port, at)

    def server(self, handler, name="site.test", port=7, at=PUBLIC):
        return self.place(self.hosts.server(handler), name, port, at)

    def wire(self, port=None):
        self._wires.append(Wire(socket.create_connection(("127.0.0.1", port or self.port))))
        return self._wires[-1]

    def fetching(self, url, identity=None, headers=None, body=None, **bounds):
        caller = Caller(identity or self.agent, new_request_id(), "fetch")
        fetch = self.client.fetch(url, caller, headers=headers, body=body, bounds=Bounds(**bounds))
        return asyncio.run_coroutine_threadsafe(fetch, self.loop)

    def fetch(self, url, **options):
        return self.fetching(url, **options).result(60)

    def close(self):
        for wire in self._wires:
            wire.close()
        self.run(self.proxy.close())
        self.run(self.client.aclose())
        self.call(self.reactor.close)
        self.loop.call_soon_threadsafe(self.loop.stop)
        self._thread.join()
        self.loop.close()
        self.dialler.close()
        assert self.faults == [], self.faults
        assert self.guard.overall.open == 0
