"""The command's credential. It exists only in this process, and has its client's rights."""

from gateway.accounts.directory import Directory
from gateway.accounts.roster import digest_of
from gateway.browser.gate import new_ticket
from gateway.core import Core
from policy import Destination
from policy.proxy import by_key


class Ticket:
    def __init__(self, core: Core, client: str | None) -> None:
        self._key, self.identity = new_ticket(), core.admissions.follow(client)
        directory = Directory()
        directory.replace({digest_of(self._key.encode()): self.identity})
        self.authenticate = by_key(directory.authenticate)

    def proxy_url(self, endpoint: Destination) -> str:
        return f"http://{self.identity.name}:{self._key}@{endpoint}"
