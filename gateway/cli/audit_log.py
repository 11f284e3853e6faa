"""The audit log as a command reads it: where it is, and which records were asked for."""

import functools
import inspect
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING

from gateway.cli.common import Config, run, warn
from gateway.cli.filters import FILTERS, JournalCopy, parse_filters
from gateway.errors import SettingsError
from gateway.files import exists

if TYPE_CHECKING:
    from gateway.audit.filters import Filters
    from gateway.audit.source import Source
    from gateway.cli.audit_views import Policies

Command = Callable[..., None]


class Log:
    def __init__(self, config: Path | None, copy: Path | None, filters: Filters) -> None:
        from gateway.settings import load_settings

        self.settings, self._copy, self.filters = load_settings(config), copy, filters

    def read[T](self, job: Callable[[Source], Awaitable[T]]) -> T:
        from gateway.audit.segments import audit_folder
        from gateway.audit.source import open_source

        server = self.settings.server
        folder = audit_folder(server.data_dir)
        if not (self._copy or server.database_url or exists(folder)):
            warn(f"there is no audit journal at {folder}; check --config, and which user you are")

        async def opened() -> T:
            async with open_source(server, self._copy) as source:
                return await job(source)

        return run(opened())

    def present_policies(self) -> Policies:
        """They sharpen a remedy. The log must stay readable while they are wrong."""
        from gateway.settings.policies import build_policies, own_listeners

        try:
            return {} if self._copy else build_policies(self.settings, own_listeners(self.settings))
        except SettingsError:
            return {}


def reads_the_log(*filters: str) -> Callable[[Command], Command]:
    """Turns a command's first parameter, a `Log`, into these filters, --journal and --config."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_options(*, config: Path | None, journal: Path | None, **given: str) -> None:
            asked = parse_filters(**{name: given.pop(name) for name in filters})
            command(Log(config, journal, asked), **given)

        _, *own = inspect.signature(command).parameters.values()
        options = [
            *(_option(name, FILTERS[name]) for name in filters),
            *(each.replace(kind=each.KEYWORD_ONLY) for each in own),
            _option("journal", JournalCopy),
            _option("config", Config),
        ]
        # Typer takes a command's options from its signature.
        vars(with_options)["__signature__"] = inspect.Signature(options)
        return with_options

    return decorate


def _option(name: str, kind: object) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
