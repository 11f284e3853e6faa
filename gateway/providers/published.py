"""Dates of publication, in the many forms that providers give them."""

import re
from datetime import UTC, datetime, timedelta

from gateway.extract.facts import date_from
from gateway.extract.web.dates import read_date

_UNITS = {
    "sec": timedelta(seconds=1),
    "min": timedelta(minutes=1),
    "hour": timedelta(hours=1),
    "day": timedelta(days=1),
    "week": timedelta(weeks=1),
    "month": timedelta(days=30),
    "year": timedelta(days=365),
}
_AGO = re.compile(rf"(?P<count>\d{{1,3}}|an?) (?P<unit>{'|'.join(_UNITS)})[a-z]* ago")
_SYNONYMS = {"today": "0 days ago", "yesterday": "1 day ago"}
# Seconds, or with three more digits milliseconds.
_EPOCH = re.compile(r"(?P<seconds>\d{9,10})(?:\d{3})?(?:\.\d+)?")
_MAX_CHARACTERS = 200


def published_from(value: object) -> str | None:
    """As `2023-11-16T01:36:32.000Z`."""
    if not isinstance(value, str | int | float):
        return None
    text = " ".join(str(value)[:_MAX_CHARACTERS].split())
    if epoch := _EPOCH.fullmatch(text):
        return date_from(datetime.fromtimestamp(int(epoch["seconds"]), UTC).isoformat())
    if ago := _AGO.fullmatch(_SYNONYMS.get(text.lower(), text.lower())):
        count = int(ago["count"]) if ago["count"].isdigit() else 1
        return date_from((datetime.now(UTC) - count * _UNITS[ago["unit"]]).isoformat())
    return read_date(text)
