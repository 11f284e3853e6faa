"""A search with the text of ten real pages, cold and warm, behind a slow engine and slow sites.

Run it with `pytest -s tests/bench/search.py`. It needs the corpus.
"""

import http.client
import json
import os
import random
import time
from statistics import median, quantiles

from tests.bench.corpus import held_out_rows
from tests.exa.conftest import World
from tests.rig.servers import reply
from tests.rig.wire import KEY

ENGINE_SECONDS, PAGE_SECONDS, PAGES, RUNS = 0.1, 0.2, 10, 40
AS_EXA_PY_SENDS = json.dumps({"query": "tides", "contents": {"text": {"maxCharacters": 10_000}}})
PAUSE_SECONDS = 0.2
"""Between searches, so that none pays for storing the pages of the last."""


def delayed(seconds, page):
    def answer(request, sock):
        time.sleep(seconds)
        return page(request, sock) if callable(page) else page

    return answer


def timed(port, *request):
    """Milliseconds to the last byte, and the reply. Like exa-py, it connects afresh."""
    time.sleep(PAUSE_SECONDS)
    connection, started = http.client.HTTPConnection("127.0.0.1", port), time.perf_counter()
    connection.request(*request)
    body = connection.getresponse().read()
    elapsed = time.perf_counter() - started
    connection.close()
    return 1000 * elapsed, json.loads(body)


def report(name, times):
    slow = quantiles(times, n=10)[-1]
    print(f"{name}: median {median(times):.0f} ms, best {min(times):.0f}, p90 {slow:.0f}")


def test_search(hosts, gateway):
    world, sites = World(hosts, gateway), [hosts.site() for _ in range(PAGES)]
    engine = world.engine.site
    engine.pages["*"] = delayed(ENGINE_SECONDS, engine.pages["*"])
    # Real pages name real hosts, and none of those may be reached.
    gateway.allow(*sites, allow=[]).configure(browser={"enabled": False})
    rows = random.Random(0).sample(held_out_rows(), PAGES * (RUNS + 1))
    for number, row in enumerate(rows):
        page = reply(row["html"].encode(), Content_Type="text/html; charset=utf-8")
        sites[number % PAGES].pages[f"/{number // PAGES}"] = delayed(PAGE_SECONDS, page)
    gateway.start()
    with_text = []

    def fetches():
        return sum(len(site.requests) for site in sites)

    def search(run):
        world.engine.hits.clear()
        world.list(*(f"http://{site.authority}/{run}" for site in sites))
        headers = {"x-api-key": KEY, "Content-Type": "application/json"}
        elapsed, body = timed(gateway.port("api"), "POST", "/search", AS_EXA_PY_SENDS, headers)
        assert len(body["results"]) == PAGES
        with_text.append(sum(bool(result["text"]) for result in body["results"]))
        return elapsed

    load_before = os.getloadavg()[0]
    first, *cold = map(search, range(RUNS + 1))
    assert fetches() == len(rows)
    read = sum(with_text)
    assert read > 0.95 * len(rows)
    # A page that cannot be read is not cached, so a search that lists it is never warm.
    whole = [run for run, count in enumerate(with_text) if count == PAGES]
    warm, alone = [], []
    for run in whole:
        warm.append(search(run))
        alone.append(timed(engine.port, "GET", "/search?q=tides&format=json&engines=brave")[0])
    assert fetches() == len(rows)

    sizes = [len(row["html"].encode()) / 1024 for row in rows]
    print(f"\n{read} of {len(rows)} pages had text; median {median(sizes):.0f} KiB of HTML")
    print(f"first after start-up: {first:.0f} ms")
    report(f"{len(cold)} cold (target 450)", cold)
    report(f"{len(warm)} warm", warm)
    report("the engine alone", alone)
    print(f"warm over the engine (target 20): {median(warm) - median(alone):.1f} ms")
    print(f"load: {load_before:.1f} before, {os.getloadavg()[0]:.1f} after")
