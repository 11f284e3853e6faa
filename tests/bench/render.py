"""A warm render through `/contents`, beside a plain Playwright script, in the sealed network.

Run: pytest -s tests/bench/render.py
"""

import json
import shutil
import statistics
import sys
import time

from tests.browser.conftest import SHELL, SHOWN, app
from tests.extract.pages import FIRST
from tests.rig.servers import reply

URL, WARM_UP, ROUNDS, PAUSE = "http://site.test/", 2, 12, 0.5
PEER = f"""
import sys, time
from playwright.sync_api import sync_playwright

with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=sys.argv[1])
    for _ in range({WARM_UP + ROUNDS}):
        time.sleep({PAUSE})
        began = time.perf_counter()
        context = browser.new_context()
        page = context.new_page()
        page.goto({URL!r}, wait_until="networkidle")
        assert "<h1>Tides" in page.content()
        print(time.perf_counter() - began)
        context.close()
"""


def test_measure(sealed):
    sealed.http.pages |= {
        "/": app("fetch('/data').then(r => r.json()).then(html => root.innerHTML = html)"),
        "/data": reply(json.dumps(f"<h1>Tides</h1><p>{FIRST}</p>").encode()),
    }
    gateway = sealed.gateway
    peer = gateway.program(sys.executable, "-c", PEER, shutil.which(SHELL))
    assert peer.returncode == 0, peer.stderr
    times = {"Playwright": [float(line) for line in peer.stdout.split()], "egressgate": []}
    gateway.start()
    for _ in range(WARM_UP + ROUNDS):
        time.sleep(PAUSE)
        began = time.perf_counter()
        assert gateway.contents(URL, maxAgeHours=0)["results"][0]["text"] == SHOWN
        times["egressgate"].append(time.perf_counter() - began)
    for name, seconds in times.items():
        print(f"{name}: {1000 * statistics.median(seconds[WARM_UP:]):.0f} ms")
