"""The one module that wires the parts together from the settings."""

import asyncio
import contextlib
import socket
from collections.abc import AsyncIterator

import structlog

from gateway.accounts.admissions import Admissions
from gateway.accounts.keys import KeyStore
from gateway.accounts.roster import Roster, limits_of
from gateway.accounts.till import Till
from gateway.accounts.vault import Vault
from gateway.accounts.wallets import Wallets
from gateway.audit.trail import Trail
from gateway.cache.pages import PageCache
from gateway.counts import Counts
from gateway.network import Network, open_network
from gateway.pages.fairness import FairSlots
from gateway.pages.fetcher import Fetcher
from gateway.pages.reader import Reader
from gateway.pages.renderer import Renderer
from gateway.pages.turns import Turns
from gateway.pages.workers import Workers
from gateway.search.catalog import Catalog
from gateway.search.health import Health
from gateway.search.inquiry import Desk
from gateway.settings import Settings
from gateway.settings.database import database_endpoints
from gateway.settings.policies import build_policies, own_listeners, surroundings_of
from gateway.settings.values import control_endpoint
from gateway.store.database import Database, DatabaseError, open_database
from gateway.stored.index import StoredIndex
from policy.net.client import GuardedClient
from policy.net.own import OwnEndpoints
from policy.proxy.descriptors import connection_capacity

log = structlog.get_logger()


class Core:
    """Everything behind the listeners and the commands. `open_core` makes one."""

    desk: Desk

    def __init__(
        self,
        settings: Settings,
        roster: Roster,
        database: Database,
        trail: Trail,
        network: Network,
        chrome_listener: socket.socket | None,
    ) -> None:
        self.settings, self.database, self.trail, self._network = settings, database, trail, network
        self.guard, self.own, self.recorder = network.guard, network.own, trail.recorder
        self.keys, self.vault = KeyStore(database), Vault(database, settings)
        self.admissions = Admissions(self.keys, self.vault, roster, self._review)
        self.directory = self.admissions.directory
        self.till = Till(Wallets(database), settings.billing)
        self.counts, self.surroundings = Counts(), surroundings_of(settings, self.own)
        self.cache, self.health = PageCache(database, settings.cache), Health(database, self.counts)
        self.client, self.workers = GuardedClient(self.guard), Workers(settings.extract)
        self.renderer = Renderer(
            settings,
            self.guard,
            self.own,
            network.operators_resolver,
            self.workers,
            chrome_listener,
        )
        self.reader = self._new_reader(settings)
        self._changing = asyncio.Lock()

    @property
    def roster(self) -> Roster:
        return self.admissions.roster

    async def start(self) -> None:
        await self.protect_own_services()
        await self.admissions.load()
        self._adopt(self.settings, self._new_catalog(self.settings))

    async def configure(self, settings: Settings, roster: Roster) -> None:
        """Take on new policies, clients and providers: all of them, or none if one is wrong."""
        with contextlib.suppress(DatabaseError):  # the known keys will do
            await self.refresh_keys()
        catalog = self._new_catalog(settings)
        self.admissions.adopt(roster)
        self._adopt(settings, catalog)

    async def refresh_keys(self) -> None:
        """Notice the keys and secrets that any process has changed."""
        async with self._changing:
            known = self.admissions.secrets
            if not await self.admissions.load():
                return
            self.admissions.renew()
            if self.admissions.secrets != known:
                self._adopt(self.settings, self._new_catalog(self.settings, starting=False))

    async def protect_own_services(self) -> None:
        """Learn their addresses, so that no other name leads a client to one."""
        cdp_url = self.settings.browser.cdp_url
        chrome = [control_endpoint(cdp_url)] if cdp_url else []
        for endpoint in (*chrome, *database_endpoints(self.settings.server)):
            await self.own.protect(endpoint, self._network.operators_resolver)

    def _review(self) -> None:
        self.guard.review()
        self.client.drain()

    def _adopt(self, settings: Settings, catalog: Catalog) -> None:
        if settings.fetch != self.settings.fetch:
            self.reader = self._new_reader(settings)
        self.settings = settings
        self.cache.configure(settings.cache)
        self.till.configure(settings.billing)
        self.health.end_rests()
        self.desk = Desk(
            settings,
            catalog,
            self.health,
            self.guard,
            self.client,
            self.reader,
            StoredIndex(self.database),
            self.till,
            FairSlots(settings.llm.concurrency),
        )
        limits, capacity = limits_of(settings.limits), connection_capacity()
        self.guard.set_limits(
            limits._replace(max_connections=min(limits.max_connections, capacity))
        )
        self.guard.client_share = capacity - capacity // 10

    def _new_catalog(self, settings: Settings, *, starting: bool = True) -> Catalog:
        catalog = Catalog(settings, self.surroundings, self.admissions.secrets)
        if starting:
            catalog.check_forwarders()
        for problem in catalog.lacking_keys.values():
            log.warning("a provider needs a key", problem=problem)
        return catalog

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
        for part in (core.till, core.health, core.cache, core.workers, core.client, core.renderer):
            stack.push_async_callback(part.aclose)
        await core.start()
        yield core
