"""The calls that we make of Cohere's SDK.

Its tokenizer and dataset calls pass the injected client by, and so the guard: never add them.
"""

from collections.abc import AsyncIterator, Sequence
from typing import Any, cast

from cohere import (
    AsyncClientV2,
    ChatMessages,
    ContentDeltaV2ChatStreamResponse,
    EmbedInputType,
    JsonObjectResponseFormatV2,
    MessageEndV2ChatStreamResponse,
    SystemChatMessageV2,
    UserChatMessageV2,
)
from pydantic import BaseModel

from gateway.models.chat import ended_early
from gateway.models.embedder import Vector
from gateway.models.service import Completion, OnText, Prompt
from gateway.models.transport import NOWHERE, Client, Screen, client_over
from gateway.providers.faults import Fault, ProviderError, reading_a_reply
from gateway.providers.link import Link

_EVENTS: dict[str, type[BaseModel]] = {
    "content-delta": ContentDeltaV2ChatStreamResponse,
    "message-end": MessageEndV2ChatStreamResponse,
}
_FAILED_FINISHES = {"ERROR": Fault.UNAVAILABLE, "TIMEOUT": Fault.TIMEOUT}


class Sdk:
    def __init__(self, link: Link, model: str) -> None:
        self._link, self._model = link, model

    async def chat(self, prompt: Prompt) -> Completion:
        with reading_a_reply():
            reply = await self._client().chat(**self._chat_request(prompt))
            text = "".join(item.text for item in reply.message.content or () if item.type == "text")
            return _completion(text, reply.finish_reason)

    async def stream(self, prompt: Prompt, on_text: OnText) -> Completion:
        http = client_over(self._link, _readable_event)
        events = _sdk_over(http).chat_stream(**self._chat_request(prompt))
        pieces, ending = [], None
        try:
            async for event in cast(AsyncIterator[Any], events):
                with reading_a_reply():
                    ends = event.type == "message-end"
                    ending = event.delta if ends else ending
                    piece = None if ends else event.delta.message.content.text
                if piece:
                    pieces.append(piece)
                    await on_text(piece)
        finally:
            # Closed from above, the SDK would leave its inner generators to the garbage collector.
            await http.aclose()
            async for _ in events:
                pass
        if ending is None:
            raise ended_early()
        return _completion("".join(pieces), "ERROR" if ending.error else ending.finish_reason)

    async def embed(self, texts: Sequence[str], input_type: EmbedInputType) -> list[Vector]:
        vectors: list[Vector] = []

        def take_vectors(reply: Any) -> Any:
            """The SDK would hold the event loop for 170 ms a batch, to look at each number."""
            vectors.extend(reply["embeddings"].pop("float"))
            return reply

        await self._client(take_vectors).embed(
            model=self._model,
            input_type=input_type,
            texts=texts,
            embedding_types=["float"],
            truncate="END",
        )
        if len(vectors) != len(texts):
            raise ProviderError(Fault.MALFORMED)
        return vectors

    async def rerank(self, query: str, texts: Sequence[str]) -> list[float]:
        with reading_a_reply():
            reply = await self._client().rerank(model=self._model, query=query, documents=texts)
            by_index = {result.index: result.relevance_score for result in reply.results}
            return [min(1.0, max(0.0, by_index[index])) for index in range(len(texts))]

    def _client(self, screen: Screen | None = None) -> AsyncClientV2:
        return _sdk_over(client_over(self._link, screen))

    def _chat_request(self, prompt: Prompt) -> dict[str, Any]:
        messages: ChatMessages = [UserChatMessageV2(content=prompt.user)]
        if prompt.system:
            messages.insert(0, SystemChatMessageV2(content=prompt.system))
        request = {"model": self._model, "messages": messages, "max_tokens": prompt.max_tokens}
        if prompt.schema is not None:
            request["response_format"] = JsonObjectResponseFormatV2(json_schema=prompt.schema)
        return request


def _sdk_over(http: Client) -> AsyncClientV2:
    return AsyncClientV2(
        "the link adds the key",
        base_url=NOWHERE,
        httpx_client=http,
        max_retries=0,
        log_warning_experimental_features=False,
    )


def _readable_event(event: Any) -> Any:
    """The SDK would log an event that it cannot read, text and all, and go on without it."""
    if shape := _EVENTS.get(event["type"]):
        shape.model_validate(event)
        return event
    return None


def _completion(text: str, finish_reason: str) -> Completion:
    if fault := _FAILED_FINISHES.get(finish_reason):
        raise ProviderError(fault, "it failed while writing")
    return Completion(text, cut=finish_reason == "MAX_TOKENS")
