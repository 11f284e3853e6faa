"""What a process counts for `/metrics`. Every label comes from a fixed set or from the settings."""

from bisect import bisect_left
from collections import Counter

Counts = Counter[tuple[str, ...]]
"""By a metric's name, followed by its labels."""

MILLISECOND_BOUNDS = (5, 25, 100, 250, 1000, 2500, 10_000, 30_000, 120_000)


def count_request(counts: Counts, route: str, status: int, milliseconds: float, cost: int) -> None:
    counts["requests_total", route, str(status)] += 1
    counts["request_milliseconds_total", route] += round(milliseconds)
    counts["request_buckets_total", route, str(bisect_left(MILLISECOND_BOUNDS, milliseconds))] += 1
    counts["cost_total",] += cost
