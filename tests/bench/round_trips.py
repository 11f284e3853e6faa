"""Prints the p99 of a tunnel's round trips, and of opening one. Both ends are in this process."""

import contextlib
import socket
import statistics
import sys
import time

from tests.bench.measuring import seconds
from tests.rig.wire import Wire

ROUNDS, TRIPS_A_TUNNEL = 1500, 3


def place(text):
    host, _, port = text.removeprefix("http://").rpartition(":")
    return host, int(port)


def round_trip(near, far):
    near.send(b"\0")
    far.send(far.read(1))
    near.read(1)


def main(proxy, far_end):
    openings, trips = [], []
    with socket.create_server(place(far_end)) as listener:
        while len(trips) < ROUNDS:
            with contextlib.closing(Wire(socket.create_connection(place(proxy)))) as near:
                openings.append(seconds(near.tunnel, far_end))
                with contextlib.closing(Wire(listener.accept()[0])) as far:
                    for _ in range(TRIPS_A_TUNNEL):
                        time.sleep(0.002)
                        trips.append(seconds(round_trip, near, far))
    trip, opening = (statistics.quantiles(times, n=100)[98] * 1000 for times in (trips, openings))
    print(f"p99 of a round trip {trip:.2f} ms, of opening a tunnel {opening:.2f} ms")


if __name__ == "__main__":
    main(*sys.argv[1:])
