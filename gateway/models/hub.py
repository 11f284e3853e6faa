"""Downloads a model from a Hugging Face hub, once, into a folder that is whole or absent."""

import asyncio
import contextlib
import fcntl
import os
import re
import shutil
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import structlog

from gateway.errors import SettingsError
from gateway.files import exists, locked, make_private_folder, sync_folder, write_private
from gateway.providers.faults import Fault, ProviderError
from gateway.providers.link import Link

_WORDS = r"\w+(?:[.-]\w+)*"  # as on the hub, there is no `..` and no `--`
_HUB_NAME = re.compile(f"{_WORDS}/{_WORDS}", re.ASCII)
_LOCK_POLL_SECONDS = 0.1

log = structlog.get_logger(__name__)


class Part(NamedTuple):
    """One file of a model."""

    paths: Sequence[str]
    """Where it may be, the best first."""
    needed: bool = True

    def file_in(self, folder: Path) -> Path:
        for path in self.paths:
            if os.access(folder / path, os.R_OK):
                return folder / path
        raise SettingsError(f"{folder} holds no readable {self}")

    def __str__(self) -> str:
        return " or ".join(self.paths)


def is_hub_name(name: str) -> bool:
    return _HUB_NAME.fullmatch(name) is not None


async def load_from_hub[Model](
    link: Link,
    name: str,
    parts: Sequence[Part],
    downloads: Path,
    load: Callable[[Path], Awaitable[Model]],
) -> Model:
    """A download is kept only once it has loaded, so that a bad one is tried again."""
    folder = downloads / name.replace("/", "--")
    if not exists(folder):
        async with _sole_draft(folder) as draft:
            if not exists(folder):  # another process may have held the lock to download it
                log.info("downloading a model", model=name, folder=str(folder))
                for part in parts:
                    await _download(link, name, part, draft)
                model = await load(draft)
                await asyncio.to_thread(_publish, draft, folder)
                return model
    return await load(folder)


@contextlib.asynccontextmanager
async def _sole_draft(folder: Path) -> AsyncIterator[Path]:
    make_private_folder(folder.parent)
    draft, lock = (folder.with_name(f".{folder.name}.{use}") for use in ("draft", "lock"))
    with contextlib.ExitStack() as held:
        while True:
            try:
                held.enter_context(locked(lock, fcntl.LOCK_EX | fcntl.LOCK_NB))
                break
            except BlockingIOError:  # a thread that waited for it could not be cancelled
                await asyncio.sleep(_LOCK_POLL_SECONDS)
        shutil.rmtree(draft, ignore_errors=True)  # left by a process that was killed
        held.callback(shutil.rmtree, draft, ignore_errors=True)
        yield draft


async def _download(link: Link, name: str, part: Part, draft: Path) -> None:
    for path in part.paths:
        if (content := await link.download(f"/{name}/resolve/main/{path}")) is not None:
            make_private_folder((draft / path).parent)
            return await asyncio.to_thread(write_private, draft / path, content)
    if part.needed:
        raise ProviderError(Fault.UNAVAILABLE, f"the hub has no {part} for {name}")


def _publish(draft: Path, folder: Path) -> None:
    draft.rename(folder)
    sync_folder(folder.parent)
