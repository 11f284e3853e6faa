"""Every stable reason code, with the sentence that explains it to a client."""

from enum import StrEnum
from typing import Self


class Reason(StrEnum):
    sentence: str

    def __new__(cls, code: str, sentence: str = "") -> Self:
        member = str.__new__(cls, code)
        member._value_ = code
        member.sentence = sentence
        return member

    ALLOWED = "allowed", "the policy allows it"

    # The policy.
    INVALID_URL = "invalid_url", "it is not a valid destination"
    UNSUPPORTED_SCHEME = "unsupported_scheme", "only http and https URLs can be reached"
    METADATA = "metadata", "cloud metadata services are never reachable"
    LINK_LOCAL = "link_local", "link-local addresses are never reachable"
    RESERVED_ADDRESS = "reserved_address", "its address is reserved and not on the public internet"
    OWN_ENDPOINT = "own_endpoint", "the gateway's own services are never reachable through it"
    DENY_RULE = "deny_rule", "a deny rule matches it"
    HOST_NOT_ALLOWED = "host_not_allowed", "the host is not on the allow list"
    PORT_NOT_ALLOWED = "port_not_allowed", "the port is not allowed for this host"
    PRIVATE_ADDRESS = "private_address", "it is on a private network"
    TOO_FAR = "too_far", "what would be sent may not travel as far as its address"
    TLS_REQUIRED = "tls_required", "the tunnel did not start with a valid TLS ClientHello"
    NAME_MISMATCH = "name_mismatch", "the traffic in the tunnel does not name the tunnel's host"

    # The client.
    BAD_REQUEST = "bad_request", "the request is not valid HTTP"
    HEAD_TOO_LARGE = "head_too_large", "the request line and headers exceed 64 KiB"
    REQUEST_TIMEOUT = "request_timeout", "the request did not arrive in time"
    NO_CREDENTIALS = "no_credentials", "no key was sent"
    BAD_CREDENTIALS = "bad_credentials", "the name or key is wrong, expired or revoked"
    MISSING_SCOPE = "missing_scope", "this key lacks the scope for it"
    REVOKED = "revoked", "the key has expired or was revoked"

    # Limits.
    TOO_MANY_CONNECTIONS = "too_many_connections", "too many connections are open; close some"
    RATE_LIMITED = "rate_limited", "requests are arriving too fast; slow down"
    BYTE_QUOTA = "byte_quota", "today's allowance of bytes is spent"
    AUDIT_QUOTA = "audit_quota", "today's share of the audit journal is spent"
    AUDIT_UNAVAILABLE = "audit_unavailable", "the audit journal cannot be written"

    # The far side.
    DNS_FAILURE = "dns_failure", "the name could not be resolved"
    CONNECT_FAILED = "connect_failed", "the connection failed"
    UPSTREAM_PROXY = "upstream_proxy", "the upstream proxy did not open a tunnel"
    TLS_FAILURE = "tls_failure", "the TLS handshake failed"
    BAD_RESPONSE = "bad_response", "the reply was cut short or is not valid HTTP"
    TIMEOUT = "timeout", "it did not answer in time"
    TOO_LARGE = "too_large", "the reply is too large"
    TOO_MANY_REDIRECTS = "too_many_redirects", "it redirects too many times"


LIMITS = frozenset(
    {Reason.TOO_MANY_CONNECTIONS, Reason.RATE_LIMITED, Reason.BYTE_QUOTA, Reason.AUDIT_QUOTA}
)
