"""`/answer`, and `/chat/completions`, which is the same in OpenAI's shape."""

import time

import orjson

from gateway.exa.replies import DONE, Send, closing_fields, delta, hit_fields
from gateway.exa.requests import MAX_PROMPT_CHARACTERS, AnswerRequest, ChatRequest, Json, validated
from gateway.exa.wishes import country_of, schema_of
from gateway.providers.shapes import Depth, Question
from gateway.search import answers
from gateway.search.billing import billed
from gateway.search.errors import BadRequest
from gateway.search.inquiry import Inquiry

_DEPTHS: dict[str | None, Depth] = {
    "exa-fast": "fast",
    "exa-pro": "pro",
    "exa-research": "research",
}


async def answer(inquiry: Inquiry, asked: AnswerRequest, send: Send | None) -> Json:
    send, price, streamed = send if asked.stream else None, inquiry.desk.till.prices.answer, False
    schema = schema_of(asked.output_schema, "outputSchema")
    depth, country = _DEPTHS.get(asked.model, "default"), country_of(asked.user_location)
    question = Question(asked.query, depth, asked.system_prompt, country=country)

    async def send_text(text: str) -> None:
        nonlocal streamed
        if send:
            streamed, inquiry.cost = True, price  # hanging up before the last word saves nothing
            await send(delta(text))

    async with billed(inquiry, {"answer": price}):
        written = await answers.answer(
            inquiry, question, schema, send and send_text, with_text=bool(asked.text)
        )
        if not inquiry.is_free("answer"):
            inquiry.cost = price
    citations = [
        hit_fields(source)
        | ({"text": source.page.document.text} if asked.text and source.page else {})
        for source in written.sources
    ]
    inquiry.facts["results"] = len(citations)
    closing = closing_fields(inquiry)
    if written.suggestions_html:
        closing["searchSuggestionsHtml"] = written.suggestions_html
    if send:
        if not streamed:
            await send(delta(_as_text(written.content)))
        await send({"citations": citations})
        await send(closing)
    return {"answer": written.content, "citations": citations, **closing}


async def chat(inquiry: Inquiry, asked: ChatRequest, send: Send | None) -> Json:
    head = {
        "id": inquiry.caller.request_id,
        "created": int(time.time()),
        "model": asked.model or "exa",
    }
    send = send if asked.stream else None

    async def send_chunk(event: Json | str) -> None:
        if send and isinstance(event, dict) and "choices" in event:
            await send({**head, "object": "chat.completion.chunk", **event})

    reply = await answer(inquiry, _as_answer_request(asked), send_chunk)
    message = {
        "role": "assistant",
        "content": _as_text(reply.pop("answer")),
        "citations": reply["citations"],
    }
    cut = any(notice.code == "TRUNCATED" for notice in inquiry.warnings)
    choice = {"index": 0, "finish_reason": "length" if cut else "stop"}
    if send:
        await send_chunk(
            {"choices": [choice | {"delta": {"citations": reply["citations"]}}], **reply}
        )
        await send(DONE)
    return {
        **head,
        "object": "chat.completion",
        "choices": [choice | {"message": message}],
        **reply,
    }


def _as_answer_request(asked: ChatRequest) -> AnswerRequest:
    """As at Exa, the last message is the whole question."""
    if not (question := asked.messages[-1].words).strip():
        raise BadRequest("messages: the last one must have some text.", "INVALID_REQUEST_BODY")
    systems = [each.words for each in asked.messages[:-1] if each.role in ("system", "developer")]
    system = "\n\n".join(filter(None, (asked.system_prompt, *systems)))
    for name, text in (("the last one", question), ("the system prompt", system)):
        if len(text) > MAX_PROMPT_CHARACTERS:
            problem = f"messages: {name} is over {MAX_PROMPT_CHARACTERS:,} characters."
            raise BadRequest(problem, "INVALID_REQUEST_BODY")
    shape = (asked.response_format or {}).get("json_schema")
    any_object = (
        {"type": "object"} if (asked.response_format or {}).get("type") == "json_object" else None
    )
    body = {
        "query": question,
        "systemPrompt": system or None,
        "outputSchema": asked.output_schema
        or (shape.get("schema") if isinstance(shape, dict) else any_object),
        "model": asked.model,
        "stream": asked.stream,
        "text": asked.text,
        "userLocation": asked.user_location,
    }
    return validated(AnswerRequest, body)


def _as_text(content: object) -> str:
    return content if isinstance(content, str) else orjson.dumps(content).decode()
