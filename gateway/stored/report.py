"""What a crawl has done so far."""

from collections import Counter
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

_MAX_FAILURES_NAMED = 20


class Skip(StrEnum):
    ROBOTS = "robots_txt"
    NOINDEX = "noindex"
    OUTSIDE = "outside_site"
    NO_PAGE = "not_a_page"
    TRAP = "trap"
    REDIRECT = "redirect"
    DUPLICATE = "duplicate"


class Limit(StrEnum):
    PAGES = "max_pages"
    DEPTH = "max_depth"
    REQUESTS = "max_requests"
    SITEMAPS = "max_sitemaps"
    INTERRUPTED = "interrupted"


@dataclass
class Report:
    site: str
    added: int = 0
    updated: int = 0
    unchanged: int = 0
    removed: int = 0
    failed: Counter[str] = field(default_factory=Counter)
    """By the error's tag."""
    skipped: Counter[Skip] = field(default_factory=Counter)
    cut_short: set[Limit] = field(default_factory=set)
    failures: list[dict[str, str]] = field(default_factory=list)
    """The first few."""

    @property
    def indexed(self) -> int:
        return self.added + self.updated + self.unchanged

    def fail(self, url: str, tag: str, message: str) -> None:
        self.failed[tag] += 1
        if len(self.failures) < _MAX_FAILURES_NAMED:
            self.failures.append({"url": url, "tag": tag, "message": message})

    def as_json(self) -> dict[str, Any]:
        return vars(self) | {"indexed": self.indexed, "cut_short": sorted(self.cut_short)}
