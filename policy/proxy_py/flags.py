"""The plugin's flags, which importing this adds to proxy.py's, and the policy that they spell."""

from argparse import ArgumentTypeError, Namespace
from pathlib import Path

from proxy.common.flag import flags as known_flags

from policy import (
    Destination,
    InvalidRule,
    Policy,
    Rule,
    Surroundings,
    parse_rule_list,
)
from policy.net.notation import parse_dns_server
from policy.net.own import OwnEndpoints

_LISTS = {
    "allow": "Public destinations that may be reached",
    "deny": "Destinations that are always refused",
    "allow_private": "Private destinations that may be reached",
    "non_tls": "Tunnels to port 443 that need not start with TLS",
}


def policy_from(flags: Namespace) -> Policy:
    """Raises `InvalidRule`. As in the gateway, no rules at all mean anything public."""
    lists = {name: getattr(flags, f"policy_{name}") for name in _LISTS}
    unwritten = all(rules is None for rules in lists.values())
    return Policy(
        allow=["*"] if unwritten else lists["allow"] or (),
        deny=lists["deny"] or (),
        allow_private=lists["allow_private"] or (),
        non_tls=lists["non_tls"] or (),
        surroundings=Surroundings(
            nat64_prefixes=flags.policy_nat64_prefix, is_own=_listeners(flags).includes
        ),
    )


def remember_ports(flags: Namespace) -> None:
    """Given `--ports`, proxy.py overwrites `flags.port` with one of them once it listens."""
    flags.policy_own_ports = [flags.port, *flags.ports]


def _listeners(flags: Namespace) -> OwnEndpoints:
    own = OwnEndpoints()
    for address in (flags.hostname, *flags.hostnames):
        host = f"[{address}]" if ":" in str(address) else str(address)
        for port in (flags.port, *flags.ports, *flags.policy_own_ports):
            own.add(Destination.parse(host, port))
    return own


def _rules(text: str) -> list[Rule]:
    try:
        return [Rule.parse(each) for each in text.split(",")]
    except InvalidRule as error:
        raise ArgumentTypeError(error) from None


def _rules_in_file(path: str) -> list[Rule]:
    try:
        return list(parse_rule_list(Path(path).read_text(encoding="utf-8-sig")))
    except OSError as error:
        raise ArgumentTypeError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ArgumentTypeError(f"{path} is not UTF-8; save it as UTF-8") from None
    except ValueError as error:
        raise ArgumentTypeError(f"{path}, {error}") from None


def _dns_server(text: str) -> str:
    try:
        return parse_dns_server(text)
    except ValueError as error:
        raise ArgumentTypeError(error) from None


def _add_flags() -> None:
    for name, meaning in _LISTS.items():
        flag = f"--policy-{name.replace('_', '-')}"
        shared = {"action": "extend", "dest": f"policy_{name}"}
        known_flags.add_argument(
            flag, type=_rules, metavar="RULES", help=f"{meaning}, with commas between.", **shared
        )
        known_flags.add_argument(
            f"{flag}-file",
            type=_rules_in_file,
            metavar="FILE",
            help="The same, from a file with one rule a line.",
            **shared,
        )
    known_flags.add_argument(
        "--policy-dns-server",
        action="append",
        default=[],
        type=_dns_server,
        metavar="ADDRESS",
        help="Default: the system's. A DNS server to ask.",
    )
    known_flags.add_argument(
        "--policy-nat64-prefix",
        action="append",
        default=[],
        metavar="RANGE",
        help="This network's own NAT64 prefix, so that the address inside is judged too.",
    )


_add_flags()
