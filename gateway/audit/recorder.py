"""Turns what happens into audit records. The one place that names their fields."""

import time
from collections import Counter
from collections.abc import Callable

import structlog

from gateway.audit.budgets import (
    CLIENT_REFUSALS_EACH_WINDOW,
    STRANGER_REFUSALS_EACH_WINDOW,
    DailyShares,
    Record,
    RefusalTally,
)
from gateway.audit.journal import Journal
from gateway.audit.redact import redact_unparsed, redact_url
from gateway.settings.model import AuditSettings
from policy import Decision, Destination, Reason, Verdict
from policy.net.identity import Caller
from policy.net.passage import Passage

log = structlog.get_logger()

_LOGGED_FIELDS = ("client", "org", "via", "host", "port", "reason", "request_id", "peer", "count")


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
        self.decisions: Counter[tuple[str, Verdict, Reason]] = Counter()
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
        self._failure(caller, self._decision(caller, decision, destination, url))

    def closed(
        self, passage: Passage, bytes_out: int, bytes_in: int, failure: Reason | None
    ) -> None:
        caller, destination = passage.caller, passage.destination
        identity = caller.identity
        self.bytes_out += bytes_out
        self.bytes_in += bytes_in
        record = {
            "event": "close",
            "request_id": caller.request_id,
            "client": identity.name,
            "org": identity.org,
            "via": caller.via,
            "host": destination.host,
            "port": destination.port,
            "bytes_out": bytes_out,
            "bytes_in": bytes_in,
            "duration_ms": round((time.monotonic() - passage.started) * 1000),
            "error": failure,
        }
        if caller.hop:
            record["hop"] = caller.hop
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
        record = {"event": "request", **_who(caller), "route": route, "status": status, **facts}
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
    ) -> Record:
        self.decisions[caller.via, decision.verdict, decision.reason] += 1
        if url is not None:
            redact = redact_url if destination else redact_unparsed
            # A provider's key may be in the query.
            url = redact(url, query_values=self._query_values and caller.via != "provider")
        record = {
            "event": "decision",
            **_who(caller),
            "host": destination and destination.host,
            "port": destination and destination.port,
            "addresses": [address.text for address in decision.addresses],
            "url": url,
            "verdict": decision.verdict,
            "reason": decision.reason,
            "rule": decision.rule,
            "policy": caller.identity.policy.label,
        }
        if caller.hop:
            record["hop"] = caller.hop
        if decision.unpinned:
            record["unpinned"] = True
        return record

    def _failure(self, caller: Caller, record: Record) -> None:
        name = caller.identity.name
        if name not in self._tallies:
            self._tallies[name] = RefusalTally(CLIENT_REFUSALS_EACH_WINDOW)
        if self._tallies[name].admits(record, has_room=self._shares.has_room(name)):
            self._shares.used[name] += self._write_failure(record)

    def _write_failure(self, record: Record) -> int:
        if record.get("verdict") is Verdict.DENY:
            facts = {name: record[name] for name in _LOGGED_FIELDS if record.get(name) is not None}
            log.warning("refused", **facts | {"reason": str(record["reason"])})
        return self._journal.append(record)


def _who(caller: Caller) -> dict[str, object]:
    return {
        "request_id": caller.request_id,
        "client": caller.identity.name,
        "org": caller.identity.org,
        "user": caller.user,
        "via": caller.via,
    }
