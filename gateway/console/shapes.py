"""Request trees and the overview as JSON, the same from the console and from a command."""

from collections.abc import Mapping

from gateway.accounts.money import as_dollars
from gateway.audit.explain import explain
from gateway.audit.stats import Overview, Tally
from gateway.audit.tree import Node
from policy import Policy


def node_as_json(node: Node, policies: Mapping[str, Policy]) -> dict[str, object]:
    why = explain(node.record, policies)
    return {
        "kind": node.kind,
        "record": node.record,
        "close": node.close,
        "explanation": why and why._asdict(),
        "children": [node_as_json(child, policies) for child in node.children],
    }


def overview_as_json(overview: Overview) -> dict[str, object]:
    total = {name: value for name, value in _tally(overview.total).items() if name != "name"}
    lists = {
        name: [*map(_tally, value)]
        for name, value in overview._asdict().items()
        if isinstance(value, list)
    }
    return {"total": total, "bucket": overview.bucket, **lists}


def _tally(tally: Tally) -> dict[str, object]:
    return tally._asdict() | {"cost": as_dollars(tally.cost)}
