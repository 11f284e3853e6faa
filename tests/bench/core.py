"""The engine, the guarded client, the commands and the proxy's latency, on loopback.

python -m tests.bench.core
"""

import asyncio
import contextlib
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from datetime import datetime
from pathlib import Path

import aiohttp
import psutil
import uvloop
from aiohttp import web

from gateway.core import open_guard
from gateway.settings.model import NetworkSettings
from policy import Policy
from policy.net.client import GuardedClient
from policy.net.identity import Caller, Identity
from policy.net.own import OwnEndpoints
from policy.net.passage import NoRecords
from tests.extract.pages import FIRST, page
from tests.rig.gateway import Gateway
from tests.rig.servers import Hosts, reply


def decisions():
    urls = [f"https://www.host{n}.example.com/a/b?c=d" for n in range(100_000)]
    for count in (10, 100_000):
        policy = Policy(allow=["*"], deny=[f".site{n}.test" for n in range(count)])
        began = time.process_time()
        allowed = sum(policy.check(url).passes for url in urls)
        print(f"decisions, {count} rules: {allowed / (time.process_time() - began):,.0f} a second")


async def clients(hosts):
    async def small(request):
        return web.Response(body=b"x" * 1024)

    async def rate(get):
        async def some():
            for _ in range(200):
                assert len(await get()) == 1024

        began = time.perf_counter()
        await asyncio.gather(*(some() for _ in range(16)))
        return 3200 / (time.perf_counter() - began)

    runner, listener = web.ServerRunner(web.Server(small, access_log=None)), hosts.bound()
    await runner.setup()
    await web.SockSite(runner, listener).start()
    authority = "{}:{}".format(*listener.getsockname())
    caller = Caller(Identity("bench", Policy(allow_private=[authority])), "id", "fetch")
    async with (
        aiohttp.ClientSession() as session,
        open_guard(
            NetworkSettings(dns_servers=[hosts.dns().authority]), OwnEndpoints(), NoRecords()
        ) as guard,
        contextlib.aclosing(GuardedClient(guard)) as client,
    ):

        async def plain():
            async with session.get(f"http://{authority}/") as response:
                return await response.read()

        async def guarded():
            return (await client.fetch(f"http://{authority}/", caller)).body

        rounds = [(await rate(plain), await rate(guarded)) for _ in range(3)]
    theirs, ours = map(statistics.median, zip(*rounds, strict=True))
    print(f"guarded client: {ours:,.0f} a second, {ours / theirs:.0%} of aiohttp's {theirs:,.0f}")
    await runner.cleanup()


def seconds(action):
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def running_gateway(hosts, folder):
    site, echo = hosts.site(), hosts.echo()
    site.pages["/long"] = reply(page(f"<p>{FIRST} <a href='/a'>More</a></p>" * 1000).encode())
    with contextlib.closing(hosts.bound()) as spare:
        far_end = "{}:{}".format(*spare.getsockname())
    policy = {"allow_private": [site.authority, echo.authority, far_end]}
    with contextlib.closing(Gateway(folder, hosts.dns())) as gateway:
        gateway.configure(policies={"default": policy})
        for command in (["--help"], ["check", f"http://{site.authority}/"]):
            times = [seconds(lambda command=command: gateway.run(*command)) for _ in range(5)]
            print(f"egressgate {command[0]}: {statistics.median(times) * 1000:.0f} ms")
        print(f"serve to ready, first start: {seconds(gateway.start):.2f} s", end=", ")
        print(f"{psutil.Process(gateway.process.pid).memory_info().rss / 1e6:.0f} MB")

        def p99():
            command = [sys.executable, "-m", "tests.bench.round_trips", gateway.urls["proxy"]]
            return float(subprocess.check_output([*command, far_end]))

        def extract():
            for _ in range(200):
                if not done.is_set():
                    gateway.contents(
                        *(f"http://{site.authority}/long?{n}" for n in range(20)), maxAgeHours=0
                    )

        idle, done = p99(), threading.Event()
        (load := threading.Thread(target=extract)).start()
        time.sleep(1)
        print(
            f"tunnel round trip, p99: {idle:.2f} ms idle, {p99():.2f} ms with extraction saturated"
        )
        done.set()
        load.join()

        key = gateway.json("keys", "create", "brief")[0]["key"]
        doomed = gateway.wire().tunnel(echo.authority, login=f"Bearer {key}")
        gateway.run("keys", "revoke", "brief")
        doomed.rest()
        revoked = datetime.fromisoformat(gateway.json("keys", "list")[0]["revoked"])
        closed = datetime.fromisoformat(gateway.journal(event="close", client="brief")[0]["time"])
        print(f"revocation to closed tunnel: {(closed - revoked).total_seconds() * 1000:.0f} ms")


def main():
    decisions()
    with contextlib.closing(Hosts()) as hosts, tempfile.TemporaryDirectory() as folder:
        uvloop.run(clients(hosts))
        running_gateway(hosts, Path(folder))


if __name__ == "__main__":
    main()
