"""Facts about the network around the gateway that bear on every policy."""

from collections.abc import Callable, Iterable
from functools import lru_cache

from policy.addresses import Address, Range
from policy.ranges import Scope, classify

WELL_KNOWN_NAT64 = Range.parse("64:ff9b::/96")
_NAT64_LENGTHS = (32, 40, 48, 56, 64, 96)


def parse_nat64_prefix(text: str) -> Range:
    prefix = Range.parse(text)
    if prefix.prefix not in _NAT64_LENGTHS or Address.from_value(prefix.first).is_ipv4:
        raise ValueError("a NAT64 prefix is an IPv6 range of length 32, 40, 48, 56, 64 or 96")
    return prefix


class Surroundings:
    def __init__(
        self,
        *,
        nat64_prefixes: Iterable[str] = (),
        placeholder_dns: bool = False,
        is_own: Callable[[str | Address, int], bool] = lambda host, port: False,
    ) -> None:
        self._nat64_prefixes = (WELL_KNOWN_NAT64, *map(parse_nat64_prefix, nat64_prefixes))
        self.placeholder_dns = placeholder_dns
        self.is_own = is_own
        self.scope = lru_cache(maxsize=4096, typed=True)(self._scope)

    def _scope(self, address: Address) -> tuple[Scope, Address]:
        """An address's scope, and where its packets end up. NAT64 may wrap only public ones."""
        scope = classify(address)
        carried = self.unwrap(address)
        if carried is address or scope in (Scope.METADATA, Scope.LINK_LOCAL):
            return scope, address
        scope = classify(carried)
        return Scope.RESERVED if scope in (Scope.PRIVATE, Scope.PLACEHOLDER) else scope, carried

    def unwrap(self, address: Address) -> Address:
        """The IPv4 address that a NAT64 gateway would dial for this one, or else the same one."""
        if address.is_ipv4:
            return address
        for span in self._nat64_prefixes:
            if span.covers(address):
                # RFC 6052 section 2.2: it follows the prefix, and skips the ninth byte.
                packed, start = address.value.to_bytes(16), span.prefix // 8
                carried = packed[12:] if start == 12 else (packed[:8] + packed[9:])[start:][:4]
                return Address.from_ipv4_bits(int.from_bytes(carried))
        return address
