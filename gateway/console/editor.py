"""Takes an edit from the console to the settings file, and from there into every worker."""

import asyncio
import tomllib
from collections.abc import Awaitable, Callable, Coroutine
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from aiohttp import web

from gateway.accounts.roster import Roster
from gateway.api.calls import Call
from gateway.console.routes import Reply, record
from gateway.core import Core
from gateway.errors import SettingsError
from gateway.exa.errors import ApiError
from gateway.search.catalog import Catalog
from gateway.settings import Settings
from gateway.settings.edit import (
    Edits,
    Uneditable,
    as_toml,
    as_variables,
    edited_table,
    edited_text,
    made_whole,
)
from gateway.settings.edit_file import ChangedMeanwhile, SettingsFile
from gateway.settings.load import SettingsSource, overriding_variable, settings_of
from gateway.settings.policies import build_policies, surroundings_of
from gateway.settings.values import StoredSecrets

_RELOAD_SECONDS = 30


class Draft(NamedTuple):
    """An edit that has been found sound, and is not yet written."""

    file: SettingsFile
    asked: Edits
    edits: Edits
    """Those asked for, and any that the file needs besides."""
    settings: Settings


class Editor:
    def __init__(
        self, core: Core, source: SettingsSource, reload_all: Callable[[], Awaitable[str | None]]
    ) -> None:
        self._core, self._source, self._reload_all = core, source, reload_all

    @property
    def path(self) -> Path:
        return self._source.path

    async def describe(self, shown: Settings) -> Reply:
        """A file that says other than is shown gives no version that an edit could be made on."""
        file = SettingsFile(self.path)
        try:
            is_shown = await asyncio.to_thread(self._says, file, shown)
        except SettingsError:
            is_shown = False
        version = file.version if is_shown else "not in force"
        return {"path": str(file.path), "version": version, "obstacle": self._obstacle(file)}

    async def draft(
        self, edits: Edits, version: str | None = None, new_secrets: StoredSecrets | None = None
    ) -> Draft:
        """`version` is that of the file on which the operator decided."""
        secrets = {**self._core.admissions.secrets, **(new_secrets or {})}
        # In a thread, since long lists take a second to read.
        return await asyncio.to_thread(self._draft, edits, version, secrets)

    async def save(
        self,
        call: Call,
        draft: Draft,
        first: Callable[[], Coroutine[Any, Any, object]] | None = None,
    ) -> Reply:
        """`first` stores what the new file refers to. It is not called if another edit wins."""
        file, asked, edits, _ = draft
        loop = asyncio.get_running_loop()

        def write() -> None:
            file.replace(
                edited_text(file.text, edits),
                lambda: first and asyncio.run_coroutine_threadsafe(first(), loop).result(),
            )

        if variables := ", ".join(dict.fromkeys(filter(None, map(overriding_variable, asked)))):
            why = f"The environment sets this, in {variables}. Set it as follows, and restart."
            return {"saved": False, "why": why, "change": as_variables(asked)}
        try:
            if obstacle := self._obstacle(file):
                raise Uneditable(obstacle)
            await asyncio.to_thread(write)
        except Uneditable as error:
            why = f"{error} Make this change in the settings, then reload."
            return {"saved": False, "why": why, "change": as_toml(edits)}
        except ChangedMeanwhile as error:
            raise ApiError(409, "CHANGED_MEANWHILE", str(error)) from None
        record(call, "settings_changed", changes={".".join(keys): edits[keys] for keys in edits})
        return {"saved": True} | await self.reload()

    async def reload(self) -> Reply:
        try:
            problem = await asyncio.wait_for(self._reload_all(), _RELOAD_SECONDS)
        except TimeoutError:
            problem = f"not every worker had answered after {_RELOAD_SECONDS} seconds"
        return {"reloaded": problem is None, "problem": problem}

    def _obstacle(self, file: SettingsFile) -> str | None:
        if self._core.settings.server.database_url:
            return "Replicas share this database, and each has its own copy of the settings."
        return None if file.is_writable else f"{file.path} is read-only."

    def _draft(self, asked: Edits, version: str | None, secrets: StoredSecrets) -> Draft:
        core, file = self._core, SettingsFile(self.path)
        # Or saving would overwrite, or bring in, changes that the console has not shown.
        if not self._says(file, core.settings):
            message = f"{file.path} has changes that are not in force. Reload the settings first."
            raise ApiError(409, "RELOAD_NEEDED", message)
        if version not in (None, file.version):
            raise ApiError(409, "CHANGED_MEANWHILE", str(ChangedMeanwhile()))
        table = tomllib.loads(file.text)
        edits = made_whole(table, asked)
        # Over the environment too: where that sets the value, the operator is told to change it.
        amend = partial(edited_table, edits=asked)
        settings = core.settings.reloaded(settings_of(edited_table(table, edits), file.path, amend))
        Roster(settings, build_policies(settings, core.own)).read_keys(secrets)
        Catalog(settings, surroundings_of(settings, core.own), secrets).check_forwarders()
        return Draft(file, asked, edits, settings)

    def _says(self, file: SettingsFile, settings: Settings) -> bool:
        try:
            found = self._core.settings.reloaded(settings_of(tomllib.loads(file.text), file.path))
        except (ValueError, RecursionError) as error:
            raise SettingsError(f"{file.path} is not valid TOML: {error}") from None
        return dict(found) == dict(settings)


EDITOR = web.AppKey("editor", Editor)


async def apply(call: Call, edits: Edits, version: str | None = None) -> Reply:
    editor = call.request.app[EDITOR]
    return await editor.save(call, await editor.draft(edits, version))
