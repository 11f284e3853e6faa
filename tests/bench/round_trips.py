"""Prints the p99 of a tunnel's round trips, in milliseconds. Both ends are in this process."""

import socket
import statistics
import sys
import time

from tests.rig.wire import Wire


def place(text):
    host, _, port = text.removeprefix("http://").rpartition(":")
    return host, int(port)


def main(proxy, far_end):
    with socket.create_server(place(far_end)) as listener:
        near = Wire(socket.create_connection(place(proxy))).tunnel(far_end)
        far, times = Wire(listener.accept()[0]), []
    for _ in range(2000):
        time.sleep(0.002)
        began = time.perf_counter()
        near.send(b"\0")
        far.send(far.read(1))
        near.read(1)
        times.append(time.perf_counter() - began)
    print(statistics.quantiles(times, n=100)[98] * 1000)


if __name__ == "__main__":
    main(*sys.argv[1:])
