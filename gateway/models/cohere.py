"""Chat, embeddings and reranking by Cohere, through its own SDK."""

import asyncio
import importlib
from collections.abc import Sequence
from typing import TYPE_CHECKING

from gateway.models.chat import ChatWriter
from gateway.models.embedder import Embedder, Vector, batches
from gateway.models.service import Completion, OnText, Prompt, Reranker
from gateway.providers.faults import Fault, ProviderError
from gateway.providers.link import Link
from gateway.providers.service import Reply

if TYPE_CHECKING:
    from gateway.models.cohere_sdk import Sdk

_EMBED_BATCH_SIZE = 96
_RERANK_BATCH_SIZE = 1000
_INVALID_TOKEN = 498


class Cohere(ChatWriter, Embedder, Reranker):
    endpoint = "https://api.cohere.com"
    key_variable = "CO_API_KEY"

    _sdk_class: type[Sdk] | None = None

    def failure(self, reply: Reply) -> ProviderError | None:
        if reply.status == _INVALID_TOKEN:
            return ProviderError(Fault.BAD_KEY, f"status {reply.status}")
        return super().failure(reply)

    async def chat(
        self, link: Link, model: str, prompt: Prompt, on_text: OnText | None
    ) -> Completion:
        sdk = await self._sdk(link, model)
        return await (sdk.stream(prompt, on_text) if on_text else sdk.chat(prompt))

    async def embed(self, link: Link, model: str, query: str, passages: list[str]) -> list[Vector]:
        sdk = await self._sdk(link, model)
        vectors = await sdk.embed([query], "search_query")
        for batch in batches(passages, _EMBED_BATCH_SIZE):
            vectors += await sdk.embed(batch, "search_document")
        return vectors

    async def relevances(
        self, link: Link, model: str, query: str, passages: Sequence[str]
    ) -> list[float]:
        sdk = await self._sdk(link, model)
        distinct = [text for text in dict.fromkeys(passages) if text.strip()]
        scores: dict[str, float] = {}
        for batch in batches(distinct, _RERANK_BATCH_SIZE):
            scores.update(zip(batch, await sdk.rerank(query, batch), strict=True))
        return [scores.get(text, 0.0) for text in passages]

    async def _sdk(self, link: Link, model: str) -> Sdk:
        if self._sdk_class is None:
            # The import takes half a second, for which the proxy must not stand still.
            module = await asyncio.to_thread(importlib.import_module, "gateway.models.cohere_sdk")
            self._sdk_class = module.Sdk
        return self._sdk_class(link, model)
