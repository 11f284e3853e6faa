"""A named profile: an adapter, its settings, and the grant of its origin."""

from gateway.errors import SettingsError
from gateway.providers.service import Service
from gateway.settings.services import ROLES
from policy import Surroundings, Url
from policy.grant import EndpointGrant, OnwardGrant, Reach

_WRITING_SECONDS = 600
_PRIVATE_PAGES = "a private page goes to a public model only with llm.send_private_pages = true"


class Profile:
    def __init__(self, name: str, service: Service, surroundings: Surroundings) -> None:
        self.name, self.service, self.settings = name, service, service.settings
        self._surroundings = surroundings
        self._grants: dict[tuple[str, bool, bool], EndpointGrant] = {}

    def grant(self, role: str, *, keyed: bool, private: bool = False) -> EndpointGrant:
        """`keyed` if a key is sent, and `private` if text from a private address is."""
        if (role, keyed, private) not in self._grants:
            url = Url.parse(self.service.base_url(role))
            reach: Reach = "private" if private else "anywhere"
            remedy = _PRIVATE_PAGES
            if url.scheme == "http" and not self.settings.allow_cleartext:
                reach = "loopback" if keyed else "private"
                remedy = f"use https, or set providers.{self.name}.allow_cleartext = true"
            self._grants[role, keyed, private] = EndpointGrant(
                f"provider:{self.name}",
                url.destination,
                reach=reach,
                remedy=remedy,
                surroundings=self._surroundings,
            )
        return self._grants[role, keyed, private]

    def timeout_seconds(self, role: str) -> float:
        """Unless the profile says, a call that has a model write gets longer than a search."""
        writes = role in ("answer", "model") or self.settings.forward
        chosen = "timeout_seconds" in self.settings.model_fields_set
        return _WRITING_SECONDS if writes and not chosen else self.settings.timeout_seconds

    def onward_grant(self, url: Url) -> OnwardGrant:
        """For a download that the endpoint has redirected to another origin."""
        https = url.scheme == "https"
        return OnwardGrant(f"provider:{self.name}", https=https, surroundings=self._surroundings)

    def check(self, *, keyed: bool) -> None:
        """Refuse at start-up what is already known to be out of reach."""
        for role in ROLES:
            decision = self.grant(role, keyed=keyed).check(self.service.base_url(role))
            if not decision.passes:
                remedy = f"; {decision.remedy}" if decision.remedy else ""
                raise SettingsError(
                    f"providers.{self.name}.endpoint: {decision.reason.sentence}{remedy}"
                )
