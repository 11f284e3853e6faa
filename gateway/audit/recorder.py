"""Turns what happens into audit records. The one place that names their fields."""

import time
from collections import defaultdict
from collections.abc import Callable
from operator import attrgetter

import msgspec
import structlog

from gateway.audit.budgets import (
    CLIENT_REFUSALS_EACH_WINDOW,
    STRANGER_REFUSALS_EACH_WINDOW,
    DailyShares,
    RefusalTally,
)
from gateway.audit.journal import Journal
from gateway.audit.redact import redact_unparsed, redact_url
from gateway.audit.rows import Record
from gateway.settings.model import AuditSettings
from policy import Decision, Destination, Reason, Verdict
from policy.net.identity import Caller
from policy.net.passage import Passage

log = structlog.get_logger()

_LOGGED_FIELDS = ("client", "org", "via", "host", "port", "reason", "request_id", "peer", "count")
_text_of = attrgetter("text")


class _Judged(msgspec.Struct, tag_field="event", tag="decision", omit_defaults=True, gc=False):
    request_id: str
    client: str
    org: str
    user: str | None
    via: str
    host: str | None
    port: int | None
    addresses: list[str]
    url: str | None
    verdict: Verdict
    reason: Reason
    rule: str | None
    policy: str
    hop: str | None = None
    unpinned: bool = False


class _Closed(msgspec.Struct, tag_field="event", tag="close", omit_defaults=True, gc=False):
    request_id: str
    client: str
    org: str
    via: str
    host: str
    port: int
    bytes_out: int
    bytes_in: int
    duration_ms: int
    error: Reason | None
    hop: str | None = None


class AuditRecorder:
    def __init__(self, journal: Journal, settings: AuditSettings) -> None:
        self._journal = journal
        self._query_values = settings.query_values
        self._shares = DailyShares(
            journal.folder, settings.client_bytes_per_day, settings.reserve_bytes
        )
        self._shares.refresh()
        self._strangers = RefusalTally(STRANGER_REFUSALS_EACH_WINDOW)
        self._tallies: dict[str, RefusalTally] = {}
        self.decisions: defaultdict[tuple[str, Verdict, Reason], int] = defaultdict(int)
        self.bytes_out = self.bytes_in = 0

    def has_room(self, caller: Caller) -> bool:
        return self._shares.has_room(caller.identity.name)

    def allowed(self, passage: Passage, written: Callable[[bool], None]) -> None:
        caller = passage.caller
        record = self._decision(caller, passage.decision, passage.destination, passage.url)
        self._shares.used[caller.identity.name] += self._journal.append(record, written)

    def refused(
        self, caller: Caller, decision: Decision, destination: Destination | None, url: str | None
    ) -> None:
        record = self._decision(caller, decision, destination, url)
        self._failure(caller, msgspec.to_builtins(record))

    def closed(
        self, passage: Passage, bytes_out: int, bytes_in: int, failure: Reason | None
    ) -> None:
        caller, destination = passage.caller, passage.destination
        identity = caller.identity
        self.bytes_out += bytes_out
        self.bytes_in += bytes_in
        duration_ms = round((time.monotonic() - passage.started) * 1000)
        record = _Closed(
            caller.request_id,
            identity.name,
            identity.org,
            caller.via,
            destination.host,
            destination.port,
            bytes_out,
            bytes_in,
            duration_ms,
            failure,
            caller.hop,
        )
        self._shares.used[identity.name] += self._journal.append(record)

    def turned_away(self, via: str, reason: Reason, request_id: str, peer: str) -> None:
        self.decisions[via, Verdict.DENY, reason] += 1
        record = {
            "event": "auth",
            "request_id": request_id,
            "client": None,
            "org": None,
            "via": via,
            "peer": peer,
            "verdict": Verdict.DENY,
            "reason": reason,
        }
        if self._strangers.admits(record, has_room=True):
            self._write_failure(record)

    def request(
        self, caller: Caller, route: str, status: int, *, served: bool, **facts: object
    ) -> None:
        """An API call. One that served nothing is tallied like a refusal."""
        record = {
            "event": "request",
            "request_id": caller.request_id,
            "client": caller.identity.name,
            "org": caller.identity.org,
            "user": caller.user,
            "via": caller.via,
            "route": route,
            "status": status,
            **facts,
        }
        if served:
            self._shares.used[caller.identity.name] += self._journal.append(record)
        else:
            self._failure(caller, record)

    def admin(self, action: str, **facts: object) -> None:
        self._journal.append({"event": "admin", "action": action, **facts})

    def tend(self) -> None:
        """Call it every few seconds: it writes the counts of what had no record of its own."""
        for tally in (self._strangers, *self._tallies.values()):
            for summary in tally.summaries():
                self._write_failure(summary)
        self._shares.refresh()

    def _decision(
        self, caller: Caller, decision: Decision, destination: Destination | None, url: str | None
    ) -> _Judged:
        identity, via = caller.identity, caller.via
        self.decisions[via, decision.verdict, decision.reason] += 1
        if url is not None:
            redact = redact_url if destination else redact_unparsed
            # A provider's key may be in the query.
            url = redact(url, query_values=self._query_values and via != "provider")
        return _Judged(
            caller.request_id,
            identity.name,
            identity.org,
            caller.user,
            via,
            destination.host if destination else None,
            destination.port if destination else None,
            [*map(_text_of, decision.addresses)],
            url,
            decision.verdict,
            decision.reason,
            decision.rule,
            identity.policy.label,
            caller.hop,
            decision.unpinned,
        )

    def _failure(self, caller: Caller, record: Record) -> None:
        name = caller.identity.name
        if name not in self._tallies:
            self._tallies[name] = RefusalTally(CLIENT_REFUSALS_EACH_WINDOW)
        if self._tallies[name].admits(record, has_room=self._shares.has_room(name)):
            self._shares.used[name] += self._write_failure(record)

    def _write_failure(self, record: Record) -> int:
        if record.get("verdict") == Verdict.DENY:
            facts = {name: record[name] for name in _LOGGED_FIELDS if record.get(name) is not None}
            log.warning("refused", **facts | {"reason": str(record["reason"])})
        return self._journal.append(record)
