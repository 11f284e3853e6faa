"""Runs targets one after another: `api` under Schemathesis, and the rest under Atheris."""

import argparse
import importlib
import subprocess
import sys
from pathlib import Path

import atheris

from fuzz import TARGETS

FOUND = Path(__file__).parent / "found"
NAMES = (*TARGETS, "api")


def run(name, seconds):
    if name == "api":
        return importlib.import_module("fuzz.api").run(seconds)
    # Atheris reads the operands of comparisons, so inside `seal` it would learn to forge a hash.
    with atheris.instrument_imports(include=["gateway", "policy"], exclude=["gateway.audit.seal"]):
        target = importlib.import_module(f"fuzz.{name}")
    corpus, words = FOUND / name / "corpus", FOUND / name / "words"
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(target.SEEDS):
        (corpus / f"seed-{number}").write_bytes(seed)
    escaped = ("".join(f"\\x{byte:02x}" for byte in word) for word in target.WORDS)
    words.write_text("".join(f'"{word}"\n' for word in escaped))
    flags = [f"-max_total_time={seconds}", "-timeout=30", f"-artifact_prefix={FOUND / name}/"]
    atheris.Setup([name, str(corpus), f"-dict={words}", *flags], target.check)
    atheris.Fuzz()


def main():
    parser = argparse.ArgumentParser(prog="python -m fuzz", description=__doc__)
    parser.add_argument("targets", nargs="*", help=f"of {', '.join(NAMES)}; by default, all")
    parser.add_argument("--seconds", type=int, default=300, help="for each target")
    arguments = parser.parse_args()
    if unknown := set(arguments.targets) - set(NAMES):
        parser.error(f"no such target: {', '.join(sorted(unknown))}")
    if len(arguments.targets) == 1:
        return run(arguments.targets[0], arguments.seconds)
    # libFuzzer never returns: it ends its process.
    command = [sys.executable, "-m", "fuzz", f"--seconds={arguments.seconds}"]
    failed = [name for name in arguments.targets or NAMES if subprocess.call([*command, name])]
    return f"failed: {', '.join(failed)}; the inputs are under {FOUND}" if failed else 0


if __name__ == "__main__":
    sys.exit(main())
