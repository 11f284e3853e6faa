"""How many of the held-out pages that already hold their content would be sent to Chrome.

python -m tests.bench.shells
"""

import contextlib
import sys

from gateway.extract.convert import to_document
from gateway.extract.document import Source, Unreadable
from tests.bench.corpus import held_out_rows

if __name__ == "__main__":
    sys.setrecursionlimit(25_000)  # as the workers do
    rows, shells = [row for row in held_out_rows() if row["truth"].strip()], 0
    for row in rows:
        source = Source(row["html"].encode(), row["url"], "text/html; charset=utf-8")
        with contextlib.suppress(Unreadable):
            shells += to_document(source).kind == "shell"
    print(f"{shells} of {len(rows)} pages: {shells / len(rows):.1%}")
