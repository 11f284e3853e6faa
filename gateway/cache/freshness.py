"""How old a copy may be: what the caller wants, and what the origin says (RFC 9111)."""

import math
import re
from datetime import UTC, datetime
from typing import NamedTuple

from multidict import CIMultiDictProxy

from gateway.cache.copies import Copy
from gateway.extract.noindex import says_noindex
from gateway.times import parse_http_date
from policy.net.client import Response

_DIRECTIVE = re.compile(r'([\w-]+)(?:\s*=\s*(?:"([^"]*)"|([^,\s]*)))?')
_VALIDATORS = {"ETag": "If-None-Match", "Last-Modified": "If-Modified-Since"}
_MAX_VALIDATOR_CHARACTERS = 512


class Freshness(NamedTuple):
    max_age_seconds: float | None = None
    """None leaves it to the settings and the origin."""
    may_fetch: bool = True
    stale_on_failure: bool = False
    timeout_seconds: float | None = None
    """It can shorten the fetch's deadline."""

    def accepts(self, copy: Copy, usual_seconds: float) -> bool:
        limit = self.max_age_seconds
        if limit is None:
            limit = min(
                usual_seconds, math.inf if copy.fresh_seconds is None else copy.fresh_seconds
            )
        return max(copy.age, 0) < limit  # another replica's clock may be ahead


USUAL = Freshness()
STORED_ONLY = Freshness(math.inf, may_fetch=False)


class Terms(NamedTuple):
    """What the origin allows. A redirect is a part of the page, so the strictest hop decides."""

    storable: bool
    shareable: bool
    fresh_seconds: float | None
    validators: dict[str, str]
    noindex: bool

    @staticmethod
    def of(response: Response) -> Terms:
        heads = [
            (each, _directives(each)) for each in (*response.redirect_headers, response.headers)
        ]
        named = {name for _, directives in heads for name in directives}
        lifetimes = [seconds for head in heads if (seconds := _lifetime(*head)) is not None]
        varies = any("*" in value for headers, _ in heads for value in headers.getall("Vary", ()))
        noindex = any(map(says_noindex, response.headers.getall("X-Robots-Tag", ())))
        return Terms(
            storable="no-store" not in named and not varies,
            shareable="private" not in named,
            fresh_seconds=min(lifetimes, default=None),
            validators={
                question: value
                for name, question in _VALIDATORS.items()
                if 0 < len(value := response.headers.get(name, "")) <= _MAX_VALIDATOR_CHARACTERS
                and value.isascii()
                and value.isprintable()
                and not noindex  # the header is not stored, and a 304 need not repeat it
            },
            noindex=noindex,
        )


def _directives(headers: CIMultiDictProxy[str]) -> dict[str, str]:
    written = ",".join(headers.getall("Cache-Control", headers.getall("Pragma", [])))
    found = _DIRECTIVE.findall(written.lower())
    return {name: quoted or bare for name, quoted, bare in reversed(found)}


def _lifetime(headers: CIMultiDictProxy[str], directives: dict[str, str]) -> float | None:
    """Section 4.2.1, for a private cache. What cannot be read means already expired."""
    if directives.get("no-cache") == "":
        return 0
    if "max-age" in directives:
        seconds = _seconds(directives["max-age"])
    elif "Expires" in headers:
        sent = parse_http_date(headers.get("Date", "")) or datetime.now(UTC)
        seconds = ((parse_http_date(headers["Expires"]) or sent) - sent).total_seconds()
    else:
        return None
    return max(seconds - _seconds(headers.get("Age", "")), 0)


def _seconds(text: str) -> float:
    return int(text.lstrip("0")[:10] or 0) if text.isascii() and text.isdigit() else 0
