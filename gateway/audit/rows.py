"""A line of the journal as a row of the index."""

import contextlib
from collections.abc import Iterable
from typing import Any

import orjson

from gateway.audit.segments import Head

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
_NUMBERS = ("count", "bytes_out", "bytes_in", "cost")
COLUMNS = (*_TEXTS, *_NUMBERS, "record")
MALFORMED = (ValueError, KeyError, TypeError, AttributeError, OverflowError)
"""What a damaged line may raise on its way into the index."""

Row = tuple[Any, ...]
"""The values of `COLUMNS`. A plain tuple, since one is made for every record."""
Record = dict[str, Any]


def row_of(line: str) -> Row:
    record = orjson.loads(line)
    get = record.get
    return (
        record["time"],
        get("client") or "",
        get("org") or "",
        get("host") or "",
        get("reason") or "",
        get("verdict") or "",
        get("event") or "",
        get("request_id") or "",
        get("via") or "",
        get("user") or "",
        get("count", 1),
        get("bytes_out", 0),
        get("bytes_in", 0),
        round(float(record["cost"]) * 1e9) if "cost" in record else 0,  # billionths, as in wallets
        line,
    )


def sound_rows(lines: Iterable[bytes]) -> list[Row]:
    """Of those lines that either database can hold."""
    rows = []
    for line in lines:
        with contextlib.suppress(*MALFORMED):
            row = row_of(line.decode())
            texts, numbers = row[: len(_TEXTS)], row[len(_TEXTS) : -1]
            in_range = all(type(number) is int and abs(number) < 2**53 for number in numbers)
            if in_range and "\0" not in "".join(texts) and Head.of(line):
                rows.append(row)
    return rows


def chain_of(line: str) -> str:
    """The journal writes it second, after the version."""
    return line[: line.find('","', 22)].rpartition('"')[2]
