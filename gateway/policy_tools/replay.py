"""Judges recorded requests again, under other policies. Nothing is looked up or dialled."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from gateway.accounts.roster import LOCAL, Grant, Roster
from gateway.audit.filters import Filters
from gateway.policy_tools.history import BARRED, Attempt, Seen, attempts
from gateway.settings import Settings
from gateway.settings.policies import build_policies, own_listeners
from gateway.store.database import Database
from policy import Decision, Policy, Reason

_GRAVITY = ("deny", "would_deny", "allow")


class Change(NamedTuple):
    client: str
    host: str
    port: int
    before: str
    after: str
    """Both are verdicts: `allow`, `deny` or `would_deny`."""
    reason: str
    """For the new verdict, as is `rule`."""
    rule: str | None
    depends_on_dns: bool
    """No address was recorded, so only the name was judged."""
    requests: int
    last_time: str


class Replay(NamedTuple):
    changes: list[Change]
    """New refusals first, and the most frequent first."""
    judged: int
    unjudged_clients: list[str]
    """The new settings have no policy for these."""


async def replay(
    database: Database, filters: Filters, settings: Settings, stored: Sequence[Grant] = ()
) -> Replay:
    """A client's policy is the one that `settings` give it, or else its key among the `stored`,
    or else the one of the name that was recorded. Raises `SettingsError` for a bad rule.
    """
    roster = Roster(settings, build_policies(settings, own_listeners(settings)))
    by_key = {grant.name: grant for grant in (Grant(LOCAL), *stored)}
    judge = lru_cache(maxsize=65_536)(_judge)
    groups: dict[Change, Seen] = {}
    judged, unjudged = 0, set()
    async for attempt, seen in attempts(database, filters):
        grant = roster.configured(attempt.client) or by_key.get(attempt.client)
        if not (policy := roster.policies.get(grant.policy if grant else attempt.policy)):
            unjudged.add(attempt.client)
            continue
        judged += seen.times
        if change := judge(policy, attempt):
            groups[change] = seen.plus(groups.get(change))
    changes = [each._replace(requests=n, last_time=last) for each, (n, last) in groups.items()]
    changes.sort(key=lambda each: (_GRAVITY.index(each.after), -each.requests, each[:3]))
    return Replay(changes, judged, sorted(unjudged))


def _judge(policy: Policy, attempt: Attempt) -> Change | None:
    decision = _decide(policy, attempt)
    if decision is None or decision.verdict == attempt.verdict:
        return None
    host, port, _ = attempt.destination
    outcome = decision.verdict, decision.reason, decision.rule, decision.provisional
    return Change(attempt.client, host, port, attempt.verdict, *outcome, 0, "")


def _decide(policy: Policy, attempt: Attempt) -> Decision | None:
    """None where the policy has no say."""
    if attempt.reason in BARRED:
        return None
    decision = policy.decide(attempt.destination, attempt.addresses or None)
    return None if attempt.to_own_api and decision.reason is not Reason.DENY_RULE else decision
