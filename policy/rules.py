"""The rule grammar, and an index whose lookups cost the same at any size."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from policy.addresses import IPV4_PREFIX, Address, Range
from policy.destination import DEFAULT_PORTS, Destination, port_in

EVERYTHING = "*"
_GRAMMAR = re.compile(
    r"""(?:(?P<scheme>[a-z][a-z0-9+.-]*)://)?
        (?P<host>\[[^\]]*\] | [^/?\#:]*(?::[^/?\#:]*:[^/?\#]*)?)
        (?P<length>/\d+)?
        (?::(?P<port>[^/?\#]*))?
        (?P<path>[/?\#].*)?""",
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)
_COMMENT = re.compile(r"(?:^|\s)#.*")


class InvalidRule(ValueError):
    pass


class Rule(NamedTuple):
    text: str
    """As it was written."""
    hosts: tuple[str, ...] | Range
    """Names as `example.com` (that host), `.example.com` (those below it) or `*`."""
    port: int | None

    @staticmethod
    def parse(text: str) -> Rule:
        text = text.strip()
        try:
            return Rule(text, *_read(text))
        except ValueError as error:
            raise InvalidRule(f"{text[:300]!a} is not a rule: {error}") from None


def _read(text: str) -> tuple[tuple[str, ...] | Range, int | None]:
    parts = _GRAMMAR.fullmatch(text)
    if not parts:
        raise ValueError("write a host, an address or a range, with or without :PORT")
    host, length = parts["host"], parts["length"] or ""
    port = _read_port(parts["scheme"], parts["port"])
    hosts = _read_hosts(host, length)
    if parts["path"] not in (None, "/") or (length and not isinstance(hosts, Range)):
        whole_host = f"{host}:{port}" if port else host
        raise ValueError(f'rules cannot match a path; write "{whole_host}" for the whole host')
    return hosts, port


def _read_port(scheme: str | None, digits: str | None) -> int | None:
    if scheme and scheme.lower() not in DEFAULT_PORTS:
        raise ValueError("only http:// and https:// stand for a port; write HOST:PORT")
    if digits is None:
        return DEFAULT_PORTS[scheme.lower()] if scheme else None
    if not (port := port_in(digits)):
        raise ValueError("the port must be a number from 1 to 65535")
    return port


def _read_hosts(host: str, length: str) -> tuple[str, ...] | Range:
    if host == EVERYTHING:
        return (EVERYTHING,)
    if ":" in host:
        return Range.parse(host.removeprefix("[").removesuffix("]") + length)
    below = next((prefix for prefix in ("*.", ".") if host.startswith(prefix)), "")
    written = host.removeprefix(below)
    if "*" in written:
        raise ValueError('* stands only alone or at the start, as in "*.example.com"')
    name, _, address = Destination.parse(written, default_port=1)
    if address is None:
        return {"": (name,), "*.": (f".{name}",), ".": (name, f".{name}")}[below]
    if below:
        raise ValueError('an address has no subdomains; write a range such as "10.2.0.0/16"')
    if length and written != name:
        raise ValueError("write all four parts of the range's first address, in decimal")
    return Range.parse(name + length)


def parse_rule_list(text: str) -> Iterator[Rule]:
    """Read a list file: one rule a line, with blank lines and `#` comments ignored."""
    for number, line in enumerate(text.splitlines(), 1):
        if written := _COMMENT.sub("", line).strip():
            try:
                yield Rule.parse(written)
            except InvalidRule as error:
                raise InvalidRule(f"line {number}: {error}") from None


Listing = dict[int | None, str]
"""The rules for one host pattern, by the port that they name."""


class RuleSet:
    """A lookup costs one probe for each label of a name, or each prefix length in use."""

    def __init__(self, rules: Iterable[Rule | str] = ()) -> None:
        self.rules = tuple(rule if isinstance(rule, Rule) else Rule.parse(rule) for rule in rules)
        self._names: dict[str, Listing] = {}
        by_prefix: dict[int, dict[int, Listing]] = {}
        for text, hosts, port in self.rules:
            if isinstance(hosts, Range):
                table = by_prefix.setdefault(hosts.prefix, {})
                table.setdefault(hosts.first >> 128 - hosts.prefix, {}).setdefault(port, text)
            else:
                for name in hosts:
                    self._names.setdefault(name, {}).setdefault(port, text)
        self.everything = self._names.pop(EVERYTHING, None)
        self._ranges = [(128 - prefix, by_prefix[prefix]) for prefix in sorted(by_prefix)[::-1]]
        # An IPv6 range such as ::/0 spans the mapped block, but does not mean IPv4.
        self._ipv4_ranges = [entry for entry in self._ranges if entry[0] <= 128 - IPV4_PREFIX]

    def for_name(self, name: str) -> list[Listing]:
        """The listings that cover a name, the most specific first."""
        found = []
        if names := self._names:
            start = 0
            while start >= 0:
                if listing := names.get(name[start:]):
                    found.append(listing)
                start = name.find(".", start + 1)
        if self.everything:
            found.append(self.everything)
        return found

    def for_address(self, address: Address) -> list[Listing]:
        """The listings that cover an address, the most specific first."""
        found = []
        if self._ranges:
            for shift, table in self._ipv4_ranges if address.is_ipv4 else self._ranges:
                if listing := table.get(address.value >> shift):
                    found.append(listing)
        if self.everything:
            found.append(self.everything)
        return found

    def match(self, destination: Destination) -> str | None:
        """The rule for a destination, where a rule with no port covers every port."""
        host, port, address = destination
        return pick(self.for_address(address) if address else self.for_name(host), port, True)


def pick(listings: list[Listing], port: int, portless_counts: bool) -> str | None:
    """The first rule that names this port or, if such rules count, names none."""
    for listing in listings:
        if port in listing:
            return listing[port]
        if portless_counts and None in listing:
            return listing[None]
    return None
