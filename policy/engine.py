"""A named policy, and the order in which its rules decide."""

import hashlib
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Literal

from policy.addresses import Address, Range
from policy.decision import Decision, Verdict
from policy.destination import Destination, InvalidDestination, Url
from policy.ranges import METADATA_NAMES, Scope, scopes_in
from policy.reasons import Reason
from policy.rules import EVERYTHING, InvalidRule, Rule, RuleSet, pick
from policy.surroundings import Surroundings

_LOOPBACK = (Address.parse("127.0.0.1"), Address.parse("::1"))
PLAIN_SURROUNDINGS = Surroundings()
_NEVER = {
    Scope.METADATA: Decision.refusal(Reason.METADATA),
    Scope.LINK_LOCAL: Decision.refusal(Reason.LINK_LOCAL),
    Scope.RESERVED: Decision.refusal(Reason.RESERVED_ADDRESS),
    Scope.PLACEHOLDER: Decision.refusal(Reason.RESERVED_ADDRESS),
}
_OWN_ENDPOINT = Decision.refusal(Reason.OWN_ENDPOINT)
_PLACEHOLDER_ANSWER = Decision.refusal(
    Reason.RESERVED_ADDRESS,
    setting="network.placeholder_dns",
    remedy="if a VPN answers DNS with placeholder addresses, set network.placeholder_dns = true",
)


