"""One serving process: runs the listeners until told to stop."""

import asyncio
import contextlib
import socket
import ssl
from collections.abc import Awaitable, Callable
from typing import NamedTuple

import structlog

from gateway import __version__
from gateway.api.app import admin_app, api_app
from gateway.api.board import Board
from gateway.api.listener import Listener
from gateway.api.metrics import counts_of
from gateway.chores import Schedule, keeping_house, upkeep
from gateway.console.app import add_console
from gateway.console.editor import Editor
from gateway.core import Core, open_core, read_roster
from gateway.errors import SettingsError
from gateway.listening import bound_endpoint, load_certificate, new_tls_context
from gateway.server.first_keys import make_first_keys
from gateway.server.sockets import Sockets
from gateway.settings import Settings
from gateway.settings.load import SettingsSource
from gateway.settings.model import FIXED_AT_START
from policy.net.own import OwnApi
from policy.proxy import Proxy, Timeouts, by_key

log = structlog.get_logger()


class Orders:
    def __init__(self) -> None:
        self.reload, self.stop = asyncio.Event(), asyncio.Event()
        self.reloads_ordered = self.reloads_begun = 0


class Post(NamedTuple):
    """What a process is given by whoever started it."""

    sockets: Sockets
    orders: Orders
    on_serving: Callable[[Settings], None]
    """Called once it serves, and again after each reload."""
    on_reload_tried: Callable[[str | None], None]
    """Called with what went wrong, if anything."""
    reload_all: Callable[[], Awaitable[str | None]]
    """Has every process reload, and gives what went wrong in any."""
    board: Board | None = None
    chrome_listener: socket.socket | None = None


async def run_process(source: SettingsSource, settings: Settings, post: Post) -> None:
    tls, stop = new_tls_context(settings.server), post.orders.stop
    async with open_core(settings, post.chrome_listener) as core:
        core.admissions.adopt(core.roster)
        core.trail.ship_if_asked()
        server = Server(core, tls, post)
        async with keeping_house(core, _chores(core, post.board)):
            reloading = asyncio.create_task(server.reload_when_told(source))
            try:
                await server.start(source)
                await stop.wait()
                log.info("stopping", open_connections=core.guard.overall.open)
                stop.clear()
            finally:
                await server.drain(until=stop)
                reloading.cancel()


class Server:
    def __init__(self, core: Core, tls: ssl.SSLContext | None, post: Post) -> None:
        self._core, self._tls, self._post = core, tls, post
        self._proxy = Proxy(
            core.guard, by_key(core.directory.authenticate), _timeouts(core.settings)
        )
        self._listeners: list[Listener] = []
        self._started = asyncio.Event()

    async def start(self, source: SettingsSource) -> None:
        core, sockets = self._core, self._post.sockets
        for endpoint in sockets.own_endpoints:
            core.own.add(endpoint)
        names = (*core.settings.server.api_names, socket.gethostname().lower())
        core.guard.own_api = OwnApi(bound_endpoint(sockets.by_name["api"]), names)
        admin = admin_app(core, self._post.board)
        add_console(admin, Editor(core, source, self._post.reload_all))
        apps = {"api": api_app(core), "admin": admin}
        sockets.open()
        core.recorder.admin("start", release=__version__, policies=_labels(core))
        await make_first_keys(core, sockets.urls)
        self._proxy.listen(
            sockets.by_name["proxy"], self._tls if "proxy" in sockets.secure else None
        )
        for name, app in apps.items():
            listener = Listener(app, core.settings.server.drain_seconds)
            await listener.start(sockets.by_name[name], self._tls)
            self._listeners.append(listener)
        self._post.on_serving(core.settings)
        self._started.set()

    async def drain(self, until: asyncio.Event) -> None:
        """Let what is under way end. A second signal cuts the wait short."""
        seconds = self._core.settings.server.drain_seconds
        closing = asyncio.gather(
            self._proxy.close(seconds), *(listener.close() for listener in self._listeners)
        )
        impatience = asyncio.ensure_future(until.wait())
        impatience.add_done_callback(lambda _: closing.cancel())
        with contextlib.suppress(asyncio.CancelledError):
            await closing
        impatience.cancel()

    async def reload_when_told(self, source: SettingsSource) -> None:
        await self._started.wait()
        orders = self._post.orders
        while await orders.reload.wait():
            orders.reload.clear()
            orders.reloads_begun = orders.reloads_ordered
            try:
                await self._reload(source)
            except Exception as error:
                expected = isinstance(error, SettingsError)
                log.error(
                    "reload failed; the last good settings stay in force",
                    problem=str(error),
                    exc_info=not expected,
                )
                self._core.recorder.admin("reload_failed")
                self._post.on_reload_tried(str(error) if expected else "the gateway's log says why")
            else:
                self._post.on_reload_tried(None)

    async def _reload(self, source: SettingsSource) -> None:
        core = self._core
        # In a thread, since long lists take a second to read.
        found = await asyncio.to_thread(source.load)
        settings = core.settings.reloaded(found)
        roster = await asyncio.to_thread(read_roster, settings, core.own)
        certificate = found.server if found.server.tls_cert else settings.server
        if self._tls:
            new_tls_context(certificate)  # a bad pair would leave the live context half loaded
        await core.configure(settings, roster)
        if self._tls:
            load_certificate(self._tls, certificate)
        self._proxy.reconfigure(_timeouts(settings))
        core.recorder.admin("reload", policies=_labels(core))
        if waiting := _changed(found, settings, renewed_tls=bool(self._tls)):
            log.warning("these settings change only at a restart", settings=waiting)
        self._post.on_serving(settings)
        log.info("reloaded", policies=_labels(core))


def _chores(core: Core, board: Board | None) -> Schedule:
    schedule = upkeep(core)
    schedule["logging a checkpoint"] = (
        core.settings.audit.checkpoint_seconds,
        core.trail.log_checkpoint,
    )
    if board:
        schedule["posting the metrics"] = (1, lambda: board.post(counts_of(core)))
    return schedule


def _changed(found: Settings, in_force: Settings, *, renewed_tls: bool) -> list[str]:
    return [
        f"{section}.{key}"
        for section in FIXED_AT_START
        for key, value in getattr(found, section)
        if value != getattr(getattr(in_force, section), key)
        and not (renewed_tls and value and key in ("tls_cert", "tls_key"))
    ]


def _timeouts(settings: Settings) -> Timeouts:
    return Timeouts(**settings.proxy.model_dump())


def _labels(core: Core) -> list[str]:
    return [policy.label for policy in core.roster.policies.values()]
