"""Runs every benchmark, or the named ones: `make bench`, `make bench ARGS='proxy cold'`."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from tests.bench.corpus import CORPUS
from tests.bench.measuring import ROOT
from tests.rig import sealed

YARDSTICK = CORPUS.parent / "tools" / "proxy_yardstick.py"
NOT_BENCHMARKS = {"corpus", "measuring", "peers", "round_trips", "traffic", "train_blocks"}
DEBIAN_PACKAGES = {
    "bwrap": "bubblewrap",
    "nginx": "nginx-light",
    "squid": "squid-openssl",
    "htpasswd": "apache2-utils",
    "certutil": "libnss3-tools",
}
CHROMIUM = ("chromium-headless-shell", "certutil")


class Needs(NamedTuple):
    programs: tuple[str, ...] = ()
    corpus: bool = False
    sealed: bool = False


NEEDS = {
    "cache": Needs(("wrk",)),
    "client": Needs(("nginx",), sealed=True),
    "cold": Needs(corpus=True, sealed=True),
    "core": Needs(("bwrap",)),
    "latency": Needs(CHROMIUM, sealed=True),
    "pages": Needs(corpus=True),
    "pdf": Needs(corpus=True),
    "proxy": Needs(("nginx", "squid", "openssl"), sealed=True),
    "render": Needs(CHROMIUM, sealed=True),
    "search": Needs(corpus=True),
    "shells": Needs(corpus=True),
    "soak": Needs(CHROMIUM, sealed=True),
    "tunnels": Needs(("nginx",), sealed=True),
    "yardstick": Needs(("nginx", "squid", "htpasswd")),
}


def benchmarks():
    """Each one's arguments to Python. Those that use the tests' fixtures run under pytest."""
    found = {}
    for path in sorted(Path(__file__).parent.glob("[a-z]*.py")):
        if "\ndef test_" in path.read_text():
            found[path.stem] = ["-m", "pytest", "-qs", path]
        elif path.stem not in NOT_BENCHMARKS:
            found[path.stem] = ["-m", f"tests.bench.{path.stem}"]
    if YARDSTICK.exists():
        # It waits 0.3 s for work that was put off, so short rounds would miss much of the indexing.
        long = ["--seconds", "4"]
        found["yardstick"] = [YARDSTICK, "--only", "egressgate", "squid", *long]
    return found


def what_is_lacking(needs):
    if missing := [DEBIAN_PACKAGES.get(it, it) for it in needs.programs if not shutil.which(it)]:
        return f"install the system packages {' '.join(missing)} (Debian's names)"
    if needs.corpus and not CORPUS.exists():
        return f"there is no corpus in {CORPUS}"
    return sealed.why_unavailable() if needs.sealed else None


def main(names):
    known, problems = benchmarks(), {}
    if unknown := [name for name in names if name not in known]:
        sys.exit(f"There is no benchmark {', '.join(unknown)}. Choose from: {', '.join(known)}.")
    # Debian keeps Squid and nginx off an ordinary user's path.
    folders = Path(sys.executable).parent, os.environ["PATH"], "/usr/sbin"
    os.environ["PATH"] = os.pathsep.join(map(str, folders))
    os.environ.setdefault("PYTHONWARNINGS", "ignore:SOCKS support")  # trafilatura's, on import
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # as in the parsers; idle threads spin
    for name in names or known:
        print(f"\n== {name}", flush=True)
        if lacking := what_is_lacking(NEEDS.get(name, Needs())):
            problems[name] = f"not run: {lacking}"
            print(problems[name])
            continue
        began = time.monotonic()
        if subprocess.run([sys.executable, *known[name]], cwd=ROOT).returncode:
            problems[name] = "failed"
        print(f"({time.monotonic() - began:.0f} s; load average {os.getloadavg()[0]:.1f})")
    sys.exit("\n".join(f"{name}: {problem}" for name, problem in problems.items()) or None)


if __name__ == "__main__":
    main(sys.argv[1:])
