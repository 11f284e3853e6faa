"""CPU time for the sample PDFs, beside pdfplumber alone: `python -m tests.bench.pdf [FOLDER]`."""

import contextlib
import io
import logging
import sys
import time
from collections.abc import Callable
from pathlib import Path

import pdfplumber

from gateway.extract.document import Unreadable
from gateway.extract.pdf import read_pdf

DOCUMENTS = Path(__file__).parents[3] / "shared" / "corpus" / "documents"
ROUNDS = 2
TARGET = 1 / 5
METHOD = f"""\
Ours: read_pdf with no limit, from bytes to finished Markdown.
Peer: pdfplumber {pdfplumber.__version__} opens the same bytes and, for each page, calls
      extract_text(), extract_tables() and close(), with default settings. It writes no Markdown.
CPU seconds in one process, imports excluded; best of {ROUNDS} alternating rounds for each file.
"""


def ours(body: bytes) -> None:
    with contextlib.suppress(Unreadable):
        read_pdf(body, None)


def peer(body: bytes) -> None:
    with pdfplumber.open(io.BytesIO(body)) as document:
        for page in document.pages:
            page.extract_text()
            page.extract_tables()
            page.close()


def cpu_seconds(read: Callable[[bytes], None], body: bytes) -> float:
    start = time.process_time()
    read(body)
    return time.process_time() - start


def report(name: str, our_seconds: float, peer_seconds: float) -> None:
    print(f"{name:40}{our_seconds:8.3f}{peer_seconds:8.3f}{our_seconds / peer_seconds:8.3f}")


def main(folder: Path) -> int:
    logging.getLogger("pdfminer").setLevel(logging.ERROR)
    paths = sorted(folder.glob("*.pdf"))
    if not paths:
        sys.exit(f"There are no PDFs in {folder}.")
    print(f"{METHOD}\n{'File':40}{'Ours':>8}{'Peer':>8}{'Share':>8}")
    our_total = peer_total = 0.0
    for path in paths:
        body = path.read_bytes()
        rounds = [(cpu_seconds(ours, body), cpu_seconds(peer, body)) for _ in range(ROUNDS)]
        our_seconds, peer_seconds = map(min, zip(*rounds, strict=True))
        report(path.name, our_seconds, peer_seconds)
        our_total += our_seconds
        peer_total += peer_seconds
    report(f"Total (target: a share of {TARGET} or less)", our_total, peer_total)
    return int(our_total > TARGET * peer_total)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]) if sys.argv[1:] else DOCUMENTS))
