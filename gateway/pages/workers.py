"""The pool of parsing processes. One that hangs or dies costs the page that it was on."""

import asyncio
import contextlib
import math
import os
import sys
from asyncio.subprocess import DEVNULL, PIPE, Process
from typing import Any

import orjson

from gateway.extract import worker
from gateway.extract.document import Document, Source, Unreadable
from gateway.pages.fairness import FairSlots
from gateway.settings.model import ExtractSettings

_MAX_DEFAULT_WORKERS = 8


class Workers:
    def __init__(self, settings: ExtractSettings) -> None:
        self._settings = settings
        count = settings.workers or min(os.cpu_count() or 1, _MAX_DEFAULT_WORKERS)
        # One more for a second client, so that nobody waits behind another's slow pages.
        self._slots = FairSlots(count + 1, reserved=1)
        self._idle: list[Process] = []

    async def extract(self, source: Source, client: str) -> Document:
        async with self._slots.slot(client):
            process = await self._take()
            try:
                async with asyncio.timeout(self._settings.timeout_seconds):
                    reply = await _ask(process, source)
            except BaseException as error:
                await _stop(process)
                if isinstance(error, TimeoutError):
                    limit = self._settings.timeout_seconds
                    raise Unreadable(f"reading it took over {limit:g} seconds") from None
                if isinstance(error, OSError | EOFError):
                    raise Unreadable("reading it ran out of memory or crashed the parser") from None
                raise
            self._idle.append(process)
        if "error" in reply:
            raise Unreadable(reply["error"])
        return Document(**reply)

    async def close(self) -> None:
        while self._idle:
            await _stop(self._idle.pop())

    async def _take(self) -> Process:
        while self._idle:
            if (process := self._idle.pop()).returncode is None:
                return process
        settings = self._settings
        return await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", worker.__name__),
            *map(str, (settings.max_memory_bytes, math.ceil(settings.timeout_seconds) + 5)),
            stdin=PIPE,
            stdout=PIPE,
            stderr=DEVNULL,
            cwd="/",
            start_new_session=True,  # so that Ctrl-C lets the pages under way finish
            env={
                "PYTHONPATH": os.pathsep.join(filter(os.path.isabs, sys.path)),
                # Each thread and arena reserves address space, which the memory cap counts.
                "RAYON_NUM_THREADS": "1",
                "MALLOC_ARENA_MAX": "1",
            },
        )


async def _ask(process: Process, source: Source) -> dict[str, Any]:
    assert process.stdin  # noqa: S101
    assert process.stdout  # noqa: S101
    facts = source._asdict()
    process.stdin.write(worker.frame(facts, facts.pop("body")))
    size, _ = worker.LENGTHS.unpack(await process.stdout.readexactly(worker.LENGTHS.size))
    reply: dict[str, Any] = orjson.loads(await process.stdout.readexactly(size))
    return reply


async def _stop(process: Process) -> None:
    with contextlib.suppress(ProcessLookupError):
        process.kill()
    await process.communicate()
