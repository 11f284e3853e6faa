"""Time and memory for a usual job, and for one ten times as large: `python -m tests.bench.growth`.

Time is CPU time. Memory is the peak of the process that does the job, start-up included, except
for a page and a PDF, where it is what the parser's peak rose by.
"""

import contextlib
import functools
import os
import random
import subprocess
import sys
import time
from pathlib import Path

import psutil

from tests.bench.measuring import cpu_seconds, family, scratch
from tests.extract import pdf_files
from tests.rig.gateway import COMMAND, Gateway
from tests.rig.servers import Hosts, reply
from tests.stored.sites import article, new_site, sitemap

WORDS = ["".join(random.Random(n).choices("aeioubdklmnprst", k=3 + n % 6)) for n in range(20_000)]
READS = 5


def prose(chance, words):
    """A few words are common and most are rare, as in real text."""
    return " ".join(WORDS[int(len(WORDS) ** chance.random()) - 1] for _ in range(words)) + "."


def web_page(sections):
    chance = random.Random(0)
    body = "".join(
        f"<section><h2>{prose(chance, 4)}</h2><p>{prose(chance, 120)} <a href='/{n}'>More</a></p>"
        f"<ul>{f'<li><b>{prose(chance, 2)}</b> {prose(chance, 8)}</li>' * 4}</ul></section>"
        for n in range(sections)
    )
    return f"<!doctype html><title>Notes</title><main>{body}</main>".encode()


def pdf(pages):
    chance = random.Random(0)
    rows = ([prose(chance, 12) for _ in range(50)] for _ in range(pages))
    return pdf_files.pdf(*(pdf_files.lines(50, 60, each) for each in rows))


def peak_megabytes(process):
    with Path(f"/proc/{process.pid}/status").open() as status:
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 1000


def served(gateway, action):
    """CPU seconds and peak memory of a gateway that is started for this alone."""
    gateway.start()
    before = cpu_seconds(gateway.process)
    action()
    cost = cpu_seconds(gateway.process) - before, peak_megabytes(gateway.process)
    gateway.stop()
    return cost


def commanded(gateway, *arguments):
    """The peak is sampled, since the one that `wait` reports starts from this process's size."""
    with (
        (gateway.folder / "output").open("w") as output,
        subprocess.Popen([COMMAND, *arguments], env=gateway.env, stdout=output) as run,
    ):
        peak, watched = 0, psutil.Process(run.pid)
        while not os.waitid(os.P_PID, run.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            with contextlib.suppress(StopIteration):
                peak = peak_megabytes(run)
            time.sleep(0.01)
        spent = sum(watched.cpu_times()[:2])
    assert run.returncode == 0, arguments
    return spent, peak


def parsing(make, gateway, site, size):
    site.pages |= {"/tiny": reply(make(1)), "/job": reply(make(size))}
    gateway.configure(cache={"enabled": False}).start().contents(f"{site.url}/tiny")
    _, parser = family(gateway.process)
    before, idle = cpu_seconds(gateway.process), peak_megabytes(parser)
    for _ in range(READS):
        assert gateway.contents(f"{site.url}/job")["results"]
    yield (
        "reading it",
        (cpu_seconds(gateway.process) - before) / READS,
        peak_megabytes(parser) - idle,
    )


def publish(site, size):
    for number in range(size):
        chance = random.Random(number)
        site.pages[f"/{number}"] = article(prose(chance, 6), prose(chance, 400))
    return [f"{site.url}/{number}" for number in range(size)]


def cache(gateway, site, size):
    def read(urls, **fields):
        for start in range(0, len(urls), 100):
            assert len(gateway.contents(*urls[start : start + 100], **fields)["results"]) == 100

    urls = publish(site, size)
    yield "filling it", *served(gateway, lambda: read(urls))
    yield "reading 300 pages from disk", *served(gateway, lambda: read(urls[:300]))
    assert len(site.requests) == size


def stored_index(gateway, site, size):
    def search():
        for word in WORDS[:40]:
            assert gateway.post("/search", query=f"{word} {WORDS[0]}", contents={"text": False})[
                "results"
            ]

    gateway.configure(clients={"agent": {"key": "env:AGENT_KEY", "scopes": ["search"]}})
    urls = publish(site, size)
    site.pages |= {"/": article("Home", "All the notes."), "/sitemap.xml": reply(sitemap(*urls))}
    yield "crawling", *commanded(gateway, "crawl", site.url, "--max-pages", str(size))
    assert len(site.requests) >= size
    yield "40 searches for common words", *served(gateway, search)


def log(gateway, site, size):
    def fill():
        wire = gateway.wire()
        for number in range(size // 2):  # a decision and a close for each
            assert wire.get(f"{site.url}/?{number}").status == 200

    site.pages["/"] = reply(b"ok")
    yield "writing it", *served(gateway, fill)
    yield "audit verify", *commanded(gateway, "audit", "verify")
    yield "audit list, all of it", *commanded(gateway, "audit", "list", "--json")
    assert (gateway.folder / "output").read_text().count("\n") >= size


JOBS = {
    "page of {} sections": (functools.partial(parsing, web_page), 120),
    "PDF of {} pages": (functools.partial(parsing, pdf), 20),
    "cache of {} pages": (cache, 300),
    "stored index of {} pages": (stored_index, 200),
    "log of {} records": (log, 4000),
}


def costs(job, size):
    with (
        scratch() as folder,
        contextlib.closing(Hosts()) as hosts,
        contextlib.closing(Gateway(folder, hosts.dns())) as gateway,
    ):
        site = new_site(hosts)
        return list(job(gateway.allow(site, allow=[]), site, size))


def main(word=""):
    for title, (job, size) in JOBS.items():
        if word not in title:
            continue
        print(title.format(f"{size:,} and {10 * size:,}"))
        for (step, *usual), (_, *large) in zip(
            costs(job, size), costs(job, 10 * size), strict=True
        ):
            time_ratio, memory_ratio = (
                b / max(a, 0.001) for a, b in zip(usual, large, strict=True)
            )
            print(f"  {step:30}{usual[0]:6.2f} and {large[0]:5.2f} s ({time_ratio:4.1f}x)", end="")
            print(f"{usual[1]:6.0f} and {large[1]:3.0f} MB ({memory_ratio:4.1f}x)", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
