"""The proxy's p99 while extraction and rendering are saturated: `python -m tests.bench.latency`."""

import contextlib
import itertools
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from tests.bench.measuring import run_sealed
from tests.browser.conftest import SHOW, app
from tests.extract.pages import FIRST, page
from tests.rig.gateway import Gateway
from tests.rig.sealed import OTHER_PUBLIC, PUBLIC
from tests.rig.servers import reply

PAGES_A_CALL, CALLS_AT_ONCE = 10, 2
LOADS = {"idle": [], "extracting": ["long"], "extracting and rendering": ["long", "app"]}


def read_until(done, gateway, kind, numbers):
    """Returns how many pages were read."""
    count = 0
    while not done.is_set():
        urls = [f"http://{kind}.test/{kind}?{next(numbers)}" for _ in range(PAGES_A_CALL)]
        answer = gateway.contents(*urls)
        assert len(answer["results"]) == PAGES_A_CALL, answer["statuses"]
        count += PAGES_A_CALL
    return count


def main(hosts, folder):
    hosts.names.zone |= {"long.test": [PUBLIC], "app.test": [PUBLIC]}
    hosts.site(PUBLIC, 80).pages |= {
        "/long": reply(page(f"<p>{FIRST} <a href='/a'>More</a></p>" * 1000).encode()),
        "/app": app(SHOW),
    }
    numbers = itertools.count()
    with contextlib.closing(Gateway(folder)) as gateway, ThreadPoolExecutor(8) as threads:
        gateway.start()
        probe = ["-m", "tests.bench.round_trips", gateway.urls["proxy"], f"{OTHER_PUBLIC}:80"]
        for title, kinds in LOADS.items():
            done = threading.Event()
            readers = [
                (kind, threads.submit(read_until, done, gateway, kind, numbers))
                for kind in kinds * CALLS_AT_ONCE
            ]
            try:
                time.sleep(len(kinds))  # for the workers and Chromium to start
                figures = subprocess.check_output([sys.executable, *probe], text=True).strip()
            finally:
                done.set()
            read = {kind: sum(f.result() for k, f in readers if k == kind) for kind in kinds}
            print(
                f"{title}: {figures}", *(f"{n} {kind} pages" for kind, n in read.items()), sep="; "
            )


if __name__ == "__main__":
    run_sealed(main)
