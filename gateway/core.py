"""The one module that wires the parts together from the settings."""

import asyncio
import contextlib
import ssl
import time
from collections.abc import AsyncIterator, Sequence

import structlog
from sqlalchemy.ext.asyncio import AsyncEngine

from gateway.accounts.directory import Directory
from gateway.accounts.keys import KeyStore, StoredKey
from gateway.accounts.roster import Roster, limits_of
from gateway.audit.trail import Trail
from gateway.errors import SettingsError
from gateway.pages.reader import Reader
from gateway.pages.renderer import Renderer
from gateway.pages.workers import Workers
from gateway.settings import Settings
from gateway.settings.model import NetworkSettings
from gateway.settings.policies import build_policies, own_listeners, upstream_url
from gateway.settings.values import control_endpoint
from gateway.store.database import open_database
from policy.net.client import GuardedClient
from policy.net.dialler import Dialler
from policy.net.dns import DnsResolver
from policy.net.guard import Guard
from policy.net.identity import Identity
from policy.net.own import OwnEndpoints
from policy.net.passage import Recorder
from policy.net.reactor import new_reactor
from policy.net.upstream import Upstream
from policy.proxy.server import connection_capacity

log = structlog.get_logger()


@contextlib.asynccontextmanager
async def open_guard(
    network: NetworkSettings, own: OwnEndpoints, recorder: Recorder
) -> AsyncIterator[Guard]:
    async with contextlib.AsyncExitStack() as stack:

        def resolver(*, search: bool) -> DnsResolver:
            made = DnsResolver(
                network.dns_servers, timeout_seconds=network.dns_timeout_seconds, search=search
            )
            stack.push_async_callback(made.close)
            return made

        reactor = stack.enter_context(contextlib.closing(new_reactor()))
        upstream = None
        if url := upstream_url(network):
            operators_resolver = resolver(search=True)
            upstream = Upstream(
                url,
                operators_resolver,
                own,
                resolves_names=network.upstream_resolves_names,
                bypass=network.upstream_bypass,
            )
            await own.protect(upstream.endpoint, operators_resolver)
        dialler = Dialler(reactor, upstream=upstream, ca_file=network.ca_file)
        try:
            if network.ca_file:
                _ = dialler.tls_context  # so that a bad file stops start-up
        except OSError as error:
            problem = (
                "it holds no PEM certificate" if isinstance(error, ssl.SSLError) else error.strerror
            )
            raise SettingsError(f"network.ca_file: {network.ca_file}: {problem}") from error
        yield Guard(resolver(search=False), dialler, recorder)


class Core:
    """Everything behind the listeners and the commands."""

    def __init__(
        self,
        settings: Settings,
        roster: Roster,
        own: OwnEndpoints,
        engine: AsyncEngine,
        trail: Trail,
        guard: Guard,
    ) -> None:
        self.settings, self.roster, self.own = settings, roster, own
        self.trail, self.guard = trail, guard
        self.recorder = trail.recorder
        self.keys, self.directory = KeyStore(engine), Directory()
        self.client, self.workers = GuardedClient(guard), Workers(settings.extract)
        self.renderer = Renderer(settings, guard, own, self.workers)
        self.reader = Reader(self.client, self.workers, self.renderer, settings.fetch)
        self._configured: dict[bytes, Identity] = {}
        self._key_revision: int | None = None
        self._changing = asyncio.Lock()
        self._adopt(settings)

    async def configure(self, settings: Settings, roster: Roster) -> None:
        """Take on new policies, clients and limits: all of them, or none if one is wrong."""
        async with self._changing:
            configured = roster.read_keys()
            revision = await self.keys.revision()
            stored = {
                bytes.fromhex(key.digest): roster.identity(key.grant)
                for key in await self.keys.active()
            }
            for name in sorted({each.name for each in stored.values()} & settings.clients.keys()):
                log.warning("a client in the settings also has a key in the database", client=name)
            self.roster, self._configured, self._key_revision = roster, configured, revision
            self._adopt(settings)
            self._admit(stored)

    async def refresh_keys(self) -> None:
        """Notice keys that were created, revoked or rotated by any process, or have expired."""
        if time.time() >= self.directory.next_expiry:
            self.guard.review()  # needs no database
        async with self._changing:
            revision = await self.keys.revision()
            if revision != self._key_revision or time.time() >= self.directory.next_expiry:
                self._admit(self._usable(await self.keys.active()))
                self._key_revision = revision

    async def protect_chrome(self) -> None:
        """Learn the addresses of a remote Chrome, so that no other name leads a client to it."""
        network, cdp_url = self.settings.network, self.settings.browser.cdp_url
        if cdp_url:
            resolver = DnsResolver(network.dns_servers, search=True)
            try:
                await self.own.protect(control_endpoint(cdp_url), resolver)
            finally:
                await resolver.close()

    def _usable(self, keys: Sequence[StoredKey]) -> dict[bytes, Identity]:
        usable = {}
        for key in keys:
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
            self.reader = Reader(self.client, self.workers, self.renderer, settings.fetch)
        self.settings = settings
        limits, capacity = limits_of(settings.limits), connection_capacity()
        self.guard.set_limits(
            limits._replace(max_connections=min(limits.max_connections, capacity))
        )
        self.guard.client_share = capacity - capacity // 10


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
async def open_core(settings: Settings) -> AsyncIterator[Core]:
    own = own_listeners(settings)
    roster = read_roster(settings, own)
    async with contextlib.AsyncExitStack() as stack:
        engine = await stack.enter_async_context(open_database(settings.server.data_dir))
        trail = stack.enter_context(contextlib.closing(Trail(settings, engine)))
        guard = await stack.enter_async_context(open_guard(settings.network, own, trail.recorder))
        core = Core(settings, roster, own, engine, trail, guard)
        stack.push_async_callback(core.workers.aclose)
        stack.push_async_callback(core.client.aclose)
        stack.push_async_callback(core.renderer.aclose)
        await core.protect_chrome()
        yield core
