"""Drafts the narrowest policy under which clients could do again what they did.

Each rule is one host on one port. None is widened to a parent domain: nothing in the log tells
a company's own domain from one under which anybody can have a name.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import tomlkit

from gateway.audit.filters import Filters
from gateway.audit.redact import printable
from gateway.policy_tools.history import BARRED, Attempt, Seen, attempts
from gateway.settings.model import PolicySettings
from gateway.store.database import Database
from policy import Destination, Reason, Scope, classify


class Learned(NamedTuple):
    policy: str
    setting: str
    """`allow` or `allow_private`."""
    rule: str
    requests: int
    last_time: str


async def learn(database: Database, filters: Filters) -> list[Learned]:
    """From what was let through, report mode included. Hosts of one domain come together."""
    reached: dict[tuple[str, Destination], Seen] = {}
    private: set[tuple[str, Destination]] = set()
    async for attempt, seen in attempts(database, filters):
        place = attempt.policy, attempt.destination
        if attempt.reason in BARRED or attempt.reason == Reason.DENY_RULE:
            reached.pop(place, None)  # it was allowed once, and has been barred since
        elif attempt.verdict != "deny" and not attempt.to_own_api:
            reached[place] = seen.plus(reached.get(place))
            if _is_private(attempt):
                private.add(place)
    places = sorted(
        reached, key=lambda each: (each[0], each[1].host.split(".")[::-1], each[1].port)
    )
    return [
        Learned(at[0], "allow_private" if at in private else "allow", str(at[1]), *reached[at])
        for at in places
    ]


def as_toml(rules: Iterable[Learned], present: Mapping[str, PolicySettings]) -> str:
    """A table for each policy. It keeps what the `present` one of that name denies."""
    by_policy: dict[str, list[Learned]] = {}
    for rule in rules:
        by_policy.setdefault(rule.policy, []).append(rule)
    tables = (_table(name, own, present.get(name)) for name, own in by_policy.items())
    return "\n\n".join(map("\n".join, tables))


def _table(name: str, rules: list[Learned], present: PolicySettings | None) -> Iterator[str]:
    yield f"[policies.{tomlkit.key(name).as_string()}]"
    for setting in ("allow", "allow_private"):
        if listed := [each for each in rules if each.setting == setting]:
            width = max(len(each.rule) for each in listed) + len('"",')
            yield f"{setting} = ["
            for _, _, rule, requests, last in listed:
                entry, noun = f'"{rule}",', "request" if requests == 1 else "requests"
                yield f"    {entry:<{width}}  # {requests} {noun}, last {printable(last[:10])}"
            yield "]"
    if present:
        kept = {
            "deny": [rule.text for rule in present.deny],
            "deny_files": [str(path.absolute()) for path in present.deny_files],
            "non_tls": [rule.text for rule in present.non_tls],
        }
        yield from tomlkit.dumps({key: each for key, each in kept.items() if each}).splitlines()


def _is_private(attempt: Attempt) -> bool:
    return any(classify(address) is Scope.PRIVATE for address in attempt.addresses)
