"""What each address is. The table is our own, because libraries disagree on "global".

It follows the IANA IPv4 and IPv6 special-purpose registries and the clouds' metadata guides as
they stood on TABLE_DATE.
"""

from bisect import bisect_left, bisect_right
from enum import Enum

from policy.addresses import Address, Range

TABLE_DATE = "2027-01-02"


class Scope(Enum):
    PUBLIC = "public"
    PRIVATE = "private"
    PLACEHOLDER = "placeholder"
    LINK_LOCAL = "link_local"
    METADATA = "metadata"
    RESERVED = "reserved"


METADATA_NAMES = frozenset(
    {
        "api.metadata.cloud.ibm.com",
        "instance-data.ec2.internal",
        "metadata.goog",
        "metadata.google.internal",
        "metadata.tencentyun.com",
    }
)

# The narrowest range that holds an address decides.
_TABLE = {
    "0.0.0.0/0": Scope.PUBLIC,
    "0.0.0.0/8": Scope.RESERVED,  # RFC 791; Linux takes 0.0.0.0 for loopback
    "10.0.0.0/8": Scope.PRIVATE,  # RFC 1918
    "100.64.0.0/10": Scope.PRIVATE,  # RFC 6598; overlay VPNs live here
    "100.100.100.200": Scope.METADATA,  # Alibaba Cloud
    "127.0.0.0/8": Scope.PRIVATE,  # RFC 1122, loopback
    "168.63.129.16": Scope.METADATA,  # Azure
    "169.254.0.0/16": Scope.LINK_LOCAL,  # RFC 3927
    "169.254.169.254": Scope.METADATA,  # most clouds
    "172.16.0.0/12": Scope.PRIVATE,  # RFC 1918
    "192.0.0.0/24": Scope.RESERVED,  # RFC 6890; its anycast addresses reach the nearest router
    "192.0.0.192": Scope.METADATA,  # Oracle Cloud
    "192.0.2.0/24": Scope.RESERVED,  # RFC 5737, documentation
    "192.88.99.0/24": Scope.RESERVED,  # RFC 7526, former 6to4 relays
    "192.168.0.0/16": Scope.PRIVATE,  # RFC 1918
    "198.18.0.0/15": Scope.PLACEHOLDER,  # RFC 2544; some VPNs answer DNS from here
    "198.51.100.0/24": Scope.RESERVED,  # RFC 5737, documentation
    "203.0.113.0/24": Scope.RESERVED,  # RFC 5737, documentation
    "224.0.0.0/4": Scope.RESERVED,  # RFC 5771, multicast
    "240.0.0.0/4": Scope.RESERVED,  # RFC 1112, with broadcast
    "::/0": Scope.RESERVED,  # with multicast, and the compatible and translated forms of IPv4
    "::1": Scope.PRIVATE,  # RFC 4291, loopback
    "2000::/3": Scope.PUBLIC,  # RFC 4291, global unicast
    "2001::/23": Scope.RESERVED,  # RFC 2928, with Teredo, benchmarking and ORCHID
    "2001:db8::/32": Scope.RESERVED,  # RFC 3849, documentation
    "2002::/16": Scope.RESERVED,  # RFC 3056, 6to4
    "3fff::/20": Scope.RESERVED,  # RFC 9637, documentation
    "fc00::/7": Scope.PRIVATE,  # RFC 4193, unique-local
    "fd00:42::42": Scope.METADATA,  # Scaleway
    "fd00:c1::a9fe:a9fe": Scope.METADATA,  # Oracle Cloud
    "fd00:ec2::/32": Scope.METADATA,  # AWS
    "fd00:a9fe:a9fe::1": Scope.METADATA,  # Akamai
    "fd20:ce::254": Scope.METADATA,  # Google Cloud
    "fe80::/10": Scope.LINK_LOCAL,  # RFC 4291
}


def _flatten() -> tuple[list[int], list[Scope]]:
    """Turn the nested ranges into consecutive spans: where each starts, and its scope."""
    ranges = {Range.parse(text): scope for text, scope in _TABLE.items()}
    narrowest_first = sorted(ranges, key=lambda span: -span.prefix)
    edges = {edge for span in ranges for edge in (span.first, span.last + 1)}
    starts = sorted(edges - {1 << 128})
    return starts, [
        next(ranges[span] for span in narrowest_first if span.first <= start <= span.last)
        for start in starts
    ]


_STARTS, _SCOPES = _flatten()


def classify(address: Address) -> Scope:
    if not isinstance(address, Address):
        raise TypeError(f"classify takes an Address, not {type(address).__name__}")
    return _SCOPES[bisect_right(_STARTS, address.value) - 1]


def scopes_in(span: Range) -> set[Scope]:
    return set(_SCOPES[bisect_right(_STARTS, span.first) - 1 : bisect_left(_STARTS, span.last + 1)])
