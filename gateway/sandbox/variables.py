"""The variables that send a command's traffic to the proxy."""

from collections.abc import Iterator

from gateway.settings.model import PolicySettings
from gateway.settings.policies import listed_rules
from policy import Destination, Policy

_PROXY_NAMES = (
    "http_proxy",
    "https_proxy",
    "all_proxy",
    "npm_config_proxy",
    "npm_config_https_proxy",
)
_BYPASS_NAMES = ("no_proxy", "npm_config_noproxy")
_LOOPBACK_ADDRESSES = ("127.0.0.1", "[::1]")


def proxy_variables(url: str, policy: Policy, written: PolicySettings) -> dict[str, str]:
    """npm has names of its own, which outrank its settings files."""
    opened = set(_loopback_opened(policy, written))
    own = [host for host in ("localhost", *_LOOPBACK_ADDRESSES, "0.0.0.0") if host not in opened]  # noqa: S104
    values = dict.fromkeys(_PROXY_NAMES, url)
    values |= dict.fromkeys(_BYPASS_NAMES, ",".join(host.strip("[]") for host in own))
    return values | {name.upper(): values[name] for name in values} | {"NODE_USE_ENV_PROXY": "1"}


def _loopback_opened(policy: Policy, written: PolicySettings) -> Iterator[str]:
    """The spellings of loopback that the policy's rules use, and that so mean the host's."""
    rules = (
        *written.allow_private,
        *listed_rules(written.allow_private_files, "allow_private_files"),
    )
    usual_ports = (80,) if written.ports == "any" else written.ports
    for port in {*usual_ports, *(rule.port for rule in rules if rule.port)}:
        admitting_rules = set()
        for host in (*_LOOPBACK_ADDRESSES, "localhost"):
            decision = policy.decide(Destination.parse(host, port))
            if decision.passes and decision.rule not in admitting_rules:
                admitting_rules.add(decision.rule)
                yield host
