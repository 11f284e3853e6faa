"""From the settings to the engine's policies."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from gateway.errors import SettingsError
from gateway.settings.model import NetworkSettings, PolicySettings, Settings
from gateway.settings.values import Secret, control_endpoint, read_text
from policy import Decision, InvalidRule, Policy, Rule, Surroundings, Url, parse_rule_list
from policy.net.notation import parse_upstream_url
from policy.net.own import OwnEndpoints


def own_listeners(settings: Settings) -> OwnEndpoints:
    own = OwnEndpoints()
    own.add(settings.server.proxy.endpoint)
    own.add(settings.server.admin.endpoint)
    own.add(settings.browser.proxy_listen.endpoint)
    if settings.browser.cdp_url:
        own.add(control_endpoint(settings.browser.cdp_url))
    return own


def upstream_url(network: NetworkSettings) -> Url | None:
    setting, value = "network.upstream_proxy", network.upstream_proxy
    if not value:
        return None
    try:
        return parse_upstream_url(value.reveal(setting) if isinstance(value, Secret) else value)
    except ValueError as error:
        raise SettingsError(f"{setting}: {error}") from None


def surroundings_of(settings: Settings, own: OwnEndpoints) -> Surroundings:
    return Surroundings(
        nat64_prefixes=settings.network.nat64_prefixes,
        placeholder_dns=settings.network.placeholder_dns,
        is_own=own.includes,
    )


def build_policies(settings: Settings, own: OwnEndpoints) -> dict[str, Policy]:
    surroundings = surroundings_of(settings, own)
    return {name: _build(name, each, surroundings) for name, each in settings.policies.items()}


class _PolicyWithDenyFiles(Policy):
    """The engine has one deny list, but a refusal must send the operator to where its rule is."""

    in_settings: frozenset[str]

    def _denied_by(self, rule: str) -> Decision:
        decision = super()._denied_by(rule)
        if rule in self.in_settings:
            return decision
        setting = f"policies.{self.name}.deny_files"
        return decision._replace(setting=setting, remedy=f"remove the matching rule from {setting}")


def _build(name: str, written: PolicySettings, surroundings: Surroundings) -> Policy:
    section = f"policies.{name}"
    try:
        policy = _PolicyWithDenyFiles(
            name,
            allow=[*written.allow, *listed_rules(written.allow_files, f"{section}.allow_files")],
            deny=[*written.deny, *listed_rules(written.deny_files, f"{section}.deny_files")],
            allow_private=[
                *written.allow_private,
                *listed_rules(written.allow_private_files, f"{section}.allow_private_files"),
            ],
            allow_private_networks=written.allow_private_networks,
            ports=written.ports,
            mode=written.mode,
            non_tls=written.non_tls,
            surroundings=surroundings,
        )
    except InvalidRule as error:
        raise SettingsError(f"{section}.{error}") from None
    policy.in_settings = frozenset(rule.text for rule in written.deny)
    return policy


def listed_rules(paths: Iterable[Path], setting: str) -> Iterator[Rule]:
    for path in paths:
        try:
            yield from parse_rule_list(read_text(path, setting))
        except InvalidRule as error:
            raise SettingsError(f"{setting}: {path}, {error}") from None
