"""The proxy beside Squid, on what users do, for each CPU-second of the whole process tree.

    python -m tests.bench.proxy [--seconds S] [--rounds N] [WORD ...]

Words pick the rows whose titles hold one of them.
"""

import argparse
import asyncio
import collections
import contextlib
import ssl

import uvloop

from tests.bench import peers
from tests.bench.measuring import cpu_seconds, run_sealed
from tests.bench.traffic import Client, Crowd
from tests.rig.gateway import Gateway
from tests.rig.servers import Authority
from tests.rig.wire import basic, head

KEYS = {f"agent{number}": f"bench-key-0123456789abcdef-{number}" for number in range(1000)}
# By the number of deny rules, and whether Squid reads the name in a TLS handshake as we always do:
# a title, the kind of work, and how many clients do it at once.
ROWS = {
    (10, True): [
        ("New TLS tunnels, name checked", Client.tls_tunnels, 32),
        ("New TLS tunnels, name checked, 1,000 clients", Client.tls_tunnels, 1000),
    ],
    (100_000, True): [("New TLS tunnels, name checked, 100,000 rules", Client.tls_tunnels, 32)],
    (10, False): [
        ("New TLS tunnels", Client.tls_tunnels, 32),
        ("New TLS tunnels, 1,000 clients", Client.tls_tunnels, 1000),
        ("Round trips in TLS tunnels", Client.tls_round_trips, 32),
        ("Round trips in TLS tunnels, 1,000 clients", Client.tls_round_trips, 1000),
        ("MiB down TLS tunnels", Client.tls_downloads, 2),
        ("MiB up TLS tunnels", Client.tls_uploads, 4),
        ("Plain GETs, a connection each", Client.plain_requests, 32),
        ("Plain GETs, each to a name never seen before", Client.new_names, 32),
        ("Plain GETs, kept alive", Client.kept_alive, 32),
        ("Plain GETs, kept alive, one client", Client.kept_alive, 1),
        ("Plain GETs, kept alive, 1,000 clients", Client.kept_alive, 1000),
        ("Plain POSTs of 1 KiB, kept alive", Client.small_posts, 32),
        ("MiB of plain uploads", Client.plain_uploads, 4),
    ],
    (100_000, False): [
        ("New TLS tunnels, 100,000 rules", Client.tls_tunnels, 32),
        ("Plain GETs, kept alive, 100,000 rules", Client.kept_alive, 32),
    ],
}
QUIET_SECONDS = 3.2  # the journal is indexed within three


@contextlib.contextmanager
def both_proxies(folder, rules, reads_hellos):
    """The process and the port of ours, and then of Squid."""
    folder.mkdir()
    denied = folder / "denied.txt"
    denied.write_text("".join(f".ads{number}.test\n" for number in range(rules)))
    with (
        contextlib.closing(Gateway(folder)) as gateway,
        peers.squid(folder, KEYS, denied, reads_hellos=reads_hellos) as squid,
    ):
        gateway.env |= {name.upper(): key for name, key in KEYS.items()}
        gateway.configure(
            clients={name: {"key": f"env:{name.upper()}"} for name in KEYS},
            policies={"default": {"allow": ["*"], "deny_files": [str(denied)]}},
        ).start()
        yield (gateway.process, gateway.port("proxy")), (squid, peers.SQUID_PORT)


async def cpu_once_quiet(processes):
    """Work that was put off counts too."""
    spent = [*map(cpu_seconds, processes)]
    while True:
        await asyncio.sleep(QUIET_SECONDS)
        before, spent = spent, [*map(cpu_seconds, processes)]
        if sum(spent) - sum(before) < QUIET_SECONDS / 4:
            return spent


async def rates(processes, crowds, options):
    for crowd in crowds:  # not timed: lasting connections open, and Squid checks each password
        await crowd.work(0)
    done, before = collections.Counter(), await cpu_once_quiet(processes)
    for crowd in crowds * options.rounds:  # in turns, so that a busy neighbour slows both alike
        done[crowd] += await crowd.work(options.seconds)
    after = await cpu_once_quiet(processes)
    for crowd in crowds:
        await crowd.aclose()
    return [n / (end - start) for n, start, end in zip(done.values(), before, after, strict=True)]


async def checks_the_name(port, tls):
    """Whether a tunnel to an allowed host is cut when its handshake names a denied one."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    login = basic(*next(iter(KEYS.items())))
    writer.write(head("CONNECT", f"www.{peers.DOMAIN}:443", "Host: www", login=login))
    await reader.readuntil(b"\r\n\r\n")
    with contextlib.closing(writer):
        try:
            await writer.start_tls(tls, server_hostname="www.ads0.test")
        except OSError as error:  # if the origin answered, its certificate is for other names
            return not isinstance(error, ssl.SSLCertVerificationError)


def compare(proxies, rows, tls, options):
    processes, ports = zip(*proxies, strict=True)
    for title, kind, count in rows:
        logins = [basic(*login) for login in KEYS.items()][:count]
        crowds = [Crowd(kind, [Client(port, login, tls) for login in logins]) for port in ports]
        ours, squids = uvloop.run(rates(processes, crowds, options))
        print(f"{title:46}{ours:12,.0f}{squids:10,.0f}{ours / squids:7.2f}", flush=True)


def main(hosts, folder):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", default=[""])
    parser.add_argument("--seconds", type=float, default=0.5)
    parser.add_argument("--rounds", type=int, default=8)
    options = parser.parse_args()
    authority, hosts.names.zone = Authority(folder), peers.Zone()
    print(f"{'For each CPU-second':46}{'egressgate':>12}{'Squid':>10}{'Ratio':>7}")
    with peers.nginx(folder, authority):
        for (rules, reads_hellos), rows in ROWS.items():
            chosen = [row for row in rows if any(word in row[0] for word in options.words)]
            if chosen and reads_hellos and not peers.squid_can_read_hellos():
                print(f"{chosen[0][0]}: not run, since it needs Debian's squid-openssl")
            elif chosen:
                with both_proxies(folder / f"{rules}-{reads_hellos}", rules, reads_hellos) as both:
                    tls = authority.client_context()
                    probe = asyncio.wait_for(checks_the_name(both[1][1], tls), 30)
                    assert uvloop.run(probe) == reads_hellos
                    compare(both, chosen, tls, options)


if __name__ == "__main__":
    run_sealed(main)
