"""Reads a script shell by rendering it, as the same caller and under the same bounds."""

import asyncio
import contextlib
import socket
from typing import TYPE_CHECKING, NamedTuple

import structlog

from gateway.browser.errors import NoBrowser, RenderFailed
from gateway.browser.gate import Gate
from gateway.errors import SettingsError
from gateway.extract.document import Document, Options, Source
from gateway.pages.errors import PageError, ScriptShell
from gateway.pages.fairness import FairSlots
from gateway.pages.workers import Workers
from gateway.settings import Settings
from policy import Reason, Url
from policy.net.client import Bounds
from policy.net.errand import Errand
from policy.net.errors import Unreachable
from policy.net.guard import Guard
from policy.net.identity import Caller
from policy.net.own import OwnEndpoints
from policy.net.resolver import Resolver

if TYPE_CHECKING:
    from gateway.browser.chrome import Chrome

log = structlog.get_logger()


class Rendering(NamedTuple):
    snapshot: Source
    document: Document
    errand: Errand


class Renderer:
    def __init__(
        self,
        settings: Settings,
        guard: Guard,
        own: OwnEndpoints,
        operators_resolver: Resolver,
        workers: Workers,
        listener: socket.socket | None,
    ) -> None:
        self._listener, self._resolver = listener, operators_resolver
        self._settings, self._guard, self._own, self._workers = settings, guard, own, workers
        concurrency = settings.browser.concurrency
        self._slots = FairSlots(concurrency, reserved=int(concurrency > 2))
        self._parts: tuple[Gate, Chrome] | None = None
        self._last_complaint = ""

    async def read(
        self, url: Url, fragment: str, caller: Caller, options: Options, bounds: Bounds
    ) -> Rendering:
        """Raises `PageError` or `EgressError`."""
        try:
            async with (
                asyncio.timeout(bounds.timeout_seconds),
                self._slots.slot(caller.identity.name),
                asyncio.timeout(self._settings.browser.timeout_seconds),
            ):
                return await self._render(url, fragment, caller, options, bounds)
        except TimeoutError:
            raise Unreachable(
                Reason.TIMEOUT, url.destination, "it was not rendered in time"
            ) from None
        except (NoBrowser, SettingsError) as error:
            if str(error) != self._last_complaint:
                self._last_complaint = str(error)
                log.warning("pages that need scripts cannot be read", problem=str(error))
            raise ScriptShell(
                f"The page needs a browser to show its content, but {error}."
            ) from error
        except OSError as error:  # no descriptor for it, or no room for its folder
            log.error("the browser could not be started", problem=error.strerror)
            raise PageError("SERVICE_OVERLOADED", "The browser could not be started.") from error
        except RenderFailed as error:
            if error.status:
                raise PageError.for_status(error.status) from error
            raise PageError(
                "CRAWL_UNKNOWN_ERROR", f"The page could not be rendered: {error}."
            ) from error

    async def aclose(self) -> None:
        for part in reversed(self._parts or ()):
            await part.aclose()

    def _started(self) -> tuple[Gate, Chrome]:
        if not self._settings.browser.enabled:
            raise NoBrowser("browser.enabled is off")
        if self._parts is None:
            from gateway.browser.chrome import Chrome  # Playwright is slow to import

            gate = Gate(self._settings.browser, self._guard, self._own, self._listener)
            self._parts = gate, Chrome(self._settings, gate.url, self._own, self._resolver)
        return self._parts

    async def _render(
        self, url: Url, fragment: str, caller: Caller, options: Options, bounds: Bounds
    ) -> Rendering:
        gate, chrome = self._started()
        errand = Errand(bounds.max_bytes, self._settings.browser.max_connections)
        async with (
            chrome.tab() as tab,
            contextlib.aclosing(tab.snapshots(url, fragment, errand, bounds)) as snapshots,
        ):
            with gate.lend(tab.ticket, caller, errand):
                # Extraction is the judge of whether there is anything to read yet.
                async for html in snapshots:
                    source = Source(
                        html.encode(errors="replace"), tab.url, "text/html; charset=utf-8"
                    )
                    with contextlib.suppress(ScriptShell):
                        document = await self._workers.extract(
                            source, options, caller.identity.name
                        )
                        return Rendering(source, document._replace(kind="rendered"), errand)
        raise ScriptShell("The page showed no content, even after its scripts ran.")
