"""Ten minutes of mixed load, after which memory, descriptors and processes must be flat.

Run: pytest -s tests/bench/soak.py. `SOAK_SECONDS` sets another length.
"""

import contextlib
import os
import re
import time
from collections import Counter
from pathlib import Path
from statistics import median

import psutil
import pytest

from tests.bench.measuring import cpu_seconds, family
from tests.rig.crowd import OK, Crowd

SECONDS = float(os.environ.get("SOAK_SECONDS", 600))
PARTS, SAMPLES_EACH_PART = 10, 12
RATES = {"plain": 50, "tunnel": 20, "refused": 5, "vanishing_client": 4, "vanishing_origin": 2}
RATES |= {"cold": 3, "cached": 8, "pdf": 0.5, "render": 1, "search": 0.5, "answer": 0.5}
RATES |= {"slow_client": 1, "slow_origin": 1}
KINDS = ("gateway", "parsers", "driver", "Chrome")
SMALL_CACHE = {"memory_bytes": 4 << 20, "max_bytes": 4 << 20}
"""So that it is full, and pruned, for most of the run."""
FLAT = 1.05


def kind_of(process):
    command = " ".join(process.cmdline())
    marks = {"extract.worker": "parsers", "run-driver": "driver", "egressgate serve": "gateway"}
    return next((kind for mark, kind in marks.items() if mark in command), "Chrome")


def sample(gateway):
    found = Counter()
    for process in family(gateway.process):
        with contextlib.suppress(psutil.Error, OSError):  # Chromium's come and go
            kind = kind_of(process)
            text = Path(f"/proc/{process.pid}/smaps_rollup").read_text()
            sizes = {name: int(size) / 1024 for name, size in re.findall(r"(\w+): +(\d+) kB", text)}
            found[f"{kind} PSS"] += sizes.get("Pss", 0)
            found[kind] += sizes.get("Pss_Anon", 0)
            found["descriptors"] += process.num_fds()
            found["own descriptors"] += process.num_fds() * (kind == "gateway")
            found["processes"] += 1
    return found


@pytest.mark.timeout(SECONDS + 300)
def test_soak(sealed, authority):
    crowd, gateway = Crowd(sealed, authority), sealed.gateway
    gateway.configure(cache=SMALL_CACHE)
    crowd.start()
    # Other programs move the share of mapped files in PSS, so its anonymous part is judged.
    judged = (*KINDS, "descriptors", "own descriptors", "processes")
    columns, rows = (*(f"{kind} PSS" for kind in KINDS), *judged), []
    print("\nMedians; memory in MiB, as PSS and then its anonymous part")
    print("seconds", *(f"{name:>8}" for name in columns))
    began = time.monotonic()
    with crowd.visiting(**RATES):
        for part in range(PARTS):
            samples = []
            for number in range(SAMPLES_EACH_PART):
                due = began + SECONDS * (part + (number + 1) / SAMPLES_EACH_PART) / PARTS
                time.sleep(max(0, due - time.monotonic()))
                samples.append(sample(gateway))
                if number % 2:
                    assert gateway.reload()["event"] == "reloaded"
            rows.append({name: median(each[name] for each in samples) for name in columns})
            cells = (f"{value:{max(8, len(name))}.1f}" for name, value in rows[-1].items())
            print(f"{time.monotonic() - began:7.0f}", *cells, flush=True)
    cores = cpu_seconds(gateway.process) / (time.monotonic() - began)
    left = family(gateway.process)
    assert gateway.stop() == 0
    for (kind, outcome), count in sorted(crowd.outcomes.items()):
        print(f"{count:7,} {kind}: {outcome}")
    records, charges = crowd.check_the_books()
    print(f"{records:,} records and {charges:,} charges agree; the gateway used {cores:.2f} cores")
    assert {outcome for _, outcome in crowd.outcomes} == {OK}
    assert not psutil.wait_procs(left, 10)[1]
    # The caches fill at first, and parsers and Chrome are replaced now and then.
    for name in judged:
        peak, end = max(row[name] for row in rows[:7]), median(row[name] for row in rows[7:])
        assert end <= FLAT * peak + 2, f"{name} rose from {peak:.0f} to {end:.0f}"
