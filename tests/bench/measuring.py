"""What several benchmarks need: clocks, a process tree's costs, and a network with no way out."""

import contextlib
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from tests.rig import sealed
from tests.rig.servers import Hosts

ROOT = Path(__file__).parents[2]


def seconds(action, *arguments, **options):
    began = time.perf_counter()
    action(*arguments, **options)
    return time.perf_counter() - began


def family(process):
    parent = psutil.Process(process.pid)
    return [parent, *parent.children(recursive=True)]


def cpu_seconds(process):
    """Of a process and all below it, those that have ended included."""
    times = []
    for each in family(process):
        with contextlib.suppress(psutil.NoSuchProcess):  # Chromium's come and go
            times.append(each.cpu_times())
    return sum(
        each.user + each.system + each.children_user + each.children_system for each in times
    )


def megabytes(process):
    """Resident, summed over a process and all below it, so shared pages count more than once."""
    return sum(each.memory_info().rss for each in family(process)) / 1e6


@contextlib.contextmanager
def scratch():
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


def run_sealed(main):
    """Start this program again in the sealed network, and there call `main(hosts, folder)`."""
    if os.environ.get("BENCH_SEALED"):
        assert [name for name, link in psutil.net_if_stats().items() if link.isup] == ["lo"]
        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
        with scratch() as folder, contextlib.closing(Hosts()) as hosts:
            hosts.names = hosts.dns(sealed.DNS, 53)
            return main(hosts, folder)
    if reason := sealed.why_unavailable():
        sys.exit(reason)
    with scratch() as folder, contextlib.closing(sealed.Namespace(folder)) as namespace:
        again = [*namespace.prefix(ROOT), "BENCH_SEALED=1", sys.executable, *sys.orig_argv[1:]]
        sys.exit(subprocess.run(again).returncode)