class Policy:
    """Who may be reached. Immutable, and pure: the caller does any lookup."""

    is_for_an_endpoint = False
    """Whether its names are the operator's own, which alone may use search domains."""
    stays_near = False
    """Whether its traffic is kept to this machine or network, and so from any upstream proxy."""

    def __init__(
        self,
        name: str = "default",
        *,
        allow: Iterable[Rule | str] = (),
        deny: Iterable[Rule | str] = (),
        allow_private: Iterable[Rule | str] = (),
        allow_private_networks: bool = False,
        ports: Iterable[int] | Literal["any"] = (80, 443),
        mode: Literal["enforce", "report"] = "enforce",
        non_tls: Iterable[Rule | str] = (),
        surroundings: Surroundings = PLAIN_SURROUNDINGS,
    ) -> None:
        if any(isinstance(rules, str) for rules in (allow, deny, allow_private, non_tls)):
            raise TypeError("rules are given as a list, even when there is one")
        if mode not in ("enforce", "report"):
            raise ValueError('mode is "enforce" or "report"')
        self.name = name
        self._allow, self._deny = RuleSet(allow), RuleSet(deny)
        self._allow_private, self._non_tls = RuleSet(allow_private), RuleSet(non_tls)
        self._private_networks = allow_private_networks
        self._ports = range(1, 65536) if ports == "any" else frozenset(ports)
        self._reports = mode == "report"
        self._surroundings = surroundings
        self._scope = surroundings.scope
        self._private_range_ports = {
            rule.port for rule in self._allow_private.rules if isinstance(rule.hosts, Range)
        }
        self.denies_addresses = any(isinstance(rule.hosts, Range) for rule in self._deny.rules)
        self._may_deny_an_address = self.denies_addresses or bool(self._deny.everything)
        self._reject_misplaced_rules()
        self.label = f"{name}@{self._digest()}"

    @property
    def allows_everything_public(self) -> bool:
        return self._allow.everything is not None

    @property
    def refuses_no_public_host(self) -> bool:
        return self.allows_everything_public and not self._deny.rules

    def requires_tls(self, destination: Destination) -> bool:
        return destination.port == 443 and not self._non_tls.match(destination)

    def idle_rules(self) -> list[str]:
        """The rules in `allow_private` that cover nothing which that list can open."""
        return [
            text
            for text, hosts, _ in self._allow_private.rules
            if (
                Scope.PRIVATE not in scopes_in(hosts)
                if isinstance(hosts, Range)
                else hosts[0] in METADATA_NAMES
            )
        ]

    def check(self, url: str) -> Decision:
        """Decide a URL. For a name, the decision is provisional."""
        try:
            return self.decide(Url.parse(url).destination)
        except InvalidDestination as error:
            return error.decision

    def decide(
        self, destination: Destination, answers: Sequence[Address] | None = None
    ) -> Decision:
        """Decide a destination, with the answers from DNS once a provisional decision asks."""
        try:
            decision = self._decide(destination, answers, relaxed=False)
            if self._reports and not decision.passes:
                relaxed = self._decide(destination, answers, relaxed=True)
                if not relaxed.passes:
                    return relaxed
                return decision._replace(
                    verdict=Verdict.WOULD_DENY,
                    addresses=relaxed.addresses,
                    provisional=relaxed.provisional,
                    unpinned=relaxed.unpinned,
                )
        except (TypeError, AttributeError, ValueError) as error:
            # A value of the wrong kind must never pass for a public address.
            return Decision.refusal(Reason.INVALID_URL, remedy=f"it cannot be judged: {error}")
        return decision

    def decide_again(self, destination: Destination, reached: Sequence[Address]) -> Decision:
        """Decide what was once allowed. With no addresses, something else resolved the name."""
        decision = self.decide(destination, reached or None)
        if decision.passes and not {*decision.addresses} >= {*reached}:  # half of localhost
            return self._private(destination, tuple(reached))
        return (
            decision._replace(provisional=False, unpinned=True)
            if decision.provisional
            else decision
        )

    def _decide(
        self, destination: Destination, answers: Sequence[Address] | None, relaxed: bool
    ) -> Decision:
        """`relaxed` decides as if `allow` held `*` and `ports` were "any"."""
        host, port, literal = destination
        usual_port = relaxed or port in self._ports
        if literal:
            return self._bar_addresses(destination, (literal,)) or self._admit_literal(
                destination, literal, usual_port, relaxed
            )
        if barred := self._bar_name(destination):
            return barred

        private_listings = self._allow_private.for_name(host)
        private_rule = pick(private_listings, port, usual_port) if private_listings else None
        if _is_localhost(host):
            return self._admit_localhost(destination, private_rule, usual_port)

        listings = self._allow.for_name(host)
        rule = private_rule or pick(listings, port, usual_port) or (EVERYTHING if relaxed else None)
        if rule is None:
            listed = bool(listings or private_listings)
            key = "allow_private" if private_listings else "allow"
            refusal = self._lacking(destination, key, listed)
            # A listed name may still lead into a private range that is open on this port.
            if not (listings and port in self._private_range_ports):
                return refusal
            if answers is None:
                return refusal._replace(provisional=True)
        elif answers is None:
            return _provisionally_allowed(rule)
        return self._admit_answers(destination, tuple(answers), rule, private_rule, usual_port)

    def _bar_name(self, destination: Destination) -> Decision | None:
        host, port, _ = destination
        if host in METADATA_NAMES:
            return _NEVER[Scope.METADATA]
        if self._surroundings.is_own(host, port):
            return _OWN_ENDPOINT
        if (listings := self._deny.for_name(host)) and (rule := pick(listings, port, True)):
            return self._denied_by(rule)
        return None

    def _bar_addresses(
        self, destination: Destination, addresses: tuple[Address, ...]
    ) -> Decision | None:
        """The never-reachable list, then `deny`. One barred address bars them all."""
        surroundings, port, rule = self._surroundings, destination.port, None
        for address in addresses:
            scope, carried = self._scope(address)
            if scope is Scope.PLACEHOLDER and destination.address is None:
                if not surroundings.placeholder_dns:
                    return _PLACEHOLDER_ANSWER._replace(addresses=addresses)
            elif scope is not Scope.PUBLIC and scope is not Scope.PRIVATE:
                return _NEVER[scope]._replace(addresses=addresses)
            for form in (address,) if carried is address else (address, carried):
                if surroundings.is_own(form, port):
                    return _OWN_ENDPOINT._replace(addresses=addresses)
                if self._may_deny_an_address:
                    rule = rule or pick(self._deny.for_address(form), port, True)
        return self._denied_by(rule)._replace(addresses=addresses) if rule else None

    def _admit_literal(
        self, destination: Destination, address: Address, usual_port: bool, relaxed: bool
    ) -> Decision:
        scope, carried = self._scope(address)
        if scope is Scope.PRIVATE:
            if not (rule := self._private_rule(address, destination.port, usual_port)):
                return self._private(destination, (address,))
        else:
            listings = self._allow.for_address(carried)
            rule = pick(listings, destination.port, usual_port) or (EVERYTHING if relaxed else None)
            if not rule:
                return self._lacking(destination, "allow", bool(listings), (address,))
        return Decision(Verdict.ALLOW, Reason.ALLOWED, rule, (address,))

    def _admit_localhost(
        self, destination: Destination, name_rule: str | None, usual_port: bool
    ) -> Decision:
        """RFC 6761: it stands for loopback with no lookup, so either address may admit it."""
        if barred := self._bar_addresses(destination, _LOOPBACK):
            return barred
        admitted = {
            address: rule
            for address in _LOOPBACK
            if (rule := name_rule or self._private_rule(address, destination.port, usual_port))
        }
        if not admitted:
            return self._private(destination, _LOOPBACK)
        return Decision(
            Verdict.ALLOW, Reason.ALLOWED, next(iter(admitted.values())), tuple(admitted)
        )

    def _admit_answers(
        self,
        destination: Destination,
        answers: tuple[Address, ...],
        name_rule: str | None,
        private_name_rule: str | None,
        usual_port: bool,
    ) -> Decision:
        if not answers:
            return Decision.refusal(Reason.DNS_FAILURE)
        if barred := self._bar_addresses(destination, answers):
            return barred
        private_rule, unpinned = None, False
        for address in answers:
            scope, _ = self._scope(address)
            if scope is Scope.PRIVATE:
                private_rule = private_name_rule or self._private_rule(
                    address, destination.port, usual_port
                )
                if not private_rule:
                    return self._private(destination, answers)
            elif name_rule is None:
                return self._lacking(destination, "allow", True, answers)
            unpinned = unpinned or scope is Scope.PLACEHOLDER
        rule = private_rule or name_rule
        return Decision(Verdict.ALLOW, Reason.ALLOWED, rule, answers, False, unpinned)

    def _private_rule(self, address: Address, port: int, usual_port: bool) -> str | None:
        return pick(self._allow_private.for_address(address), port, usual_port) or (
            "allow_private_networks" if self._private_networks and usual_port else None
        )

    def _denied_by(self, rule: str) -> Decision:
        setting = f"policies.{self.name}.deny"
        remedy = f"remove the matching rule from {setting}"
        return Decision(Verdict.DENY, Reason.DENY_RULE, rule, setting=setting, remedy=remedy)

    def _lacking(
        self, destination: Destination, key: str, listed: bool, addresses: tuple[Address, ...] = ()
    ) -> Decision:
        reason = Reason.PORT_NOT_ALLOWED if listed else Reason.HOST_NOT_ALLOWED
        return self._needs_rule(reason, destination, key, addresses)

    def _private(self, destination: Destination, addresses: tuple[Address, ...]) -> Decision:
        return self._needs_rule(Reason.PRIVATE_ADDRESS, destination, "allow_private", addresses)

    def _needs_rule(
        self, reason: Reason, destination: Destination, key: str, addresses: tuple[Address, ...]
    ) -> Decision:
        setting = f"policies.{self.name}.{key}"
        remedy = f'add "{destination}" to {setting}'
        return Decision(Verdict.DENY, reason, None, addresses, setting=setting, remedy=remedy)

    def _reject_misplaced_rules(self) -> None:
        for text, hosts, _ in self._allow.rules:
            if isinstance(hosts, Range):
                scopes = scopes_in(hosts)
            elif hosts[0] in METADATA_NAMES:
                scopes = {Scope.METADATA}
            else:
                scopes = {Scope.PRIVATE if _is_localhost(hosts[0]) else Scope.PUBLIC}
            if Scope.PUBLIC in scopes:
                continue
            if Scope.PRIVATE in scopes:
                raise InvalidRule(f"allow: {text!a} is private; write it in allow_private instead")
            raise InvalidRule(f"allow: {text!a} can never be reached; remove it")
        if self._allow_private.everything:
            raise InvalidRule(
                "allow_private: name hosts or ranges, or set allow_private_networks = true "
                'in place of "*"'
            )

    def _digest(self) -> str:
        lists = (self._allow, self._deny, self._allow_private, self._non_tls)
        content = (
            [sorted({rule.text for rule in rules.rules}) for rules in lists],
            "any" if isinstance(self._ports, range) else sorted(self._ports),
            self._private_networks,
            self._reports,
        )
        return hashlib.sha256(repr(content).encode()).hexdigest()[:12]


@lru_cache(maxsize=1024)
def _provisionally_allowed(rule: str) -> Decision:
    return Decision(Verdict.ALLOW, Reason.ALLOWED, rule, provisional=True)


def _is_localhost(name: str) -> bool:
    return name == "localhost" or name.endswith(".localhost")
