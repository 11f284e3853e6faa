"""Extraction's quality and CPU time, beside trafilatura in the same run.

    python -m tests.bench.pages [--all]

It scores the pages that the classifier was never trained or tuned on; --all adds the rest.
"""

import argparse
import gc
import json
import resource
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import trafilatura

from gateway.extract.convert import to_document
from gateway.extract.document import Source, Unreadable
from tests.bench.corpus import held_out_rows, scorer, tuning_rows


def ours(row):
    try:
        return to_document(Source(row["body"], row["url"], "text/html; charset=utf-8")).text
    except Unreadable:
        return ""


def peer(row, **options):
    settings = {"output_format": "markdown", "include_links": True, "include_comments": False}
    return trafilatura.extract(row["html"], url=row["url"], **settings, **options) or ""


def through_the_command(rows):
    """Everything counts here: start-up, JSON in and out, and the confined workers."""
    lines = "".join(json.dumps({"url": row["url"], "html": row["html"]}) + "\n" for row in rows)
    command = [Path(sys.executable).with_name("egressgate"), "extract", "--jsonl"]
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    output = subprocess.run(command, input=lines.encode(), capture_output=True, check=True).stdout
    seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    texts = (json.loads(line)["text"] for line in output.splitlines())
    return {row["id"]: text for row, text in zip(rows, texts, strict=True)}, seconds


def measure(title, rows):
    readers = {
        "egressgate": ours,
        "trafilatura": peer,
        "trafilatura, with metadata": lambda row: peer(row, with_metadata=True),
    }
    texts, seconds = {name: {} for name in readers}, Counter()
    for row in rows:
        row["body"] = row["html"].encode()
    gc.freeze()
    gc.set_threshold(50_000)  # as the workers do
    # In turns, so that a busy neighbour slows all alike.
    for start in range(0, len(rows), 50):
        for name, read in readers.items():
            began = time.process_time()
            texts[name] |= {row["id"]: read(row) for row in rows[start : start + 50]}
            seconds[name] += time.process_time() - began
    name = "egressgate extract --jsonl"
    texts[name], seconds[name] = through_the_command(rows)

    print(f"\n{title}: {len(rows)} pages")
    for name, predictions in texts.items():
        scores = scorer().score(rows, predictions)
        print(f"  {name:28} {seconds[name] / len(rows) * 1000:5.1f} ms", end="")
        print(f"  {seconds[name] / seconds['trafilatura']:4.2f}x", end="")
        if "metadata" not in name:  # that output starts with a header, which would be scored
            print(
                "".join(
                    f"  {key.removeprefix('wcxb/')} {each['f1']:.3f}"
                    for key, each in scores.items()
                ),
                end="",
            )
        print()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--all", action="store_true")
    arguments = parser.parse_args()
    sys.setrecursionlimit(25_000)
    measure("Held out", held_out_rows())
    if arguments.all:
        measure("Trained on", tuning_rows())


if __name__ == "__main__":
    main()
