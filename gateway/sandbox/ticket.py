"""The command's credential. It exists only in this process, and has its client's rights."""

from gateway.accounts.directory import Directory
from gateway.accounts.roster import digest_of
from gateway.browser.gate import new_ticket
from gateway.core import Core
from gateway.errors import SettingsError
from policy import Destination
from policy.proxy import by_key


class Ticket:
    def __init__(self, core: Core, client: str | None) -> None:
        self._core, self._client, self._key = core, client, new_ticket()
        self._digest = digest_of(self._key.encode())
        self.identity = core.admissions.follow(client)
        self._directory = Directory()
        self._directory.replace({self._digest: self.identity})
        self.authenticate = by_key(self._directory.authenticate)

    def proxy_url(self, endpoint: Destination) -> str:
        return f"http://{self.identity.name}:{self._key}@{endpoint}"

    def follow_client(self) -> None:
        """Once the client has no key, the ticket is void for good and its connections end."""
        if self.identity.revoked:
            return
        try:
            self._check_stored_secret()
            self._directory.replace({self._digest: self._core.admissions.follow(self._client)})
        except SettingsError:
            self._directory.replace({})
        if not self.identity.valid:
            self._core.guard.review()

    def _check_stored_secret(self) -> None:
        client = self._core.settings.clients.get(self._client or "")
        if client and client.key.source == "secret":
            client.key.reveal("key", self._core.admissions.secrets)
