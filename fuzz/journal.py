"""`verify` vouches for the records that were written and for no others, whatever a file holds.

The first byte picks the file that the rest replaces: a closed chain, an open one, or the register.
"""

import tempfile
from pathlib import Path

from gateway.audit.registry import REGISTRY_FILE
from gateway.audit.seal import Sealer
from gateway.audit.segments import MAX_LINE_BYTES, Head, Segment, last_line
from gateway.audit.verify import verify
from gateway.errors import SettingsError

SEALER, CHAIN = Sealer(b"a key for fuzzing"), "chain"
CLOSED, OPEN, REGISTER = range(3)


def sealed(previous, bodies):
    lines = []
    for body in bodies:
        line, previous = SEALER.seal(previous, body.encode())
        lines.append(line)
    return lines


RECORDS = sealed(CHAIN.encode(), [f'{{"seq":{n},"time":"2027-01-0{n}"' for n in (1, 2, 3)])
OPENING = f'{{"key_id":"{SEALER.key_id}","opened":"{CHAIN}"'
CLOSING = f'{{"closed":"{CHAIN}","last":[3,"2027-01-03","{Head.of(RECORDS[-1]).mac}"]'
ENTRIES = sealed(b"registry", [OPENING, CLOSING])
SEEDS = [
    *(
        bytes([kind]) + b"".join(RECORDS[n] for n in order)
        for kind in (CLOSED, OPEN)
        for order in ((0, 1, 2), (0, 1), (0, 2, 1))
    ),
    bytes([REGISTER]) + b"".join(ENTRIES),
]
WORDS = [*RECORDS, *ENTRIES, b"\n", b"\r", b"null", b"[]", b"1e999", b'"seq":', b"\\ud800"]


def check(data):
    if not 0 < len(data) < MAX_LINE_BYTES:
        return
    kind, content = data[0] % 3, data[1:]
    *ended, torn = content.split(b"\n")
    lines = [line + b"\n" for line in ended]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        register, segment = folder / REGISTRY_FILE, Segment.at(folder, CHAIN, 1).path
        register.write_bytes(ENTRIES[0] if kind == OPEN else b"".join(ENTRIES))
        segment.write_bytes(b"".join(RECORDS))
        (path := register if kind == REGISTER else segment).write_bytes(content)
        assert last_line(path) == (b"".join(lines[-1:]), len(content) - len(torn))
        try:
            report = verify(folder, SEALER)
        except SettingsError:  # it names another key
            assert kind == REGISTER
            assert not content.startswith(ENTRIES[0])
            return
    if kind == REGISTER:
        assert (not report.problems) == (lines in (ENTRIES[:1], ENTRIES))
        return
    intact = max(n for n in range(len(RECORDS) + 1) if lines[:n] == RECORDS[:n])
    sound = content == b"".join(RECORDS) if kind == CLOSED else intact == len(lines)
    assert report.records == intact
    assert [problem.seq for problem in report.problems] == ([] if sound else [intact + 1])
