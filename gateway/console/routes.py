"""What every route under /admin/ shares: who may call, the reading of input, and the record."""

import asyncio
import functools
from collections.abc import Awaitable, Callable

from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import BaseModel, ConfigDict, ValidationError

from gateway.api.calls import Call, needs
from gateway.api.wire import json_response, read_json
from gateway.console.sessions import key_of
from gateway.exa.errors import ApiError

Reply = dict[str, object]
Answering = Callable[[Call], Awaitable[Reply]]


class Form(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


def reads(answer: Answering) -> Handler:
    """Quiet, so that a live tail does not feed itself."""

    @needs("audit", via="admin", quiet=True, find_key=key_of)
    @functools.wraps(answer)
    async def route(call: Call) -> web.Response:
        return json_response(await answer(call))

    return route


def changes(answer: Answering, *, urgent: bool = False) -> Handler:
    """It must call `record`. Only an urgent change is made while the journal cannot be written."""

    @needs("admin", via="admin", quiet=True, find_key=key_of)
    @functools.wraps(answer)
    async def route(call: Call) -> web.Response:
        if call.core.trail.journal.failing and not urgent:
            message = "The audit journal cannot be written, so nothing was changed."
            raise ApiError(503, "SERVICE_OVERLOADED", message)
        # A caller that leaves must not part a change from its record.
        return json_response(await asyncio.shield(answer(call)))

    return route


def record(call: Call, action: str, **facts: object) -> None:
    caller = call.caller
    who = {"client": caller.identity.name, "via": caller.via, "peer": call.request.remote}
    call.core.recorder.admin(action, request_id=caller.request_id, **who, **facts)


async def body_of[F: Form](call: Call, form: type[F]) -> F:
    return filled(form, await read_json(call.request))


def query_of[F: Form](call: Call, form: type[F]) -> F:
    return filled(form, {name: text for name, text in call.request.query.items() if text})


def filled[F: Form](form: type[F], fields: object) -> F:
    """The error never repeats a value, which may be a key."""
    try:
        return form.model_validate(fields)
    except ValidationError as error:
        problem = error.errors()[0]
        field = ".".join(key for key in problem["loc"] if isinstance(key, str))[:100]
        message = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "model_type":
            message = "the body must be a JSON object"
        message = f"{field}: {message}" if field else message
        raise ApiError(400, "INVALID_REQUEST", message) from None
