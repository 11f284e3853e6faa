"""100 cold corpus pages in one `/contents` call, beside aiohttp with trafilatura on as many cores.

python -m tests.bench.cold
"""

import asyncio
import contextlib
import multiprocessing
import random
import statistics
import time
from concurrent.futures import ProcessPoolExecutor

import aiohttp
import psutil
import trafilatura
import uvloop

from gateway.pages.workers import Workers
from gateway.settings.model import ExtractSettings
from tests.bench.corpus import held_out_rows
from tests.bench.measuring import cpu_seconds, run_sealed
from tests.rig.gateway import Gateway
from tests.rig.sealed import PUBLIC
from tests.rig.servers import reply

PAGES, ROUNDS, WARM_UP = 100, 5, 10


def extract(html, url):
    settings = {"output_format": "markdown", "include_links": True, "include_comments": False}
    return trafilatura.extract(html, url=url, **settings)


async def read_as_the_peer(pool, urls):
    async def read(url):
        async with session.get(url) as response:
            html = await response.text()
        return await asyncio.get_running_loop().run_in_executor(pool, extract, html, url)

    async with aiohttp.ClientSession() as session:
        return sum(map(bool, await asyncio.gather(*map(read, urls))))


def publish(hosts, rows):
    """Each page on a host of its own, as a search would list them."""
    site = hosts.site(PUBLIC, 80)
    for number, row in enumerate(rows):
        hosts.names.zone[f"site{number}.test"] = [PUBLIC]
        site.pages[f"/{number}"] = reply(
            row["html"].encode(), Content_Type="text/html; charset=utf-8"
        )
    return [f"http://site{number}.test/{number}" for number in range(len(rows))]


def main(hosts, folder):
    urls = publish(hosts, random.Random(0).sample(held_out_rows(), PAGES * ROUNDS + WARM_UP))
    workers, spawn = Workers(ExtractSettings()).count, multiprocessing.get_context("spawn")
    with (
        contextlib.closing(Gateway(folder)) as gateway,
        ProcessPoolExecutor(workers, spawn) as pool,
    ):
        gateway.start()
        readers = {
            "egressgate": lambda urls: len(gateway.contents(*urls)["results"]),
            "peer": lambda urls: uvloop.run(read_as_the_peer(pool, urls)),
        }
        for read in readers.values():
            read(urls[-WARM_UP:])
        time.sleep(1)
        # The gateway is below this process, so the whole tree's time covers either reader.
        everything, shares = psutil.Process(), []
        for start in range(0, PAGES * ROUNDS, PAGES):
            times = []
            for name, read in readers.items():
                before, began = cpu_seconds(everything), time.perf_counter()
                count = read(urls[start : start + PAGES])
                times.append(time.perf_counter() - began)
                time.sleep(0.3)  # storing the pages counts as CPU time
                spent = cpu_seconds(everything) - before
                print(f"{name}: {count} read in {times[-1]:.2f} s, {spent:.2f} CPU s", end="; ")
            shares.append(times[0] / times[1])
            print(f"share {shares[-1]:.2f}")
    print(f"median share of the peer's time, {workers} workers: {statistics.median(shares):.2f}")


if __name__ == "__main__":
    run_sealed(main)
