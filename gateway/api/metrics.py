"""`GET /metrics`. No label is ever a host, which a client chooses, or a client's name."""

from collections.abc import Iterator
from itertools import accumulate

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)

from gateway.accounts.money import as_dollars
from gateway.api.board import Board
from gateway.api.calls import Call, needs
from gateway.core import Core
from gateway.counts import MILLISECOND_BOUNDS, Counts

BOARD: web.AppKey[Board | None] = web.AppKey("board")

_COUNTERS = {
    "decisions": ("Decisions made.", "via", "verdict", "reason"),
    "bytes": ("Bytes of the connections that have closed.", "direction"),
    "requests": ("Calls to the API and to MCP tools.", "route", "status"),
    "provider_calls": ("Calls to providers and models.", "provider", "outcome"),
}
_FLAGS = {
    "audit_failing": "1 while the journal cannot be written.",
    "database_failing": "1 while the database cannot be used.",
}


def counts_of(core: Core) -> Counts:
    recorder, counts = core.recorder, core.counts.copy()
    counts.update({("decisions_total", *kind): n for kind, n in recorder.decisions.items()})
    counts["bytes_total", "out"] = recorder.bytes_out
    counts["bytes_total", "in"] = recorder.bytes_in
    counts["open_connections",] = core.guard.overall.open
    counts["audit_failing",] = int(core.trail.journal.failing)
    counts["database_failing",] = int(not core.database.seems_up)
    return counts


class _Collector:
    def __init__(self, counts: Counts) -> None:
        self._counts = counts

    def collect(self) -> Iterator[Metric]:
        counts = self._counts
        for name, (meaning, *label_names) in _COUNTERS.items():
            family = CounterMetricFamily(f"egressgate_{name}", meaning, labels=label_names)
            for labels, count in self._series(f"{name}_total"):
                family.add_metric(labels, count)
            yield family
        yield self._durations()
        spent = as_dollars(counts["cost_total",])
        yield CounterMetricFamily("egressgate_cost_dollars", "What calls have cost.", spent)
        under_way = counts["open_connections",]
        yield GaugeMetricFamily(
            "egressgate_open_connections", "Tunnels and requests under way.", under_way
        )
        for name, meaning in _FLAGS.items():
            yield GaugeMetricFamily(f"egressgate_{name}", meaning, min(counts[name,], 1))

    def _durations(self) -> Metric:
        family = HistogramMetricFamily(
            "egressgate_request_seconds", "How long calls took.", labels=["route"]
        )
        bounds = [*(str(each / 1000) for each in MILLISECOND_BOUNDS), "+Inf"]
        for route in sorted({route for (route, _), _ in self._series("requests_total")}):
            sizes = (
                self._counts["request_buckets_total", route, str(n)] for n in range(len(bounds))
            )
            seconds = self._counts["request_milliseconds_total", route] / 1000
            family.add_metric([route], list(zip(bounds, accumulate(sizes), strict=True)), seconds)
        return family

    def _series(self, wanted: str) -> list[tuple[list[str], int]]:
        return [(labels, n) for (name, *labels), n in self._counts.items() if name == wanted]


@needs("metrics", via="admin", quiet=True)
async def metrics(call: Call) -> web.Response:
    counts = counts_of(call.core)
    if board := call.request.app[BOARD]:
        board.post(counts)
        counts = board.total()
    body = generate_latest(_Collector(counts))
    return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_LATEST})
