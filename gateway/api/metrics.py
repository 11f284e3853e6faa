"""`GET /metrics`. Every label comes from a fixed set: never a host, which a client chooses."""

from collections import Counter
from collections.abc import Iterator

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from gateway.api.board import Board, Counts
from gateway.api.calls import Call, needs
from gateway.core import Core

BOARD: web.AppKey[Board | None] = web.AppKey("board")


def counts_of(core: Core) -> Counts:
    recorder = core.recorder
    counts: Counts = Counter(
        {("decisions_total", *kind): n for kind, n in recorder.decisions.items()}
    )
    counts["bytes_total", "out"] = recorder.bytes_out
    counts["bytes_total", "in"] = recorder.bytes_in
    counts["open_connections",] = core.guard.overall.open
    counts["audit_failing",] = int(core.trail.journal.failing)
    return counts


class _Collector:
    def __init__(self, counts: Counts) -> None:
        self._counts = counts

    def collect(self) -> Iterator[Metric]:
        counts = self._counts
        decisions = CounterMetricFamily(
            "egressgate_decisions", "Decisions made.", labels=["via", "verdict", "reason"]
        )
        for (name, *labels), count in counts.items():
            if name == "decisions_total":
                decisions.add_metric(labels, count)
        yield decisions
        moved = CounterMetricFamily(
            "egressgate_bytes", "Bytes of the connections that have closed.", labels=["direction"]
        )
        for direction in ("out", "in"):
            moved.add_metric([direction], counts["bytes_total", direction])
        yield moved
        yield GaugeMetricFamily(
            "egressgate_open_connections",
            "Tunnels and requests under way.",
            counts["open_connections",],
        )
        yield GaugeMetricFamily(
            "egressgate_audit_failing",
            "1 while the journal cannot be written.",
            min(counts["audit_failing",], 1),
        )


@needs("metrics", via="admin", quiet=True)
async def metrics(call: Call) -> web.Response:
    counts = counts_of(call.core)
    if board := call.request.app[BOARD]:
        board.post(counts)
        counts = board.total()
    body = generate_latest(_Collector(counts))
    return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_LATEST})
