"""Counts what the command was refused, on its way to the journal, to tell the user at the end."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

from policy import Decision, Destination, Reason, Verdict
from policy.net.identity import Caller
from policy.net.passage import Passage, Recorder
from policy.reasons import LIMITS

# The command chooses its destinations, so it must not choose how much we keep or print.
_MAX_KEPT = 10_000
_MAX_SHOWN = 50
_HEADINGS = {Verdict.DENY: "refused", Verdict.WOULD_DENY: "report mode let through"}


class Refusal(NamedTuple):
    destination: Destination | None
    reason: Reason
    advice: str


class Refusals:
    """A `Recorder` in front of another."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._totals: Counter[Verdict] = Counter()
        self._counts = {verdict: Counter[Refusal]() for verdict in _HEADINGS}

    @property
    def total(self) -> int:
        return self._totals[Verdict.DENY]

    def summaries(self) -> Iterator[str]:
        for verdict, total in self._totals.items():
            shown = self._counts[verdict].most_common(_MAX_SHOWN)
            lines = [f"{_HEADINGS[verdict]} {total} {'request' if total == 1 else 'requests'}:"]
            for (destination, reason, advice), count in shown:
                lines.append(f"{count:>6}  {destination or '(no destination)'}: {reason.sentence}")
                lines.append(f"{'':>6}  {advice}")
            if others := total - sum(count for _, count in shown):
                lines.append(
                    f"{others:>6}  others: see `egressgate audit list --verdict {verdict}`"
                )
            yield "\n".join(lines)

    def has_room(self, caller: Caller) -> bool:
        return self._recorder.has_room(caller)

    def allowed(self, passage: Passage, written: Callable[[bool], None]) -> None:
        if passage.decision.verdict is Verdict.WOULD_DENY:
            self._count(passage.decision, passage.destination)
        self._recorder.allowed(passage, written)

    def refused(
        self, caller: Caller, decision: Decision, destination: Destination | None, url: str | None
    ) -> None:
        self._count(decision, destination)
        self._recorder.refused(caller, decision, destination, url)

    def closed(
        self, passage: Passage, bytes_out: int, bytes_in: int, failure: Reason | None
    ) -> None:
        self._recorder.closed(passage, bytes_out, bytes_in, failure)

    def turned_away(self, via: str, reason: Reason, request_id: str, peer: str) -> None:
        self._count(Decision.refusal(reason), None)
        self._recorder.turned_away(via, reason, request_id, peer)

    def _count(self, decision: Decision, destination: Destination | None) -> None:
        self._totals[decision.verdict] += 1
        counts = self._counts[decision.verdict]
        refusal = Refusal(destination, decision.reason, _advice(decision))
        if refusal in counts or len(counts) < _MAX_KEPT:
            counts[refusal] += 1


def _advice(decision: Decision) -> str:
    if decision.reason is Reason.DENY_RULE:
        return f'to allow it, remove "{decision.rule}" from {decision.setting}'
    if decision.setting:
        return f"to allow it, {decision.remedy}"
    if decision.reason in LIMITS:
        return "to allow it, raise the limit in the settings"
    return "no rule can allow it"
