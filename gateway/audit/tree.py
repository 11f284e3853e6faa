"""Everything that one request caused, as a tree."""

from collections import defaultdict, deque
from collections.abc import Iterable
from dataclasses import dataclass, field

from gateway.audit.filters import Filters
from gateway.audit.query import find_records
from gateway.audit.rows import Record
from gateway.store.database import Database

MAX_RECORDS = 20_000


@dataclass
class Node:
    kind: str
    """`request`, `auth`, `redirect`, `stopped` (refused after it opened), or else the `via`:
    `proxy`, `fetch`, `provider`, `cache` or `browser`."""
    record: Record
    close: Record | None = None
    """How the connection ended, if one was made and has."""
    children: list[Node] = field(default_factory=list)


async def request_tree(database: Database, request_id: str) -> list[Node]:
    """The roots: the API call if it has ended, or else its connections. None for an unknown id."""
    found = find_records(database, Filters(request_id=request_id), MAX_RECORDS)
    return grow_tree([record async for record in found])


def grow_tree(records: Iterable[Record]) -> list[Node]:
    """From one request's records, oldest first. A fetch's redirects are its children, in order."""
    calls: list[Node] = []
    branches: list[Node] = []
    fetches: dict[str, Node] = {}
    # Without `hop`, connections to one place cannot be told apart, and are closed in order.
    unclosed: defaultdict[tuple[object, ...], deque[Node]] = defaultdict(deque)
    for record in records:
        event, via, hop = record.get("event"), record.get("via"), record.get("hop")
        waiting = unclosed[via, hop, record.get("host"), record.get("port")]
        refused = record.get("verdict") == "deny"
        if event == "close":
            if waiting:
                waiting.popleft().close = record
            else:  # its decision has passed out of retention
                branches.append(Node(str(via), record, record))
        elif event != "decision":
            calls.append(Node(str(event), record))
        elif refused and waiting and (hop or via == "proxy"):
            waiting[0].children.append(Node("stopped", record))
        else:
            node = Node(str(via), record)
            first = fetches.setdefault(hop.partition(".")[0], node) if hop else node
            if first is node:
                branches.append(node)
            else:
                node.kind = "redirect"
                first.children.append(node)
            if not refused:
                waiting.append(node)
    if not calls:
        return branches
    calls[-1].children = branches
    return calls
