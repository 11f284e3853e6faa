"""The checks in order. Bad settings, or no database or journal, end them."""

import contextlib
import errno
from collections.abc import AsyncIterator, Iterator
from pathlib import Path

from gateway.core import open_core, read_roster
from gateway.doctor.findings import Finding
from gateway.doctor.reading import check_chrome, check_dns, check_parser, check_upstream
from gateway.doctor.services import check_services
from gateway.errors import Failure, SettingsError
from gateway.listening import bind, new_tls_context
from gateway.settings import Settings, load_settings
from gateway.settings.load import find_settings_file
from gateway.settings.policies import own_listeners
from gateway.store.database import database_path, open_database

_EDIT = "Change the setting that is named; docs/settings.md lists them all."
_START_DATABASE = "Check that PostgreSQL is running, and the host, user and password in the URL."


async def examine(config: Path | None, host: str | None) -> AsyncIterator[Finding]:
    check, fix = "settings", _EDIT
    try:
        settings = load_settings(config)
        read_roster(settings, own_listeners(settings))
        new_tls_context(settings.server)
        yield Finding(check, "ok", str(find_settings_file(config) or "none, so the defaults"))
        for finding in _check_listeners(settings):
            yield finding

        server, check = settings.server, "database"
        fix = (
            _START_DATABASE
            if server.database_url
            else f"Check the disk and the owner of {server.data_dir}."
        )
        async with open_database(server):
            yield Finding(
                check,
                "ok",
                "PostgreSQL" if server.database_url else str(database_path(server.data_dir)),
            )

        check, fix = "start-up", _EDIT
        async with open_core(settings) as core:
            core.admissions.adopt(core.roster)
            yield Finding(
                check, "ok", "the audit journal can be written, and every client's key read"
            )
            yield await check_dns(core, host)
            if settings.network.upstream_proxy:
                yield await check_upstream(core, host)
            yield await check_parser(core)
            yield await check_chrome(core)
            for finding in await check_services(core):
                yield finding
    except Failure as error:
        yield Finding(check, "fail", str(error), fix)


def _check_listeners(settings: Settings) -> Iterator[Finding]:
    server, taken = settings.server, []
    with contextlib.ExitStack() as held:
        for name, place in {
            "api": server.api,
            "proxy": server.proxy,
            "admin": server.admin,
        }.items():
            try:
                held.enter_context(bind(place, f"server.{name}"))
            except SettingsError as error:
                if getattr(error.__cause__, "errno", None) == errno.EADDRINUSE:
                    taken.append(error)
                else:
                    yield Finding(
                        "listeners",
                        "fail",
                        str(error),
                        "Choose an address of this machine, and a port over 1023.",
                    )
                    return
    if len(taken) == 3:
        yield Finding("listeners", "ok", "all three are in use, as when the gateway is running")
    elif taken:
        yield Finding(
            "listeners", "fail", str(taken[0]), "Stop what is using it, or choose another port."
        )
    else:
        yield Finding("listeners", "ok", "all three can be opened")
