"""The guarded client beside plain aiohttp, on 1 KiB replies: `python -m tests.bench.client`.

Rates are for each CPU-second of the client alone: the server is another process.
"""

import asyncio
import collections
import contextlib
import itertools
import time

import aiohttp
import uvloop

from policy import Policy
from policy.net.client import GuardedClient
from policy.net.standalone import new_caller, open_guard
from tests.bench import peers
from tests.bench.measuring import run_sealed
from tests.rig.sealed import PUBLIC
from tests.rig.servers import Authority

NAME = f"www.{peers.DOMAIN}"
AT_ONCE, REQUESTS_EACH, ROUNDS = 16, 50, 15
URL = f"http://{NAME}/small"
URLS = {
    "one URL": itertools.repeat(URL),
    "distinct URLs": (f"{URL}?{number}" for number in itertools.count()),
}


async def cpu_seconds_of(get, urls):
    async def some():
        for url in itertools.islice(urls, REQUESTS_EACH):
            assert len(await get(url)) == peers.SMALL_BYTES

    began = time.process_time()
    await asyncio.gather(*(some() for _ in range(AT_ONCE)))
    return time.process_time() - began


async def compare():
    caller = new_caller(Policy(allow=["*"]), "fetch")
    async with (
        aiohttp.ClientSession() as session,
        open_guard([], None) as guard,
        contextlib.aclosing(GuardedClient(guard)) as client,
    ):

        async def plain(url):
            async with session.get(url) as response:
                return await response.read()

        async def guarded(url):
            return (await client.fetch(url, caller)).body

        for title, urls in URLS.items():
            spent = collections.Counter()
            for get in (guarded, plain) * ROUNDS:
                spent[get] += await cpu_seconds_of(get, urls)
            ours, theirs = (AT_ONCE * REQUESTS_EACH * ROUNDS / each for each in spent.values())
            print(f"{title}: {ours:,.0f} a second, {ours / theirs:.0%} of aiohttp's {theirs:,.0f}")


def main(hosts, folder):
    hosts.names.zone[NAME] = [PUBLIC]
    with peers.nginx(folder, Authority(folder)):
        uvloop.run(compare())


if __name__ == "__main__":
    run_sealed(main)
