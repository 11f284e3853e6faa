"""The three ways to the engine, each a real program in the sealed network, behind one interface."""

import contextlib
import json
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

from tests.rig.waiting import eventually
from tests.rig.wire import Wire

PROXY_PY = str(Path(sys.executable).with_name("proxy"))
PLUGIN = "policy.proxy_py.PolicyPlugin"
PROXY_PY_PORT = 8899

LIBRARY_USER = """
import asyncio, json, sys
from policy.client import EgressError, Policy, open_client

async def main(rules, ca_file):
    async with open_client(Policy(**json.loads(rules)), ca_file=ca_file) as client:
        for url in sys.stdin:
            try:
                print((await client.get(url.strip())).status, flush=True)
            except EgressError as error:
                print(error.reason, flush=True)

asyncio.run(main(*sys.argv[1:]))
"""


@contextlib.contextmanager
def running(sealed, *command, **streams):
    gateway = sealed.gateway
    command = [*gateway.prefix, *map(str, command)]
    with subprocess.Popen(command, env=gateway.env, text=True, **streams) as process:
        try:
            yield process
        finally:
            process.terminate()


class Door:
    def visit(self, *urls):
        """For each URL, the final status or the reason code. One connection serves all."""
        raise NotImplementedError

    def outcome(self, url):
        return self.visit(url)[0]


class Library(Door):
    def __init__(self, process):
        self._process = process

    def visit(self, *urls):
        print(*urls, sep="\n", file=self._process.stdin, flush=True)
        return [self._process.stdout.readline().strip() for _ in urls]


class Proxy(Door):
    def __init__(self, wire, authority):
        self.wire, self._trust = wire, authority.client_context()

    def visit(self, *urls):
        with contextlib.closing(self.wire()) as wire:
            return [self._follow(self._get(wire, url)) for url in urls]

    def _get(self, wire, url):
        parts = urlsplit(url)
        if parts.scheme == "http":
            return wire.get(url, "Host: elsewhere.test")
        answer = wire.connect(parts.netloc if parts.port else f"{parts.netloc}:443")
        if answer.status != 200:
            return answer
        wire.secure(self._trust, parts.hostname)
        return wire.get(parts.path, f"Host: {parts.netloc}", login=None)

    def _follow(self, answer):
        if location := answer.headers.get("location"):
            return self.outcome(location)
        status, reason = answer.outcome
        if reason not in (None, "dns_failure"):
            assert (status, answer.body[:19]) == (403, b"egressgate refused ")
        return reason or str(status)


@contextlib.contextmanager
def library(sealed, namespace, authority, rules):
    command = sys.executable, "-c", LIBRARY_USER, json.dumps(rules), authority.path
    with running(sealed, *command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield Library(process)


@contextlib.contextmanager
def own_proxy(sealed, namespace, authority, rules):
    yield Proxy(sealed.gateway.configure(policies={"default": rules}).start().wire, authority)


@contextlib.contextmanager
def proxy_py(sealed, namespace, authority, rules, *options):
    log, ports = (sealed.gateway.folder / name for name in ("proxy-py.log", "ports"))
    flags = [f"--policy-{key.replace('_', '-')}={','.join(each)}" for key, each in rules.items()]
    flags += ["--num-workers=1", f"--port-file={ports}", *options]

    def wire():
        sock = namespace.socket()
        sock.connect(("127.0.0.1", PROXY_PY_PORT))
        return Wire(sock)

    with (
        log.open("w") as output,
        running(sealed, PROXY_PY, "--plugins", PLUGIN, *flags, stderr=output) as process,
    ):
        eventually(lambda: ports.exists() or process.poll() is not None, 60)
        assert process.poll() is None, log.read_text()
        door = Proxy(wire, authority)
        door.log = log
        yield door
    assert "Traceback" not in log.read_text()
