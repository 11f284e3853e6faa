"""The providers that one reading of the settings describes, their keys, and who fills each role."""

import functools
import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gateway.errors import SettingsError
from gateway.models.kinds import model_service
from gateway.models.service import ModelService, Ranker, Reranker, Writer
from gateway.providers.profile import Profile
from gateway.providers.service import Answerer, Extractor, Searcher, Service
from gateway.providers.services import SERVICES
from gateway.settings import Settings
from gateway.settings.services import ROLES, Role, RoleOverrides
from gateway.settings.values import Secret, StoredSecrets
from policy import Surroundings
from policy.net.identity import Identity

STORED, NATIVE = "stored", "native"

_BUILT_IN = {"search": STORED, "research": STORED, "contents": NATIVE, "answer": NATIVE}
_FITS: dict[Role, type[Service]] = {
    "search": Searcher,
    "research": Searcher,
    "contents": Extractor,
    "answer": Answerer,
}


class Key(NamedTuple):
    value: str | None
    org: str | None = None
    """Set when it is an organisation's own, whose use is not charged."""

    def __repr__(self) -> str:
        return f"Key(org={self.org!r})"


def choices_for(settings: Settings, role: Role) -> list[str]:
    """The providers that can fill the role, on or off, and then what is built in."""
    fit = (
        name
        for name, written in settings.providers.items()
        if issubclass(SERVICES.get(written.kind, Service), _FITS[role])
    )
    return [*fit, _BUILT_IN[role]]


def order_in(layer: RoleOverrides, role: Role) -> Sequence[str] | None:
    """Whoever is kept to certain search providers is kept to them for research too."""
    order: Sequence[str] | None = getattr(layer, role)
    return layer.search if order is None and role == "research" else order


class Catalog:
    def __init__(
        self, settings: Settings, surroundings: Surroundings, secrets: StoredSecrets
    ) -> None:
        """Raises `SettingsError`."""
        self._settings, self._secrets = settings, secrets
        self.profiles: dict[str, Profile] = {}
        self.lacking_keys: dict[str, str] = {}
        """What to do, for each profile that needs a key of the operator's and has none."""
        self._keys: dict[str, Key] = {}
        self._order = functools.cache(self._find_order)
        for name, written in settings.providers.items():
            if name in (STORED, NATIVE):
                raise SettingsError(f"providers.{name}: that name is built in; choose another")
            if written.enabled:
                service = (
                    SERVICES[written.kind](written)
                    if written.kind in SERVICES
                    else model_service(written, settings.server.data_dir / "models")
                )
                self._add(Profile(name, service, surroundings))
        for setting, role, order in self._orders():
            self._check_order(setting, role, order)
        self._check_models()

    def order(self, role: Role, identity: Identity | None = None) -> Sequence[str]:
        """A client's own list, else its organisation's, else the general one."""
        return self._order(role, *((identity.name, identity.org) if identity else ("", "")))

    def _find_order(self, role: Role, client: str, org: str) -> Sequence[str]:
        roles = self._settings.roles
        for layer in filter(None, (roles.clients.get(client), roles.orgs.get(org), roles)):
            if (order := order_in(layer, role)) is not None:
                return tuple(dict.fromkeys(order))
        return ()

    def key(self, name: str, org: str | None = None) -> Key | None:
        """None if the profile needs one and has none."""
        if org and (own := self._secrets.get((org, name))):
            return Key(own, org)
        return self._keys.get(name)

    def check_forwarders(self) -> None:
        """Raises `SettingsError` if one has no key: the gateway does not start like that."""
        for name, problem in self.lacking_keys.items():
            if self._settings.providers[name].forward:
                raise SettingsError(problem)

    def _add(self, profile: Profile) -> None:
        name = profile.name
        self.profiles[name] = profile
        try:
            key = self._keys[name] = Key(self._operators_key(profile))
        except SettingsError as error:
            self.lacking_keys[name] = str(error)
            key = Key("")
        profile.check(keyed=key.value is not None)

    def _operators_key(self, profile: Profile) -> str | None:
        written, service = profile.settings, profile.service
        setting = f"providers.{profile.name}.key"
        if written.key:
            return written.key.reveal_key(setting, self._secrets)
        if not service.needs_key:
            return None
        # A key that was meant for the service itself must not go to some other endpoint.
        variable = None if written.endpoint else service.key_variable
        if variable and os.environ.get(variable, "").strip():
            return Secret("env", variable).reveal_key(setting, self._secrets)
        raise SettingsError(
            f"{setting}: it is not set" + (f", and nor is {variable}" if variable else "")
        )

    def _orders(self) -> Iterator[tuple[str, Role, Sequence[str]]]:
        roles = self._settings.roles
        layers: dict[str, RoleOverrides] = {
            "roles": roles,
            **{f"roles.orgs.{name}": layer for name, layer in roles.orgs.items()},
            **{f"roles.clients.{name}": layer for name, layer in roles.clients.items()},
        }
        for section, layer in layers.items():
            yield from ((f"{section}.{role}", role, getattr(layer, role) or ()) for role in ROLES)

    def _check_order(self, setting: str, role: Role, order: Sequence[str]) -> None:
        *fit, built_in = choices_for(self._settings, role)
        for name in order:
            if name not in (built_in, *fit):
                known = name in (*self._settings.providers, STORED, NATIVE)
                problem = (
                    f"{name} cannot fill this role" if known else f"there is no [providers.{name}]"
                )
                choices = ", ".join((built_in, *fit))
                raise SettingsError(f"{setting}: {problem} (the choices are: {choices})")
            if name in fit and self._settings.providers[name].forward and len({*order}) > 1:
                raise SettingsError(f"{setting}: {name} forwards requests, so it must stand alone")

    def _check_models(self) -> None:
        llm, embeddings = self._settings.llm, self._settings.embeddings
        uses: list[tuple[str, str | None, str | None, type[ModelService]]] = [
            ("llm.model", llm.provider, llm.model, Writer),
            ("embeddings.model", embeddings.provider, embeddings.model, Ranker),
            ("embeddings.rerank_model", embeddings.provider, embeddings.rerank_model, Reranker),
        ]
        for setting, name, model, ability in uses:
            if name and name not in self._settings.providers:
                section = setting.partition(".")[0]
                raise SettingsError(f"{section}.provider: there is no [providers.{name}]")
            if name and model and (profile := self.profiles.get(name)):
                if not isinstance(profile.service, ability):
                    raise SettingsError(f"{setting}: {name} has no models of this sort")
                profile.service.check_model(model)
