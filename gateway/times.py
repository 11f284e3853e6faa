"""Times and spans, as the records hold them and as people type them."""

import re
import time
from datetime import UTC, datetime, timedelta
from functools import lru_cache

_SPAN = re.compile(r"(\d{1,5}(?:\.\d+)?)\s*([a-zA-Z]+)\s*")
_SPANS = re.compile(f"(?:{_SPAN.pattern}){{1,5}}")
_NOTHING = re.compile(r"0+(?:\.0+)?")
_CLOCK = re.compile(r"\d?\d:\d\d")
_UNITS = ("seconds", "minutes", "hours", "days", "weeks")


def stamp(moment: datetime | None = None) -> str:
    """UTC with a fixed width, so that text order is time order."""
    if moment:
        return moment.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    now = time.time_ns() // 1_000_000
    return f"{_up_to_the_point(now // 1000)}{now % 1000:03}Z"


@lru_cache(maxsize=1)
def _up_to_the_point(second: int) -> str:
    return stamp(datetime.fromtimestamp(second, UTC)).removesuffix("000Z")


def parse_http_date(text: str) -> datetime | None:
    from email.utils import parsedate_to_datetime  # slow to import, and few commands need it

    try:
        moment = parsedate_to_datetime(text)
    except ValueError, OverflowError:
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def seconds_until(http_date: str) -> float | None:
    moment = parse_http_date(http_date)
    return max((moment - datetime.now(UTC)).total_seconds(), 0) if moment else None


def parse_span(text: str) -> timedelta:
    """One or more amounts with units, such as `1h30m`."""
    written = text.strip()
    if _NOTHING.fullmatch(written):
        return timedelta()
    if _SPANS.fullmatch(written):
        parts = [(_unit(unit), float(amount)) for amount, unit in _SPAN.findall(written)]
        if all(unit for unit, _ in parts):
            return sum((timedelta(**{unit: amount}) for unit, amount in parts), timedelta())
    raise ValueError(f"{text!a} is not a span of time such as 90s, 15m, 2h or 30d")


def _unit(written: str) -> str:
    if written == "M":  # to many, a month
        return ""
    return next((unit for unit in _UNITS if unit.startswith(written.lower())), "")


def parse_moment(text: str, *, ahead: bool = False) -> datetime:
    """An ISO time, a day's name, a time today, or a span from now. With no zone, local time."""
    now, written = datetime.now().astimezone(), text.strip()
    word = written.lower()
    if word == "now":
        return now
    if word in ("today", "yesterday"):
        day = now.date() - timedelta(days=word == "yesterday")
        return datetime.combine(day, datetime.min.time()).astimezone()
    span = written if ahead or not word.endswith(" ago") else written[:-4].rstrip()
    try:
        if _SPANS.fullmatch(span):
            return now + parse_span(span) if ahead else now - parse_span(span)
        if _CLOCK.fullmatch(word):
            word = f"{now.date()}T{word.zfill(5)}"
        return datetime.fromisoformat(word.upper()).astimezone(UTC)
    except ValueError, OverflowError:
        raise ValueError(
            f"{text!a} is not a time such as 2h, 30d, yesterday or 2027-01-31T12:00Z"
        ) from None
