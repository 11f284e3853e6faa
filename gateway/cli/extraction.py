"""Runs local files, or lines of JSON, through the parsing workers, keeping their order."""

import asyncio
import contextlib
import json
import mimetypes
import sys
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import orjson

from gateway.cli.common import say_json, warn
from gateway.cli.pages import say_page
from gateway.extract.document import Document, Options, Source
from gateway.extract.invisible import without_invisibles
from gateway.pages.errors import PageError
from gateway.pages.wire import describe
from gateway.pages.workers import Workers
from gateway.settings import Settings

Json = dict[str, Any]
Job = Callable[[Workers], Awaitable[Json]]


async def extract_files(
    settings: Settings, paths: list[Path], url: str, options: Options, as_json: bool
) -> bool:
    async def job(path: Path, workers: Workers) -> Json:
        try:
            body = await asyncio.to_thread(_read, path, settings.fetch.max_bytes)
            source = Source(body, url, mimetypes.guess_type(path.name)[0] or "")
            return {"file": str(path), **describe(await workers.extract(source, options, ""))}
        except PageError as error:
            return {"file": str(path), "error": _described(error)}

    def show(result: Json) -> bool:
        if as_json:
            say_json(result)
        elif error := result.get("error"):
            warn(f"{result['file']}: {error['tag']}: {error['message']}")
        else:
            say_page(result["file"], result, among_others=len(paths) > 1)
        return "error" not in result

    return await _in_order(settings, (partial(job, path) for path in paths), show)


async def extract_lines(settings: Settings, options: Options) -> bool:
    async def job(number: int, line: bytes, workers: Workers) -> Json:
        url, document, failure = None, Document("", ""), {}
        try:
            url, html = _page_in(number, line)
            source = Source(html.encode(errors="replace"), url or "", "text/html; charset=utf-8")
            _check_size(len(source.body), settings.fetch.max_bytes)
            document = await workers.extract(source, options, "")
        except PageError as error:
            failure = {"error": _described(error)}
        return {"url": url, "title": document.title, "text": document.text, **failure}

    def show(result: Json) -> bool:
        say_json(result)
        sys.stdout.flush()
        return "error" not in result or result["error"]["tag"] != "INVALID_INPUT"

    def jobs() -> Iterator[Job]:
        with open(0, "rb", 1 << 20, closefd=False) as lines:
            yield from (
                partial(job, *each) for each in enumerate(lines, 1) if not each[1].isspace()
            )

    return await _in_order(settings, jobs(), show)


async def _in_order(settings: Settings, jobs: Iterator[Job], show: Callable[[Json], bool]) -> bool:
    """A few jobs run ahead of the one being shown, so memory stays flat however many there are."""
    async with contextlib.aclosing(Workers(settings.extract)) as workers:
        running: asyncio.Queue[asyncio.Future[Json] | None] = asyncio.Queue(4 * workers.count)

        async def start_all() -> None:
            try:
                async for job in _without_blocking(jobs):
                    await running.put(asyncio.ensure_future(job(workers)))
            finally:
                await running.put(None)

        starting, all_well = asyncio.create_task(start_all()), True
        while result := await running.get():
            all_well &= show(await result)
        await starting
    return all_well


async def _without_blocking(jobs: Iterator[Job]) -> AsyncIterator[Job]:
    """Reads in a daemon thread: one that waits on a terminal must not keep us from exiting."""
    loop, room = asyncio.get_running_loop(), threading.Semaphore(4)
    arrived: asyncio.Queue[Job | OSError | None] = asyncio.Queue()

    def read() -> None:
        ending = None
        try:
            for job in jobs:
                room.acquire()
                loop.call_soon_threadsafe(arrived.put_nowait, job)
        except OSError as error:
            ending = error
        loop.call_soon_threadsafe(arrived.put_nowait, ending)

    threading.Thread(target=read, daemon=True).start()
    while job := await arrived.get():
        if isinstance(job, OSError):
            raise job
        room.release()
        yield job


def _read(path: Path, max_bytes: int) -> bytes:
    try:
        with open(0 if str(path) == "-" else path, "rb") as file:  # noqa: PTH123
            body = file.read(max_bytes + 1)
    except OSError as error:
        raise PageError("CRAWL_NOT_FOUND", f"{error.strerror}.") from error
    _check_size(len(body), max_bytes)
    return body


def _check_size(size: int, max_bytes: int) -> None:
    if size > max_bytes:
        raise PageError("CONTENT_TOO_LARGE", f"It is over fetch.max_bytes, which is {max_bytes}.")


def _page_in(number: int, line: bytes) -> tuple[str | None, str]:
    # orjson is quick, and json takes the half emoji that scraped text is full of.
    for loads in (orjson.loads, json.loads):
        with contextlib.suppress(ValueError, RecursionError):
            match loads(line):
                case {"html": str(html), **rest} if isinstance(url := rest.get("url"), str | None):
                    return url and without_invisibles(url), html
    raise PageError("INVALID_INPUT", f'Line {number} is not UTF-8 JSON with "url" and "html".')


def _described(error: PageError) -> Json:
    return {"tag": error.tag, "message": str(error)}
