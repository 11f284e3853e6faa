"""Why a record's request was refused, and what would allow it."""

from collections.abc import Mapping
from typing import NamedTuple

from gateway.audit.rows import Record
from policy import Address, Destination, InvalidDestination, Policy, Reason

_LISTS = {
    Reason.DENY_RULE: "deny",
    Reason.HOST_NOT_ALLOWED: "allow",
    Reason.PORT_NOT_ALLOWED: "allow",
    Reason.PRIVATE_ADDRESS: "allow_private",
    Reason.TLS_REQUIRED: "non_tls",
}
_LIMITS = {
    Reason.TOO_MANY_CONNECTIONS: "limits.client.max_connections",
    Reason.RATE_LIMITED: "limits.client.requests_per_second",
    Reason.BYTE_QUOTA: "limits.client.bytes_per_day",
    Reason.AUDIT_QUOTA: "audit.client_bytes_per_day",
}


class Explanation(NamedTuple):
    sentence: str
    rule: str | None = None
    """The rule to add to `setting`, if adding one would allow it."""
    setting: str | None = None
    remedy: str | None = None
    """The change in words. None if no setting would allow it."""


def explain(record: Record, policies: Mapping[str, Policy] | None = None) -> Explanation | None:
    """None unless it was refused, or would have been.

    The present `policies` show which list holds a rule, or a host that lacks only a port.
    """
    if record.get("verdict") not in ("deny", "would_deny"):
        return None
    try:
        reason = Reason(record.get("reason", ""))
    except ValueError:  # from a newer gateway
        return Explanation(str(record.get("reason")))
    sentence, name = reason.sentence, policy_name(record) or "NAME"
    if setting := _LIMITS.get(reason):
        return Explanation(sentence, None, setting, f"raise {setting}")
    if reason is Reason.MISSING_SCOPE:
        setting = f"clients.{record.get('client')}.scopes"
        return Explanation(sentence, None, setting, f"add the scope to {setting}, or to its key")
    if not (is_clients_own(record) and (destination := destination_of(record))):
        return Explanation(sentence)
    if reason not in _LISTS:
        return Explanation(sentence)
    setting = f"policies.{name}.{_LISTS[reason]}"
    if policy := (policies or {}).get(name):
        now = policy.decide(destination, addresses_of(record) or None)
        setting = now.setting if now.reason is reason and now.setting else setting
    if reason is Reason.DENY_RULE:
        rule = f'"{record["rule"]}"' if record.get("rule") else "the matching rule"
        return Explanation(sentence, None, setting, f"remove {rule} from {setting}")
    return Explanation(sentence, str(destination), setting, f'add "{destination}" to {setting}')


def policy_name(record: Record) -> str:
    """Empty for a record that only counts others."""
    return str(record.get("policy", "")).rpartition("@")[0]


def is_clients_own(record: Record) -> bool:
    """Whether the client's policy judged it, and not the grant of an operator's endpoint."""
    if record.get("via") == "provider":
        name = policy_name(record)
        return bool(name) and not name.startswith("provider:")
    return record.get("via") in ("proxy", "fetch", "browser", "cache")


def destination_of(record: Record) -> Destination | None:
    host, port = record.get("host"), record.get("port")
    if not (isinstance(host, str) and port):
        return None
    try:
        return Destination.parse(f"[{host}]:{port}" if ":" in host else f"{host}:{port}")
    except InvalidDestination:
        return None


def addresses_of(record: Record) -> tuple[Address, ...]:
    return tuple(map(Address.parse, record.get("addresses", ())))
