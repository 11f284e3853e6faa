"""The API's jobs by their routes, and the one way in which any of them is done."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any, NamedTuple

from msgspec.structs import replace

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
from gateway.pages.errors import PageError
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
    exas_headers: Mapping[str, str] | None = None,
) -> Json:
    """The reply, which has also gone through `send` if it was to be a stream.

    Only a request from one of Exa's own clients has `exas_headers`, and may be forwarded.
    """
    scope, role, model, serve = OPERATIONS[path]
    asked = validated(model, body)
    inquiry.caller = replace(inquiry.caller, scope=scope, user=asked.user_identifier)
    role = inquiry.role = search_role(asked) if isinstance(asked, SearchRequest) else role
    if asked.provider:
        inquiry.pinned[role] = asked.provider
    profiles = (seat.profile for seat in seats_of(inquiry, role))
    if exas_headers is not None and any(each and each.settings.forward for each in profiles):
        reply = await Forwarding(inquiry, role, asked, send).run(path, body, exas_headers)
    else:
        note_unused_fields(inquiry, asked)
        reply = await serve(inquiry, asked, send)
    return reply if role == "answer" else reply | {"searchTime": inquiry.milliseconds}


async def read_one(inquiry: Inquiry, url: str, options: Json) -> tuple[Json, Json]:
    """One page from `/contents`, and the whole reply. Raises `PageError` if there is none."""
    reply = await perform(inquiry, "/contents", {"urls": [url], **options})
    if failure := reply["statuses"][0].get("error"):
        raise PageError(failure["tag"], failure["message"], status=failure["httpStatusCode"])
    return reply["results"][0], reply
