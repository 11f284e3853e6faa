"""The one module that wires the parts together from the settings."""

import asyncio
import contextlib
import socket
import time
from collections.abc import AsyncIterator, Sequence

import structlog

from gateway.accounts.directory import Directory
from gateway.accounts.keys import KeyStore, StoredKey
from gateway.accounts.roster import Roster, limits_of
from gateway.accounts.till import Till
from gateway.accounts.wallets import Wallets
from gateway.audit.trail import Trail
from gateway.cache.pages import PageCache
from gateway.errors import SettingsError
from gateway.network import Network, open_network
from gateway.pages.fetcher import Fetcher
from gateway.pages.reader import Reader
from gateway.pages.renderer import Renderer
from gateway.pages.turns import Turns
from gateway.pages.workers import Workers
from gateway.settings import Settings
from gateway.settings.database import database_endpoints
from gateway.settings.policies import build_policies, own_listeners
from gateway.settings.values import control_endpoint
from gateway.store.database import Database, DatabaseError, open_database
from policy.net.client import GuardedClient
from policy.net.identity import Identity
from policy.net.own import OwnEndpoints
from policy.proxy.server import connection_capacity

log = structlog.get_logger()


_POLL_PATIENCE_SECONDS = 5


class Core:
    """Everything behind the listeners and the commands."""

    def __init__(
        self,
        settings: Settings,
        roster: Roster,
        database: Database,
        trail: Trail,
        network: Network,
        chrome_listener: socket.socket | None,
    ) -> None:
        self.settings, self.roster, self.trail, self._network = settings, roster, trail, network
        self.guard, self.own, self.recorder = network.guard, network.own, trail.recorder
        self.database = database
        self.keys, self.directory = KeyStore(database), Directory()
        self.till = Till(Wallets(database), settings.billing)
        self.cache = PageCache(database, settings.cache)
        self.client, self.workers = GuardedClient(self.guard), Workers(settings.extract)
        self.renderer = Renderer(settings, self.guard, self.own, self.workers, chrome_listener)
        self.reader = self._new_reader(settings)
        self._configured: dict[bytes, Identity] = {}
        self._stored: Sequence[StoredKey] = ()
        self._key_revision: int | None = None
        self._changing = asyncio.Lock()
        self._adopt(settings)

    async def configure(self, settings: Settings, roster: Roster) -> None:
        """Take on new policies, clients and limits: all of them, or none if one is wrong."""
        async with self._changing:
            configured = roster.read_keys()
            try:
                await self._read_keys()
            except DatabaseError:
                if self._key_revision is None:  # after the start, the known keys will do
                    raise
            stored = {
                bytes.fromhex(key.digest): roster.identity(key.grant)
                for key in self._stored
                if key.status == "active"
            }
            for name in sorted({each.name for each in stored.values()} & settings.clients.keys()):
                log.warning("a client in the settings also has a key in the database", client=name)
            self.roster, self._configured = roster, configured
            self._adopt(settings)
            self._admit(stored)

    async def refresh_keys(self) -> None:
        """Notice keys that were created, revoked or rotated by any process."""
        async with self._changing:
            known = self._key_revision
            await self._read_keys()
            if self._key_revision != known:
                self._admit(self._usable())

    def expire_keys(self) -> None:
        if time.time() >= self.directory.next_expiry:
            self._admit(self._usable())

    async def protect_own_services(self) -> None:
        """Learn their addresses, so that no other name leads a client to one."""
        cdp_url = self.settings.browser.cdp_url
        chrome = [control_endpoint(cdp_url)] if cdp_url else []
        for endpoint in (*chrome, *database_endpoints(self.settings.server)):
            await self.own.protect(endpoint, self._network.operators_resolver)

    async def _read_keys(self) -> None:
        try:
            async with asyncio.timeout(_POLL_PATIENCE_SECONDS):
                if (revision := await self.keys.revision()) != self._key_revision:
                    self._stored, self._key_revision = await self.keys.active(), revision
        except TimeoutError:
            raise DatabaseError("the database did not answer in time") from None

    def _usable(self) -> dict[bytes, Identity]:
        usable = {}
        for key in (key for key in self._stored if key.status == "active"):
            try:
                usable[bytes.fromhex(key.digest)] = self.roster.identity(key.grant)
            except SettingsError as error:
                log.warning("a key cannot be used until a reload", problem=str(error))
        return usable

    def _admit(self, stored: dict[bytes, Identity]) -> None:
        self.directory.replace(self._configured | stored)
        self.guard.review()
        self.client.drain()

    def _adopt(self, settings: Settings) -> None:
        if settings.fetch != self.settings.fetch:
            self.reader = self._new_reader(settings)
        self.settings = settings
        self.cache.configure(settings.cache)
        self.till.configure(settings.billing)
        limits, capacity = limits_of(settings.limits), connection_capacity()
        self.guard.set_limits(
            limits._replace(max_connections=min(limits.max_connections, capacity))
        )
        self.guard.client_share = capacity - capacity // 10

    def _new_reader(self, settings: Settings) -> Reader:
        fetcher = Fetcher(self.client, self.workers, self.renderer, settings.fetch)
        return Reader(self.guard, self.cache, fetcher, self.workers, Turns(settings.fetch))


def read_roster(settings: Settings, own: OwnEndpoints) -> Roster:
    policies = build_policies(settings, own)
    for name, policy in policies.items():
        for rule in policy.idle_rules():
            setting = f"policies.{name}.allow_private"
            log.warning(
                "a rule covers no private address, so it opens nothing", setting=setting, rule=rule
            )
    return Roster(settings, policies)


@contextlib.asynccontextmanager
async def open_core(
    settings: Settings, chrome_listener: socket.socket | None = None
) -> AsyncIterator[Core]:
    own = own_listeners(settings)
    roster = read_roster(settings, own)
    async with contextlib.AsyncExitStack() as stack:
        database = await stack.enter_async_context(open_database(settings.server))
        trail = await stack.enter_async_context(contextlib.aclosing(Trail(settings, database)))
        network = await stack.enter_async_context(
            open_network(settings.network, own, trail.recorder)
        )
        core = Core(settings, roster, database, trail, network, chrome_listener)
        for part in (core.till, core.cache, core.workers, core.client, core.renderer):
            stack.push_async_callback(part.aclose)
        await core.protect_own_services()
        yield core
