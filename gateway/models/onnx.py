"""An embedder that runs in this process, from a folder or from a hub's name for it."""

import asyncio
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import structlog

from gateway.errors import SettingsError
from gateway.models.embedder import Embedder, Vector, batches
from gateway.models.hub import Part, is_hub_name, load_from_hub
from gateway.providers.faults import Fault, ProviderError
from gateway.providers.link import Link
from gateway.settings.services import ProviderSettings

if TYPE_CHECKING:
    from gateway.models.encoder import Encoder


_TOKENIZER = Part(["tokenizer.json"])
# The quantised weights are a quarter of the size, and as fast.
_WEIGHTS = Part(
    ["onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx"]
)
_POOLING = "1_Pooling/config.json"
_PARTS = (_TOKENIZER, _WEIGHTS, Part([_POOLING], needed=False))
_TEXTS_IN_A_TURN = 8  # callers take turns, and one that is cancelled takes no more

# One thread for all models, so that the proxy keeps a core.
_worker = ThreadPoolExecutor(1, thread_name_prefix="onnx")

log = structlog.get_logger(__name__)


class Onnx(Embedder):
    endpoint = "https://huggingface.co"
    is_local = True

    def __init__(self, settings: ProviderSettings, downloads: Path) -> None:
        super().__init__(settings)
        self._downloads = downloads
        self._encoders: dict[str, asyncio.Task[Encoder]] = {}

    @property
    def needs_key(self) -> bool:
        return False

    def check_model(self, model: str) -> None:
        if folder := _as_folder(model):
            _TOKENIZER.file_in(folder)
            _WEIGHTS.file_in(folder)

    async def embed(self, link: Link, model: str, query: str, passages: list[str]) -> list[Vector]:
        encoder = await self._encoder(link, model)
        vectors = []
        for batch in batches([query, *passages], _TEXTS_IN_A_TURN):
            vectors += await _on_the_worker(partial(encoder.encode, batch), "failed to run")
        return vectors

    async def _encoder(self, link: Link, model: str) -> Encoder:
        if model not in self._encoders:
            self._encoders[model] = asyncio.create_task(self._obtain(link, model))
            self._encoders[model].add_done_callback(partial(self._forget_if_failed, model))
        loading = self._encoders[model]
        if not loading.done():
            await asyncio.wait([loading])  # unlike a plain await, this leaves it be if cancelled
        return loading.result()

    async def _obtain(self, link: Link, model: str) -> Encoder:
        try:
            if folder := _as_folder(model):
                return await _load(folder)
            return await load_from_hub(link, model, _PARTS, self._downloads, _load)
        except SettingsError as error:
            raise ProviderError(Fault.UNAVAILABLE, str(error)) from error
        except OSError as error:
            raise ProviderError(Fault.UNAVAILABLE, "the model could not be saved") from error

    def _forget_if_failed(self, model: str, loading: asyncio.Task[Encoder]) -> None:
        if loading.cancelled():
            del self._encoders[model]
        elif error := loading.exception():
            del self._encoders[model]
            # Its caller may have gone, and would not be told the cause in any case.
            cause = repr(error.__cause__) if error.__cause__ else None
            log.warning("a model is not ready", model=model, error=str(error), cause=cause)


def _as_folder(model: str) -> Path | None:
    """None for a hub's name, which a relative path could not be told from."""
    if model.startswith(("/", "~")):
        return Path(os.path.expanduser(model))  # noqa: PTH111  (Path's raises for a strange user)
    if is_hub_name(model):
        return None
    raise SettingsError(
        f"{model!r} is neither a hub's name, such as Xenova/all-MiniLM-L6-v2, "
        "nor a folder that starts with / or ~"
    )


async def _load(folder: Path) -> Encoder:
    def load() -> Encoder:
        from gateway.models.encoder import Encoder

        return Encoder(_TOKENIZER.file_in(folder), _WEIGHTS.file_in(folder), folder / _POOLING)

    return await _on_the_worker(load, "could not be loaded")


async def _on_the_worker[Result](job: Callable[[], Result], otherwise: str) -> Result:
    try:
        return await asyncio.get_running_loop().run_in_executor(_worker, job)
    except Exception as error:  # the errors of onnxruntime and tokenizers share no narrower class
        raise ProviderError(Fault.UNAVAILABLE, f"the model {otherwise}") from error
