"""The audit log at size: python -m tests.bench.audit [--records N] [--days N] [--postgres]

Twenty clients, a few of them busy, reach 5,000 hosts with a long tail. Each client has its own
favourites. One request in twenty is refused, and one in ten is an API call with two fetches.
"""

import argparse
import asyncio
import contextlib
import itertools
import os
import random
import shutil
import statistics
import subprocess
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import orjson
import psutil

from gateway.audit.filters import Filters
from gateway.audit.index import AuditIndex
from gateway.audit.query import find_page
from gateway.audit.registry import Registry
from gateway.audit.seal import Sealer
from gateway.audit.segments import Segment
from gateway.audit.stats import overview
from gateway.settings.model import ServerSettings
from gateway.store.database import open_database
from gateway.times import stamp
from tests.rig.gateway import COMMAND
from tests.rig.postgres import Postgres

KEY, CHAIN = "the benchmark's audit key", "20270101T000000-0123abcd"
HOSTS = [f"{name}.site{n}.example" for n in range(1250) for name in ("www", "api", "cdn", "docs")]
CLIENTS = [f"agent{n}" for n in range(20)]


def traffic(count, days):
    rng, start = random.Random(1), datetime.now(UTC) - timedelta(days=days)
    hosts = [*itertools.accumulate(1 / rank for rank in range(1, len(HOSTS) + 1))]
    clients = [*itertools.accumulate(1 / rank**2 for rank in range(1, len(CLIENTS) + 1))]
    written = 0
    while written < count:
        moment = start + timedelta(days=days * written / count)
        [client] = rng.choices(range(len(CLIENTS)), cum_weights=clients)
        request_id = f"{int(moment.timestamp() * 1000):012x}{rng.getrandbits(80):020x}"
        who = {"request_id": request_id, "client": CLIENTS[client], "org": f"org{client // 4}"}
        who = who if written else who | {"client": "once", "org": "tiny"}
        is_call, records = rng.random() < 0.1, []
        for rank in rng.choices(range(len(HOSTS)), cum_weights=hosts, k=1 + is_call):
            host = HOSTS[(rank + 40 * client) % len(HOSTS)] if written else "www.once.example"
            where = who | {"via": "fetch" if is_call else "proxy", "host": host, "port": 443}
            [verdict] = rng.choices(("allow", "deny", "would_deny"), (94.9, 5, 0.1))
            judged = {
                "event": "decision",
                **where,
                "user": None,
                "addresses": ["93.184.215.14"],
                "url": f"https://{host}/docs/{written}" if is_call else None,
                "verdict": verdict,
                "reason": "allowed" if verdict == "allow" else "host_not_allowed",
                "rule": "*" if verdict == "allow" else None,
                "policy": "default@0123456789ab",
            }
            if written < 400 and verdict == "deny":
                judged["reason"] = "deny_rule"
            moved = {"bytes_out": rng.randrange(9000), "bytes_in": rng.randrange(900_000)}
            closed = {"event": "close", **where, **moved, "duration_ms": 120, "error": None}
            records += [judged] if verdict == "deny" else [judged, closed]
        if is_call:
            call = {"via": "api", "route": "/contents", "status": 200, "cost": 0.002}
            records.append({"event": "request", **who, **call})
        written += len(records)
        yield from ({"time": stamp(moment), **record} for record in records)


def write_journal(folder, records):
    folder.mkdir(parents=True)
    sealer, mac, seq = Sealer(KEY.encode()), CHAIN.encode(), 0
    Registry(folder, sealer).open_chain(CHAIN)
    with Segment.at(folder, CHAIN, 1).path.open("wb") as file:
        for seq, record in enumerate(records, 1):
            body = orjson.dumps({"version": 1, "chain": CHAIN, "seq": seq, **record})[:-1]
            line, mac = sealer.seal(mac, body)
            file.write(line)
    return seq


