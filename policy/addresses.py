"""Addresses and ranges as numbers in one 128-bit space, with IPv4 at its mapped position.

An IPv4-mapped IPv6 address therefore is its IPv4 address, and nothing downstream can differ.
"""

from functools import lru_cache
from typing import NamedTuple

import netaddr

IPV4_PREFIX = 96
_MAPPED = 0xFFFF << 32


class Address(NamedTuple):
    text: str
    value: int

    @staticmethod
    @lru_cache(maxsize=4096)
    def parse(text: str) -> Address:
        """Read plain dotted-decimal or IPv6 text. URL spellings belong to `Destination`."""
        try:
            parsed = netaddr.IPAddress(text, 6 if ":" in text else 4)
        except netaddr.AddrFormatError as error:
            raise ValueError(f"{text!a} is not an IP address") from error
        if parsed.version == 4:
            return Address(text, _MAPPED | int(parsed))
        return Address.from_value(int(parsed))

    @staticmethod
    def from_value(value: int) -> Address:
        if value >> 32 == 0xFFFF:
            return Address(str(netaddr.IPAddress(value ^ _MAPPED, 4)), value)
        return Address(str(netaddr.IPAddress(value, 6)), value)

    @staticmethod
    def from_ipv4_bits(bits: int) -> Address:
        return Address.from_value(_MAPPED | bits)

    @property
    def is_ipv4(self) -> bool:
        return self.value >> 32 == 0xFFFF

    def __str__(self) -> str:
        return self.text


class Range(NamedTuple):
    first: int
    prefix: int

    @staticmethod
    def parse(text: str) -> Range:
        """Read `ADDRESS/LENGTH`, or one address."""
        start, slash, length = text.partition("/")
        address = Address.parse(start)
        if not slash:
            return Range(address.value, 128)
        bits = 128 if ":" in start else 32
        if not (length.isascii() and length.isdigit() and len(length) < 4 and int(length) <= bits):
            raise ValueError(f"the length after / must be from 0 to {bits}")
        spare = bits - int(length)
        parsed = Range(address.value >> spare << spare, 128 - spare)
        if parsed.first != address.value:
            raise ValueError(f'the range does not start at {start}: write "{parsed}"')
        return parsed

    @property
    def last(self) -> int:
        return self.first | ((1 << 128 - self.prefix) - 1)

    def covers(self, address: Address) -> bool:
        return (address.value ^ self.first) >> 128 - self.prefix == 0

    def __str__(self) -> str:
        start = Address.from_value(self.first)
        return f"{start}/{self.prefix - IPV4_PREFIX if start.is_ipv4 else self.prefix}"
