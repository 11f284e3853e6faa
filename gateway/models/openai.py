"""Chat and embeddings in OpenAI's wire format, which OpenRouter, Ollama and llama.cpp speak too."""

from typing import Any

import orjson

from gateway.models.chat import ChatWriter, ended_early
from gateway.models.embedder import Embedder, Vector, batches
from gateway.models.openai_strict import fits_strict_mode
from gateway.models.service import Completion, OnText, Prompt
from gateway.providers.faults import Fault, ProviderError, reading_a_reply
from gateway.providers.link import Link
from gateway.providers.service import Reply, Service
from policy import Url

_CHAT = "/chat/completions"
_BATCH_SIZE = 64  # keeps the longest texts within OpenAI's 300,000 tokens a call
_OPENAI_DOMAINS = (".openai.com", ".openai.azure.com")
_NAMED_FAULTS = {
    "insufficient_quota": Fault.QUOTA,
    "invalid_api_key": Fault.BAD_KEY,
    "rate_limit_exceeded": Fault.RATE_LIMITED,
    "context_length_exceeded": Fault.REJECTED,
}


class OpenAi(ChatWriter, Embedder):
    endpoint = "https://api.openai.com/v1"
    key_variable = "OPENAI_API_KEY"

    @property
    def needs_key(self) -> bool:
        return self.settings.endpoint in (None, self.endpoint)

    @property
    def max_tokens_field(self) -> str:
        """OpenAI's reasoning models refuse the old name, and other servers may ignore the new."""
        host = Url.parse(self.settings.endpoint or self.endpoint).destination.host
        usual = "max_completion_tokens" if host.endswith(_OPENAI_DOMAINS) else "max_tokens"
        return self.settings.max_tokens_field or usual

    def failure(self, reply: Reply) -> ProviderError | None:
        error = reply.json.get("error") if isinstance(reply.json, dict) else None
        if error and reply.status == 200:
            return self._failure_under_way(error)
        return _named_failure(error) or super().failure(reply)

    async def chat(
        self, link: Link, model: str, prompt: Prompt, on_text: OnText | None
    ) -> Completion:
        request: dict[str, Any] = {"model": model, "messages": _messages(prompt)}
        request[self.max_tokens_field] = prompt.max_tokens
        if prompt.schema is not None:
            request["response_format"] = _response_format(prompt.schema)
        if on_text is None:
            return self._completion(await link.post(_CHAT, request))
        return await self._stream(link, request, on_text)

    async def embed(self, link: Link, model: str, query: str, passages: list[str]) -> list[Vector]:
        vectors = []
        for batch in batches([query, *passages], _BATCH_SIZE):
            request = {"model": model, "input": batch, "encoding_format": "float"}
            reply = await link.post("/embeddings", request)
            with reading_a_reply():
                by_index = {item["index"]: item["embedding"] for item in reply["data"]}
                vectors += [by_index[index] for index in range(len(batch))]
        return vectors

    async def _stream(self, link: Link, request: dict[str, Any], on_text: OnText) -> Completion:
        pieces: list[str] = []
        finish_reason: str | None = None

        async def on_data(data: bytes) -> None:
            nonlocal finish_reason
            piece, reason = self._delta(data)
            finish_reason = finish_reason or reason
            if piece:
                pieces.append(piece)
                await on_text(piece)

        whole = await link.events(_CHAT, request | {"stream": True}, on_data)
        if whole is not None:
            completion = self._completion(whole)
            if completion.text:
                await on_text(completion.text)
            return completion
        if not finish_reason:
            raise ended_early()
        return Completion("".join(pieces), cut=finish_reason == "length")

    def _completion(self, reply: Any) -> Completion:
        with reading_a_reply():
            text, finish_reason = self._read(reply["choices"][0], "message")
        return Completion(text, cut=finish_reason == "length")

    def _delta(self, data: bytes) -> tuple[str, str | None]:
        """An event's text, and why the stream is finished, if it is."""
        if data.strip() == b"[DONE]":
            return "", "stop"
        with reading_a_reply():
            event = orjson.loads(data or b"{}")
            if error := event.get("error"):
                raise self._failure_under_way(error)
            choices = event.get("choices")  # none in the event that counts the tokens
            return self._read(choices[0], "delta") if choices else ("", None)

    def _read(self, choice: Any, part: str) -> tuple[str, str | None]:
        message, finish_reason = choice.get(part) or {}, choice.get("finish_reason")
        if choice.get("error") or finish_reason == "error":
            raise self._failure_under_way(choice.get("error"))
        if message.get("refusal") or finish_reason == "content_filter":
            raise ProviderError(Fault.REJECTED, "the model declined")
        text = message.get("content") or ""
        if not isinstance(text, str):
            raise TypeError("the content is not text")
        return text, finish_reason

    def _failure_under_way(self, error: object) -> ProviderError:
        """Once 200 has been sent, OpenRouter and llama.cpp put the true status in `code`."""
        match error:
            case {"code": int(status)} if 400 <= status < 600:
                by_status = Service.failure(self, Reply(status, {}, None))
            case _:
                by_status = None
        unexplained = ProviderError(Fault.UNAVAILABLE, "it failed while writing")
        return _named_failure(error) or by_status or unexplained


def _named_failure(error: object) -> ProviderError | None:
    """The failures whose status would mislead."""
    match error:
        case {"code": str(code)} if code in _NAMED_FAULTS:
            return ProviderError(_NAMED_FAULTS[code])
        case {"metadata": {"flagged_input": _}}:  # OpenRouter's 403, which is no bad key
            return ProviderError(Fault.REJECTED, "its moderation flagged the text")
        case {"message": str(message)} if "too large to process" in message:  # llama.cpp's 500
            return ProviderError(Fault.REJECTED, "a text is too long for the model")
    return None


def _messages(prompt: Prompt) -> list[dict[str, str]]:
    system = [{"role": "system", "content": prompt.system}] if prompt.system else []
    return [*system, {"role": "user", "content": prompt.user}]


def _response_format(schema: dict[str, Any]) -> dict[str, Any]:
    described = {"name": "reply", "schema": schema, "strict": fits_strict_mode(schema)}
    return {"type": "json_schema", "json_schema": described}
