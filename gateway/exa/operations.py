"""The API's jobs by their routes, and the one way in which any of them is done."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any, NamedTuple

from gateway.exa.answer import answer, chat
from gateway.exa.contents import contents
from gateway.exa.forward import Forwarding
from gateway.exa.replies import Send
from gateway.exa.requests import (
    AnswerRequest,
    ChatRequest,
    ContentsRequest,
    Json,
    Request,
    SearchRequest,
    SimilarRequest,
    validated,
)
from gateway.exa.search import search, search_role, similar
from gateway.exa.wishes import note_unused_fields
from gateway.search.inquiry import Inquiry
from gateway.search.routing import seats_of
from gateway.settings.services import Role


class Operation(NamedTuple):
    scope: str
    role: Role
    model: type[Request]
    serve: Callable[[Inquiry, Any, Send | None], Awaitable[Json]]


OPERATIONS = {
    "/search": Operation("search", "search", SearchRequest, search),
    "/contents": Operation("contents", "contents", ContentsRequest, contents),
    "/findSimilar": Operation("search", "search", SimilarRequest, similar),
    "/answer": Operation("answer", "answer", AnswerRequest, answer),
    "/chat/completions": Operation("answer", "answer", ChatRequest, chat),
}


async def perform(
    inquiry: Inquiry,
    path: str,
    body: Any,
    send: Send | None = None,
    headers: Mapping[str, str] | None = None,
) -> Json:
    """The reply, which has also gone through `send` if it was to be a stream."""
    scope, role, model, serve = OPERATIONS[path]
    asked = validated(model, body)
    inquiry.caller = inquiry.caller._replace(scope=scope, user=asked.user_identifier)
    role = inquiry.role = search_role(asked) if isinstance(asked, SearchRequest) else role
    if asked.provider:
        inquiry.pinned[role] = asked.provider
    if any(seat.profile and seat.profile.settings.forward for seat in seats_of(inquiry, role)):
        reply = await Forwarding(inquiry, role, asked, send).run(path, body, headers or {})
    else:
        note_unused_fields(inquiry, asked)
        reply = await serve(inquiry, asked, send)
    return reply if role == "answer" else reply | {"searchTime": inquiry.milliseconds}
