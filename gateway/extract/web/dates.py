"""Dates as pages write them."""

import contextlib
import re
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from gateway.extract.facts import date_from

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})[a-z]*\.?"
_DAY = r"(?P<day>\d{1,2})(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>(?:19|20)\d\d)"
# 01/02/2024 is left alone: which of the two is the month cannot be known.
_WRITTEN = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"(?<!\d){_YEAR}[-/.年](?P<month>\d\d?)[-/.月](?P<day>\d\d?)(?!\d)",
        rf"\b{_MONTH} {_DAY},? {_YEAR}",
        rf"\b{_DAY}\.?(?: of)? {_MONTH},? {_YEAR}",
    )
]


def read_date(text: str) -> str | None:
    """The first date in the text, as ISO 8601 in UTC."""
    text = text.strip()[:200]
    for read in (datetime.fromisoformat, parsedate_to_datetime, _first_written):
        with contextlib.suppress(ValueError, OverflowError):
            return date_from(read(text).isoformat())
    return None


def _first_written(text: str) -> datetime:
    parts = min(filter(None, (pattern.search(text) for pattern in _WRITTEN)), key=re.Match.start)
    month = parts["month"].lower()
    number = int(month) if month.isdigit() else _MONTHS.index(month) + 1
    return datetime(int(parts["year"]), number, int(parts["day"]), tzinfo=UTC)
