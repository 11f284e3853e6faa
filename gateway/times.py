"""Times and spans, as the records hold them and as people type them."""

import re
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime

_SPAN = re.compile(r"(\d{1,5}(?:\.\d+)?)\s*([a-z]*)")
_UNITS = ("seconds", "minutes", "hours", "days", "weeks")


def stamp(moment: datetime | None = None) -> str:
    """UTC with a fixed width, so that text order is time order."""
    moment = moment.astimezone(UTC) if moment else datetime.now(UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def parse_http_date(text: str) -> datetime | None:
    try:
        moment = parsedate_to_datetime(text)
    except (ValueError, OverflowError):
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def seconds_until(http_date: str) -> float | None:
    moment = parse_http_date(http_date)
    return max((moment - datetime.now(UTC)).total_seconds(), 0) if moment else None


def parse_span(text: str) -> timedelta:
    if parts := _SPAN.fullmatch(text.strip().lower()):
        amount, written = float(parts[1]), parts[2]
        if not amount and not written:
            return timedelta()
        for unit in _UNITS:
            if written and unit.startswith(written):
                return timedelta(**{unit: amount})
    raise ValueError(f"{text!a} is not a span of time such as 90s, 15m, 2h or 30d")


def parse_moment(text: str, *, ahead: bool = False) -> datetime:
    """An ISO time, `today`, `yesterday`, or a span from now. With no zone, local time."""
    now, word = datetime.now().astimezone(), text.strip().lower()
    if word in ("today", "yesterday"):
        day = now.date() - timedelta(days=word == "yesterday")
        return datetime.combine(day, datetime.min.time()).astimezone()
    try:
        if word[-1:].isalpha() and _SPAN.fullmatch(word):
            return now + parse_span(word) if ahead else now - parse_span(word)
        return datetime.fromisoformat(word.upper()).astimezone(UTC)
    except (ValueError, OverflowError):
        raise ValueError(
            f"{text!a} is not a time such as 2h, 30d, yesterday or 2027-01-31T12:00Z"
        ) from None
