"""Runs the listeners until told to stop."""

import asyncio
import contextlib
import signal
import socket
import ssl
from collections.abc import Mapping
from pathlib import Path

import structlog

from gateway import __version__
from gateway.api.app import admin_app, api_app
from gateway.api.listener import Listener
from gateway.core import Core, open_core, read_roster
from gateway.errors import SettingsError
from gateway.listening import bind, load_certificate, new_tls_context, raise_descriptor_limit
from gateway.server.chores import start_chores
from gateway.server.first_keys import make_first_keys
from gateway.settings import Settings
from gateway.settings.load import SettingsSource
from gateway.settings.values import Listen
from policy.proxy import Proxy, Timeouts, by_key

log = structlog.get_logger()

_FIXED_AT_START = ("server", "network", "extract", "browser", "audit")


async def serve(config: Path | None) -> None:
    raise_descriptor_limit()
    stop, hang_up = asyncio.Event(), asyncio.Event()
    loop = asyncio.get_running_loop()
    loop.add_signal_handler(signal.SIGHUP, hang_up.set)
    for number in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(number, stop.set)

    source = SettingsSource(config)
    settings = source.load()
    tls = new_tls_context(settings.server)
    async with open_core(settings) as core:
        await core.configure(settings, core.roster)
        server = Server(core, tls)
        core.recorder.admin("start", release=__version__, policies=_labels(core))
        tasks = [*start_chores(core), asyncio.create_task(server.reload_on(hang_up, source))]
        try:
            await server.start()
            await stop.wait()
            log.info("stopping", open_connections=core.guard.overall.open)
            stop.clear()
        finally:
            await server.drain(until=stop)
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)


class Server:
    def __init__(self, core: Core, tls: ssl.SSLContext | None) -> None:
        self._core, self._tls = core, tls
        self._proxy = Proxy(
            core.guard, by_key(core.directory.authenticate), _timeouts(core.settings)
        )
        self._listeners: list[Listener] = []

    async def start(self) -> None:
        core, settings = self._core, self._core.settings.server
        places = {"api": settings.api, "admin": settings.admin, "proxy": settings.proxy}
        sockets = _bind_all(places)
        tls = {
            "api": self._tls,
            "admin": self._tls,
            "proxy": self._tls if settings.proxy_tls else None,
        }
        urls = {}
        for name, sock in sockets.items():
            endpoint = places[name]._replace(port=sock.getsockname()[1]).endpoint
            urls[name] = f"{'https' if tls[name] else 'http'}://{endpoint}"
            if name != "api":
                core.own.add(endpoint)
        # After binding, so that a port in use does not cost the only showing of the keys.
        await make_first_keys(core, urls)
        self._proxy.listen(sockets["proxy"], tls["proxy"])
        for name, app in (("api", api_app(core)), ("admin", admin_app(core))):
            listener = Listener(app, settings.drain_seconds)
            await listener.start(sockets[name], tls[name])
            self._listeners.append(listener)
        log.info("ready", **urls, data_dir=str(settings.data_dir))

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

    async def reload_on(self, hang_up: asyncio.Event, source: SettingsSource) -> None:
        while await hang_up.wait():
            hang_up.clear()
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

    async def _reload(self, source: SettingsSource) -> None:
        core = self._core
        # In a thread, since long lists take a second to read.
        found = await asyncio.to_thread(source.load)
        fixed = {name: getattr(core.settings, name) for name in _FIXED_AT_START}
        settings = found.model_copy(update=fixed)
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
        log.info("reloaded", policies=_labels(core))


def _bind_all(places: Mapping[str, Listen]) -> dict[str, socket.socket]:
    with contextlib.ExitStack() as on_failure:
        sockets = {
            name: on_failure.enter_context(bind(place, f"server.{name}"))
            for name, place in places.items()
        }
        on_failure.pop_all()
    return sockets


def _changed(found: Settings, in_force: Settings, *, renewed_tls: bool) -> list[str]:
    return [
        f"{section}.{key}"
        for section in _FIXED_AT_START
        for key, value in getattr(found, section)
        if value != getattr(getattr(in_force, section), key)
        and not (renewed_tls and value and key in ("tls_cert", "tls_key"))
    ]


def _timeouts(settings: Settings) -> Timeouts:
    return Timeouts(**settings.proxy.model_dump())


def _labels(core: Core) -> list[str]:
    return [policy.label for policy in core.roster.policies.values()]
