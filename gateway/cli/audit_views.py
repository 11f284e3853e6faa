"""How records, request trees and the overview look on a terminal."""

from collections.abc import Iterator, Mapping, Sequence

from gateway.accounts.money import show_dollars
from gateway.audit.explain import explain
from gateway.audit.rows import Record
from gateway.audit.stats import Overview, Tally
from gateway.audit.tree import Node
from gateway.cli.common import say, say_table
from policy import Policy

Policies = Mapping[str, Policy]

HEADINGS = ("TIME", "CLIENT", "VIA", "WHAT", "WHERE", "REQUEST", "DETAIL")
_WHERE_WIDTH = 60
_TAIL_WIDTHS = (24, 12, 8, 10, 40, 32, 0)
_BAR_WIDTH = 30


def row(record: Record, policies: Policies) -> tuple[object, ...]:
    get, where = record.get, _where(record)
    where = where if len(where) <= _WHERE_WIDTH else f"{where[: _WHERE_WIDTH - 3]}..."
    what = get("verdict") or get("event")
    return (
        get("time"),
        get("client"),
        get("via"),
        what,
        where,
        get("request_id"),
        _detail(record, policies),
    )


def say_tail_row(cells: Sequence[object]) -> None:
    """At fixed widths, since the rows to come are not known."""
    texts = (_one_line(cell or "-") for cell in cells)
    say("  ".join(map(str.ljust, texts, _TAIL_WIDTHS, strict=True)))


def say_tree(roots: Sequence[Node], policies: Policies) -> None:
    first = roots[0].record
    who = (f"{name} {first[name]}" for name in ("client", "org", "user") if first.get(name))
    say(_one_line(", ".join([f"Request {first.get('request_id')} at {first['time']}", *who])))
    for line in _branches(roots, "", policies):
        say(line)


def say_overview(overview: Overview) -> None:
    """The longest part comes first, so that the rest stays on the screen."""
    busy = [each for each in overview.timeline if each.decisions]
    most = max((each.decisions for each in busy), default=1)
    width = {"month": 7, "day": 10}.get(overview.bucket, 16)
    bars = [
        (each.name[:width], *_counts(each)[1:], "#" * -(-each.decisions * _BAR_WIDTH // most))
        for each in busy
    ]
    _section((f"{overview.bucket.upper()} (UTC)", "ALLOWED", "REFUSED", "WOULD DENY", ""), bars)
    for heading, tallies in (
        ("CLIENT", overview.clients),
        ("HOST", overview.hosts),
        ("CLIENT, BY BYTES OUT", overview.clients_by_bytes_out),
        ("HOST, BY BYTES OUT", overview.hosts_by_bytes_out),
        ("CLIENT, BY SPEND", overview.clients_by_cost),
    ):
        rows = [
            (*_counts(each), _size(each.bytes_out), _size(each.bytes_in), show_dollars(each.cost))
            for each in tallies
        ]
        titles = (heading, "ALLOWED", "REFUSED", "WOULD DENY", "OUT", "IN", "SPEND")
        shown = slice(-1 if heading.startswith("HOST") else None)  # a cost is a call's, no host's
        _section(titles[shown], [row[shown] for row in rows])
    reasons = [(each.name, *_counts(each)[2:]) for each in overview.reasons]
    _section(("REASON", "REFUSED", "WOULD DENY"), reasons)
    total = overview.total
    say(
        f"{total.allowed:,} allowed, {total.refused:,} refused, {total.would_deny:,} would be "
        f"refused; {_size(total.bytes_out)} out, {_size(total.bytes_in)} in; "
        f"{show_dollars(total.cost)} spent"
    )


def _section(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    if rows:
        say_table(headings, rows)
        say("")


def _counts(tally: Tally) -> tuple[str, ...]:
    return tally.name, f"{tally.allowed:,}", f"{tally.refused:,}", f"{tally.would_deny:,}"


def _branches(nodes: Sequence[Node], indent: str, policies: Policies) -> Iterator[str]:
    for node in nodes:
        fork, below = ("└─ ", "   ") if node is nodes[-1] else ("├─ ", "│  ")
        record = node.record
        ending = f"({_outcome(node.close)})" if node.close and node.close is not record else None
        parts = node.kind, record.get("verdict"), _where(record), _outcome(record), ending
        yield indent + fork + "  ".join(_one_line(part) for part in parts if part)
        if why := explain(record, policies):
            notes = why.sentence, why.remedy and f"to allow it: {why.remedy}"
            margin = indent + below + ("│  " if node.children else "   ")
            yield from (margin + _one_line(note) for note in notes if note)
        yield from _branches(node.children, indent + below, policies)


def _where(record: Record) -> str:
    get = record.get
    host = f"[{get('host')}]" if ":" in str(get("host")) else get("host")
    place = get("url") or (host and f"{host}:{get('port')}") or get("route") or get("peer")
    return str(place or get("name") or "-")


def _detail(record: Record, policies: Policies) -> str:
    why = explain(record, policies)
    if not why:
        return _outcome(record)
    return f"{_outcome(record)}: " + (f"to allow it, {why.remedy}" if why.remedy else why.sentence)


def _outcome(record: Record) -> str:
    get = record.get
    parts = [get("reason") or get("status") or get("action")]
    match get("event"):
        case "close":
            moved = f"{_size(get('bytes_out', 0))} out, {_size(get('bytes_in', 0))} in"
            parts = [moved, f"{get('duration_ms')} ms", get("error")]
        case "decision" if get("verdict") == "allow":
            parts = [f"rule {get('rule')}", get("unpinned") and "unpinned"]
        case "request":
            cost = get("cost") and show_dollars(round(record["cost"] * 1e9))
            parts += [get("tag"), get("provider") and f"by {get('provider')}", cost]
    parts.append(get("count") and f"{get('count')} more times")
    return ", ".join(str(part) for part in parts if part)


def _size(count: float) -> str:
    for unit in ("B", "KiB", "MiB", "GiB"):
        if count < 1024:
            return f"{count} B" if unit == "B" else f"{count:.1f} {unit}"
        count /= 1024
    return f"{count:.1f} TiB"


def _one_line(value: object) -> str:
    return " ".join(str(value).split())
