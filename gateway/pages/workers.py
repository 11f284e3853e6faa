"""The pool of parsing processes. One that hangs or dies costs the page that it was on."""

import asyncio
import contextlib
import math
import os
import sys
from asyncio.subprocess import DEVNULL, PIPE, Process
from collections.abc import Iterator
from typing import Any

import orjson
import structlog

from gateway.extract.document import Document, Options, Source
from gateway.extract.frames import LENGTHS, frame
from gateway.pages.errors import PageError, refuse_what_is_no_page
from gateway.pages.fairness import FairSlots
from gateway.settings.model import ExtractSettings

log = structlog.get_logger()

_MAX_DEFAULT_WORKERS = 8
_MAX_REPLY_BYTES = 256 * 1024 * 1024
_PAGES_EACH_WORKER = 2000
_START_SECONDS = 60


class _Worker:
    def __init__(self, process: Process) -> None:
        assert process.stdin  # noqa: S101
        assert process.stdout  # noqa: S101
        self.process, self._requests, self._replies = process, process.stdin, process.stdout
        self.pages_left = _PAGES_EACH_WORKER

    async def ask(self, source: Source, options: Options) -> Document | str:
        """The document, or why there is none."""
        self.pages_left -= 1
        self._requests.write(frame((source.url, source.content_type, tuple(options)), source.body))
        reply = await self.reply()
        return str(reply["error"]) if "error" in reply else Document(**reply)

    async def reply(self) -> Any:
        size, _ = LENGTHS.unpack(await self._replies.readexactly(LENGTHS.size))
        if size > _MAX_REPLY_BYTES:
            raise ValueError("the reply is too large")
        return orjson.loads(await self._replies.readexactly(size))

    async def stop(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            self.process.kill()
        await self.process.communicate()


class Workers:
    def __init__(self, settings: ExtractSettings) -> None:
        self._settings = settings
        self.count = settings.workers or min(os.cpu_count() or 1, _MAX_DEFAULT_WORKERS)
        # One more for a second client, so that nobody waits behind another's slow pages.
        self._slots = FairSlots(self.count + 1, reserved=1)
        self._idle: list[_Worker] = []
        self._starting: set[asyncio.Task[None]] = set()
        self._expected = self._busy = 0
        self.unconfined = ""
        """What this system cannot take from the parsers."""

    @property
    def backlog(self) -> int:
        """How many pages wait for each parser."""
        return self._slots.waiting // self.count

    @contextlib.contextmanager
    def expecting_a_page(self) -> Iterator[None]:
        """If the page would find no parser, one starts while it downloads."""
        self._expected += 1
        if len(self._idle) + len(self._starting) < min(self._expected, self.count - self._busy):
            self._starting.add(task := asyncio.create_task(self._start_ahead()))
            task.add_done_callback(self._starting.discard)
        try:
            yield
        finally:
            self._expected -= 1

    async def extract(self, source: Source, options: Options, client: str) -> Document:
        """Raises `PageError`."""
        async with self._slots.slot(client):
            self._busy += 1
            try:
                outcome = await self._run(await self._take(), source, options)
            finally:
                self._busy -= 1
        if isinstance(outcome, str):
            raise PageError("UNSUPPORTED_DOCUMENT", f"The page cannot be read: {outcome}.")
        return refuse_what_is_no_page(outcome)

    async def aclose(self) -> None:
        for task in self._starting:
            task.cancel()
        await asyncio.gather(*self._starting, return_exceptions=True)
        while self._idle:
            await self._idle.pop().stop()

    async def _run(self, worker: _Worker, source: Source, options: Options) -> Document | str:
        limit, reusable = self._settings.timeout_seconds, False
        try:
            async with asyncio.timeout(limit):
                outcome = await worker.ask(source, options)
            reusable = worker.pages_left > 0
        except TimeoutError:
            return f"reading it took over {limit:g} seconds"
        except OSError, EOFError, ValueError, TypeError, RuntimeError:
            return "reading it ran out of memory or crashed the parser"
        finally:
            if reusable:
                self._idle.append(worker)
            else:
                await worker.stop()
        return outcome

    async def _take(self) -> _Worker:
        while self._idle or self._starting:
            if not self._idle:
                await asyncio.wait(self._starting, return_when=asyncio.FIRST_COMPLETED)
            elif (worker := self._idle.pop()).process.returncode is None:
                return worker
        try:
            return await self._start()
        except (OSError, EOFError) as error:
            log.error("a parsing process could not be started", problem=repr(error))
            raise PageError("SERVICE_OVERLOADED", "No parser could be started.") from error

    async def _start_ahead(self) -> None:
        with contextlib.suppress(OSError, EOFError):  # the page tries again, and reports it
            self._idle.append(await self._start())

    async def _start(self) -> _Worker:
        settings = self._settings
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "gateway.extract.worker"),
            *map(str, (settings.max_memory_bytes, math.ceil(settings.timeout_seconds) + 5)),
            stdin=PIPE,
            stdout=PIPE,
            stderr=DEVNULL,
            limit=1 << 20,
            cwd="/",
            env={
                "MALLOC_MMAP_THRESHOLD_": str(4 << 20),  # or every page is mapped afresh
                "MALLOC_TRIM_THRESHOLD_": str(32 << 20),
                "PYTHONPATH": os.pathsep.join(filter(os.path.isabs, sys.path)),
                # Each thread and arena reserves address space, which the memory cap counts.
                **dict.fromkeys(
                    ("RAYON_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MALLOC_ARENA_MAX"), "1"
                ),
            },
        )
        worker = _Worker(process)
        try:
            async with asyncio.timeout(_START_SECONDS):
                unconfined = (await worker.reply())["unconfined"]
        except BaseException:
            await worker.stop()
            raise
        if unconfined and not self.unconfined:
            self.unconfined = ", ".join(unconfined)
            log.warning("this system cannot fully confine the parsers", they_keep=unconfined)
        return worker
