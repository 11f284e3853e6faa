"""`GET /metrics`. Every label comes from a fixed set: never a host, which a client chooses."""

from collections.abc import Iterator

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from gateway.api.calls import Call, needs
from gateway.core import Core


class _Collector:
    def __init__(self, core: Core) -> None:
        self._core = core

    def collect(self) -> Iterator[Metric]:
        core, recorder = self._core, self._core.recorder
        decisions = CounterMetricFamily(
            "egressgate_decisions", "Decisions made.", labels=["via", "verdict", "reason"]
        )
        for labels, count in recorder.decisions.items():
            decisions.add_metric(labels, count)
        yield decisions
        moved = CounterMetricFamily(
            "egressgate_bytes", "Bytes of the connections that have closed.", labels=["direction"]
        )
        moved.add_metric(["out"], recorder.bytes_out)
        moved.add_metric(["in"], recorder.bytes_in)
        yield moved
        yield GaugeMetricFamily(
            "egressgate_open_connections",
            "Tunnels and requests under way.",
            core.guard.overall.open,
        )
        yield GaugeMetricFamily(
            "egressgate_audit_failing",
            "1 while the journal cannot be written.",
            core.trail.journal.failing,
        )


@needs("metrics", via="admin", recorded=False)
async def metrics(call: Call) -> web.Response:
    body = generate_latest(_Collector(call.core))
    return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_LATEST})
