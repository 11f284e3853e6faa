"""The engine, the commands, start-up and revocation: `python -m tests.bench.core`."""

import contextlib
import statistics
import time
from datetime import datetime

from policy import Policy
from tests.bench.measuring import family, megabytes, scratch, seconds
from tests.rig.gateway import Gateway
from tests.rig.servers import Hosts

IDLE_SECONDS = 2


def decisions():
    urls = [f"https://www.host{n}.example.com/a/b?c=d" for n in range(100_000)]
    for count in (10, 100_000):
        policy = Policy(allow=["*"], deny=[f".site{n}.test" for n in range(count)])
        began = time.process_time()
        allowed = sum(policy.check(url).passes for url in urls)
        print(f"decisions, {count} rules: {allowed / (time.process_time() - began):,.0f} a second")


def commands(gateway, url):
    for command in (["--help"], ["check", url], ["run", "--", "true"]):
        times = [seconds(gateway.run, *command) for _ in range(5)]
        print(f"egressgate {command[0]}: {statistics.median(times) * 1000:.0f} ms")


def start_up(gateway, url):
    def size():
        return f"{megabytes(gateway.process):.0f} MB in {len(family(gateway.process))} processes"

    print(f"serve to ready, first start: {seconds(gateway.start):.2f} s")
    time.sleep(IDLE_SECONDS)
    print(f"idle: {size()}")
    first, second = (seconds(gateway.contents, f"{url}?{n}") * 1000 for n in range(2))
    print(f"the first page: {first:.0f} ms; the second: {second:.0f} ms; then {size()}")


def revocation(gateway, echo):
    key = gateway.json("keys", "create", "brief")[0]["key"]
    doomed = gateway.wire().tunnel(echo.authority, login=f"Bearer {key}")
    gateway.run("keys", "revoke", "brief")
    doomed.rest()
    revoked = datetime.fromisoformat(gateway.json("keys", "list")[0]["revoked"])
    closed = datetime.fromisoformat(gateway.journal(event="close", client="brief")[0]["time"])
    print(f"revocation to closed tunnel: {(closed - revoked).total_seconds() * 1000:.0f} ms")


def main():
    decisions()
    with (
        scratch() as folder,
        contextlib.closing(Hosts()) as hosts,
        contextlib.closing(Gateway(folder, hosts.dns())) as gateway,
    ):
        site, echo = hosts.site(), hosts.echo()
        commands(gateway.allow(site, echo), f"http://{site.authority}/")
        start_up(gateway, f"http://{site.authority}/")
        revocation(gateway, echo)


if __name__ == "__main__":
    main()