async def timed(title, job, *arguments):
    times = []
    for _ in range(3):
        started = time.perf_counter()
        await job(*arguments)
        times.append((time.perf_counter() - started) * 1000)
    print(f"  {title:<34}{statistics.median(times):7.1f} ms", flush=True)


async def measure(server, count, days):
    async with open_database(server) as database:
        started = time.process_time()
        await AuditIndex(database, server.data_dir / "audit").catch_up()
        print(f"  indexing: {(time.process_time() - started) / count * 1e6:.1f} µs of CPU a record")
        if database.is_postgres:  # as autovacuum soon would
            async with database.writing() as connection:
                await connection.exec_driver_sql("ANALYZE")
        [oldest, *_] = (await find_page(database, Filters(client="once"))).records
        pages = {
            "no filter": Filters(),
            "common client": Filters(client="agent0"),
            "rare client": Filters(client="once"),
            "common host": Filters(hosts=(HOSTS[0],)),
            "rare host": Filters(hosts=("www.once.example",)),
            "common subdomains": Filters(hosts=("site0.example", ".site0.example")),
            "rare subdomains": Filters(hosts=("once.example", ".once.example")),
            "common verdict": Filters(verdict="allow"),
            "rare verdict": Filters(verdict="would_deny"),
            "request id": Filters(request_id=oldest["request_id"]),
            "common client, rare verdict": Filters(client="agent0", verdict="would_deny"),
            "common client, rare host": Filters(client="agent0", hosts=("www.once.example",)),
            "rare organisation": Filters(org="tiny"),
            "rare reason": Filters(reason="deny_rule"),
            "absent user": Filters(user="nobody"),
        }
        for title, filters in pages.items():
            await timed(f"page, {title}", find_page, database, filters)
        await timed("overview, all", overview, database, Filters())
        await timed("overview, common client", overview, database, Filters(client="agent0"))
        for span in (1 / 24, 1, 7, 30, days * 0.64, days * 0.99):
            since = stamp(datetime.now(UTC) - timedelta(days=span))
            await timed(f"overview, {span:.2f} days", overview, database, Filters(since=since))


def verify(title, count, env, *arguments):
    started, peak = time.perf_counter(), 0
    with psutil.Popen(
        [COMMAND, "audit", "verify", *arguments], env=env, stdout=subprocess.PIPE
    ) as process:
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                peak, cpu = max(peak, process.memory_info().rss), sum(process.cpu_times()[:4])
            time.sleep(0.05)
        assert process.returncode == 0, process.stdout.read()
    rates = f"{count / (time.perf_counter() - started):,.0f} records a second"
    print(f"  verify, {title}: {rates} ({count / cpu:,.0f} a CPU-second), {peak >> 20} MiB")


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--records", type=int, default=1_000_000)
    parser.add_argument("--days", type=float, default=89)
    parser.add_argument("--postgres", action="store_true")
    options = parser.parse_args()
    with contextlib.ExitStack() as stack:
        home = Path(tempfile.mkdtemp())
        stack.callback(shutil.rmtree, home)
        server = {"data_dir": str(home / "data")}
        if options.postgres:
            server["database_url"] = stack.enter_context(
                contextlib.closing(Postgres())
            ).new_database()
        count = write_journal(home / "data/audit", traffic(options.records, options.days))
        print(f"{count:,} records over {options.days:g} days")
        asyncio.run(
            measure(
                ServerSettings.model_validate(server, context={"folder": home}), count, options.days
            )
        )
        env = {f"EGRESSGATE_SERVER__{name.upper()}": value for name, value in server.items()}
        env |= {"PATH": os.environ["PATH"], "HOME": str(home)}
        env |= {"EGRESSGATE_AUDIT__KEY": "env:AUDIT_KEY", "AUDIT_KEY": KEY}
        verify("journal alone", count, env, "--journal", home / "data")
        verify("journal and index", count, env)


if __name__ == "__main__":
    main()
