"""Gemini, grounded in Google Search. Its terms forbid caching an answer or fetching its sources."""

from typing import Any

from gateway.providers.faults import Fault, ProviderError
from gateway.providers.link import Link
from gateway.providers.service import Answerer, Reply
from gateway.providers.services.asking import instructions
from gateway.providers.services.deep_research import research
from gateway.providers.services.reading import answer_from, at, listed, seconds_in, unfinished
from gateway.providers.shapes import Answer, Hit, Question

# These reject a response schema beside the search tool.
_OLDER_MODELS = ("gemini-1", "gemini-2")


class Gemini(Answerer):
    endpoint = "https://generativelanguage.googleapis.com"
    key_variable = "GEMINI_API_KEY"
    citations_may_be_read = False
    auth_header = "x-goog-api-key"

    def failure(self, reply: Reply) -> ProviderError | None:
        details = listed(at(reply.json, "error", "details"))
        if any(at(detail, "reason") == "API_KEY_INVALID" for detail in details):
            return ProviderError(Fault.BAD_KEY)
        if reply.status == 404:
            remedy = "check model, research_agent and api_version"
            return ProviderError(Fault.UNAVAILABLE, f"status 404; {remedy}")
        if reply.status == 429:
            return _exhausted(details)
        return super().failure(reply)

    async def answer(self, link: Link, question: Question) -> Answer:
        if question.depth == "research":
            return await research(link, self.settings, question)
        path = f"/{self.settings.api_version}/models/{self.settings.model}:generateContent"
        reply = await link.post(path, self._request(question))
        if at(reply, "promptFeedback", "blockReason"):
            raise unfinished()
        candidate = reply["candidates"][0]
        if candidate["finishReason"] != "STOP":
            raise unfinished()
        parts = listed(at(candidate, "content", "parts"))
        text = "".join(part.get("text", "") for part in parts if not part.get("thought"))
        grounding = candidate.get("groundingMetadata")
        # No snippets: the passages that it ties to a source are the model's words.
        sources = [at(chunk, "web") for chunk in listed(at(grounding, "groundingChunks"))]
        citations = [Hit(web["uri"], web.get("title", "")) for web in sources if at(web, "uri")]
        answer = answer_from(text, citations)
        suggestions = at(grounding, "searchEntryPoint", "renderedContent")
        return (
            answer._replace(suggestions_html=suggestions)
            if isinstance(suggestions, str)
            else answer
        )

    def _request(self, question: Question) -> dict[str, object]:
        takes_schema = not self.settings.model.startswith(_OLDER_MODELS)
        body: dict[str, object] = {
            "contents": [{"role": "user", "parts": [{"text": question.text}]}],
            "tools": [{"googleSearch": {}}],
        }
        if text := instructions(question, with_schema=not takes_schema):
            body["systemInstruction"] = {"role": "user", "parts": [{"text": text}]}
        if takes_schema and question.schema is not None:
            body["generationConfig"] = {
                "responseMimeType": "application/json",
                "responseJsonSchema": question.schema,
            }
        return body


def _exhausted(details: list[Any]) -> ProviderError:
    quotas = [quota for detail in details for quota in listed(at(detail, "violations"))]
    if any("PerDay" in str(at(quota, "quotaId")) for quota in quotas):
        return ProviderError(Fault.QUOTA)
    waits = filter(None, (seconds_in(at(detail, "retryDelay")) for detail in details))
    return ProviderError(Fault.RATE_LIMITED, retry_after=max(waits, default=None))
