"""The memory of 10,000 open tunnels: `python -m tests.bench.tunnels`."""

import contextlib
import resource
import time

from tests.bench import peers
from tests.bench.measuring import family, megabytes, run_sealed
from tests.rig.gateway import Gateway
from tests.rig.sealed import PUBLIC
from tests.rig.servers import Authority
from tests.rig.wire import client_hello

TUNNELS, NAME = 10_000, f"www.{peers.DOMAIN}"
DESCRIPTORS_FOR_ONE_WORKER = 25_000
TLS_HANDSHAKE = b"\x16"


@contextlib.contextmanager
def stopped(process):
    with contextlib.ExitStack() as stack:
        if process:
            process.suspend()
            stack.callback(process.resume)
        yield


def main(hosts, folder):
    hosts.names.zone[NAME] = [PUBLIC]
    limit, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    workers, hello = 1 if limit >= DESCRIPTORS_FOR_ONE_WORKER else 2, client_hello(NAME)
    with peers.nginx(folder, Authority(folder)), contextlib.closing(Gateway(folder)) as gateway:
        gateway.configure(server={"workers": workers}).start()
        time.sleep(2)
        idle = megabytes(gateway.process)
        # Left alone, the quicker of two workers would take more than its descriptors allow.
        resting = [each for each in family(gateway.process)[1:] if each.net_connections()]
        for other in resting if workers > 1 else [None]:
            with stopped(other):
                for _ in range(TUNNELS // workers):
                    wire = gateway.wire().tunnel(f"{NAME}:443")
                    assert wire.send(hello).read(1) == TLS_HANDSHAKE
        added = megabytes(gateway.process) - idle
        assert not gateway.journal(event="close")
    print(f"{TUNNELS:,} open tunnels, {workers} workers: {added:.0f} MB above {idle:.0f} MB idle")


if __name__ == "__main__":
    run_sealed(main)
