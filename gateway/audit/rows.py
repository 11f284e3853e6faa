"""Lines of the journal as rows of the index.

Records of one second that no filter could tell apart share a row, so a busy gateway writes far
fewer rows than records. Such a row has the sums of their amounts, and the start of their request
ids. A chain's rows come in the order of their first lines.
"""

import contextlib
from collections.abc import Iterable
from typing import Annotated, Any

import msgspec

from gateway.audit.segments import Head
from policy.net.identity import ID_START

SECOND = 19
"""How many characters of a time name its second."""
_MAX_LINES = 64

_TEXTS = (
    "time",
    "client",
    "org",
    "host",
    "reason",
    "verdict",
    "event",
    "request_id",
    "via",
    "user",
)
COLUMNS = (*_TEXTS, "count", "bytes_out", "bytes_in", "cost", "record")
MALFORMED = (ValueError, TypeError, AttributeError, RecursionError, msgspec.DecodeError)
"""What a damaged line or row may raise."""

Row = tuple[Any, ...]
"""The values of `COLUMNS`. A plain tuple, since there may be one for every record."""
Record = dict[str, Any]
_Amount = Annotated[int, msgspec.Meta(ge=0, lt=2**53)]


class Entry(msgspec.Struct, gc=False):
    """What the index needs of a record."""

    time: str
    chain: str
    seq: int
    client: str | None = None
    org: str | None = None
    host: str | None = None
    reason: str | None = None
    verdict: str | None = None
    event: str | None = None
    request_id: str | None = None
    via: str | None = None
    user: str | None = None
    count: _Amount = 1
    bytes_out: _Amount = 0
    bytes_in: _Amount = 0
    cost: Annotated[float, msgspec.Meta(ge=0, lt=1e6)] = 0


read_entry = msgspec.json.Decoder(Entry).decode


def rows_of(lines: Iterable[str]) -> list[Row]:
    groups: list[tuple[Entry, list[str]]] = []
    with_room: dict[tuple[object, ...], tuple[Entry, list[str]]] = {}
    for line in lines:
        entry = read_entry(line)
        request_id = entry.request_id
        likeness = (
            entry.time[:SECOND],
            request_id and request_id[:ID_START],
            entry.chain,
            entry.client,
            entry.org,
            entry.host,
            entry.reason,
            entry.verdict,
            entry.event,
            entry.via,
            entry.user,
            entry.cost,
        )
        if (group := with_room.get(likeness)) and len(group[1]) < _MAX_LINES:
            first, alike = group
            first.count += entry.count
            first.bytes_out += entry.bytes_out
            first.bytes_in += entry.bytes_in
            alike.append(line)
        else:
            with_room[likeness] = group = entry, [line]
            groups.append(group)
    return [_row(first, alike) for first, alike in groups]


def _row(sums: Entry, lines: list[str]) -> Row:
    request_id = sums.request_id or ""
    return (
        sums.time,
        sums.client or "",
        sums.org or "",
        sums.host or "",
        sums.reason or "",
        sums.verdict or "",
        sums.event or "",
        request_id if len(lines) == 1 else request_id[:ID_START],
        sums.via or "",
        sums.user or "",
        sums.count,
        sums.bytes_out,
        sums.bytes_in,
        round(sums.cost * 1e9) * len(lines) if sums.cost else 0,  # billionths, as in wallets
        "\n".join(lines),
    )


def sound_lines(lines: Iterable[bytes]) -> list[str]:
    """Those that either database can hold."""
    sound = []
    for line in lines:
        with contextlib.suppress(*MALFORMED):
            [row] = rows_of([line.decode()])
            if "\0" not in "".join(row[: len(_TEXTS)]) and Head.of(line):
                sound.append(row[-1])
    return sound


def chain_of(line: str) -> str:
    """The journal writes it second, after the version."""
    return line[: line.find('","', 22)].rpartition('"')[2]
