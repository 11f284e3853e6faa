"""Records as text that is safe to hand to another program."""

import csv
import io
import json
from collections.abc import Iterable

from gateway.audit.redact import printable
from gateway.audit.rows import Record

CSV_FIELDS = (
    *("time", "event", "request_id", "client", "org", "user", "via", "host", "port", "addresses"),
    *("url", "verdict", "reason", "rule", "policy", "bytes_out", "bytes_in", "duration_ms"),
    *("error", "route", "status", "provider", "cost", "action", "count", "chain", "seq"),
)
_OTHER = "other"
_FORMULA_MARKS = "=+-@"
_NOT_OTHER = frozenset({*CSV_FIELDS, "version", "mac"})


def as_json_line(line: str) -> str:
    """The journal's own bytes, unless a terminal could take some of them for codes."""
    return line if line.isascii() and line.isprintable() else json.dumps(json.loads(line))


def csv_heading() -> str:
    return _csv_line((*CSV_FIELDS, _OTHER))


def as_csv_line(record: Record) -> str:
    """Fields with no column of their own are in the last, as JSON."""
    other = {name: value for name, value in record.items() if name not in _NOT_OTHER}
    values = (*map(record.get, CSV_FIELDS), json.dumps(other) if other else None)
    return _csv_line(map(_cell, values))


def _cell(value: object) -> object:
    if value is None or isinstance(value, int | float):
        return value
    text = printable(" ".join(map(str, value)) if isinstance(value, list) else str(value))
    # In some locales a spreadsheet splits cells at semicolons, whatever the quoting.
    return ";".join(
        f"'{part}" if part.lstrip(' "').startswith(tuple(_FORMULA_MARKS)) else part
        for part in text.split(";")
    )


def _csv_line(cells: Iterable[object]) -> str:
    line = io.StringIO()
    csv.writer(line, lineterminator="").writerow(cells)
    return line.getvalue()
