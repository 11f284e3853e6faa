"""What adapters share in putting a request within a service's limits."""

from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta
from typing import Any

import orjson

from gateway.providers.shapes import Query, Question
from policy import Url

_FEW_HOSTS = 5
_CATEGORY_TERMS = {
    "people": "profile",
    "publication": "research paper",
    "personal site": "blog",
    "pdf": "filetype:pdf",
    "github": "site:github.com",
}
_DAY = timedelta(days=1)
_EARLIEST = datetime(1970, 1, 2, tzinfo=UTC)
_LATEST = datetime(2999, 1, 1, tzinfo=UTC)


def given(**fields: object) -> dict[str, Any]:
    """The fields that say something."""
    return {name: value for name, value in fields.items() if value not in (None, "", [], {})}


def applied(**fields: object) -> frozenset[str]:
    """For `Found.applied`: the names of those that are set."""
    return frozenset(name for name, value in fields.items() if value)


def ending_in(endpoint: str, *paths: str) -> str:
    """Operators give either a base or the whole URL. A base gets the first of the paths."""
    return endpoint if Url.parse(endpoint).target.endswith(paths) else endpoint + paths[0]


def shortened(text: str, characters: int, words: int | None = None) -> str:
    """Cut between words, where there are any."""
    text = " ".join(text.split()[:words])
    if len(text) <= characters:
        return text
    return text[: characters + 1].rpartition(" ")[0] or text[:characters]


def all_or_none(hosts: Sequence[str], limit: int) -> list[str]:
    """Part of an include list would hide the results of the rest."""
    return list(hosts) if len(hosts) <= limit else []


def site_terms(hosts: Sequence[str], either: str = "OR") -> str:
    terms = [f"site:{host}" for host in all_or_none(hosts, _FEW_HOSTS)]
    return f"({f' {either} '.join(terms)})" if len(terms) > 1 else "".join(terms)


def minus_site_terms(hosts: Sequence[str]) -> str:
    return " ".join(f"-site:{host}" for host in hosts[:_FEW_HOSTS])


def category_terms(query: Query) -> str:
    """The nearest that an engine with no categories can come to one."""
    return _CATEGORY_TERMS.get(query.category or "", shortened(query.category or "", 50))


def with_terms(text: str, terms: str, *, characters: int, words: int) -> str:
    """The text gives way to the terms, unless they would take over half of the room."""
    if not (terms := terms.strip()) or len(terms) > characters // 2:
        return shortened(text, characters, words)
    return f"{shortened(text, characters - len(terms) - 1, words - len(terms.split()))} {terms}"


def day_of(moment: datetime | None, plus_days: int = 0) -> date | None:
    if moment is None:
        return None
    return min(max(moment, _EARLIEST), _LATEST).astimezone(UTC).date() + plus_days * _DAY


def closed_range(query: Query, form: str = "{}to{}") -> str | None:
    """For a service that needs both days, or neither."""
    if not query.after and not query.before:
        return None
    start = query.after or _EARLIEST
    return form.format(day_of(start), day_of(query.before or max(start, datetime.now(UTC) + _DAY)))


def instructions(question: Question, *, with_schema: bool) -> str:
    """In words, for a service that has no field for them."""
    parts = [question.system_prompt]
    if question.country:
        parts.append(f"The user is in the country whose ISO 3166 code is {question.country}.")
    if with_schema and question.schema is not None:
        schema = orjson.dumps(question.schema).decode()
        parts.append(f"Reply with nothing but JSON that matches this JSON Schema: {schema}")
    return "\n\n".join(filter(None, parts))
