"""JSON in and out, in Exa's shapes, and the middleware that makes every error one of them."""

import asyncio
from collections.abc import Mapping
from typing import TypeVar

import orjson
import structlog
from aiohttp import web
from aiohttp.http_exceptions import HttpProcessingError
from aiohttp.typedefs import Handler
from pydantic import BaseModel, ValidationError

from gateway.accounts.till import NoMoreCredits
from gateway.audit.redact import printable
from gateway.core import Core
from gateway.store.database import DatabaseError
from policy.net.identity import new_request_id

log = structlog.get_logger()

MAX_BODY_BYTES = 1024 * 1024
_BODY_SECONDS = 15
_MAX_PROBLEMS_SHOWN = 5

CORE = web.AppKey("core", Core)
REQUEST_ID = web.RequestKey("request_id", str)
Model = TypeVar("Model", bound=BaseModel)


class ApiError(Exception):
    """The message holds the remedy, since some SDKs drop the tag."""

    def __init__(
        self, status: int, tag: str, message: str, headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(message)
        self.status, self.tag, self.headers = status, tag, headers


def json_response(
    body: object, status: int = 200, headers: Mapping[str, str] | None = None
) -> web.Response:
    return web.Response(
        body=orjson.dumps(body), status=status, headers=headers, content_type="application/json"
    )


async def read_body(request: web.Request, model: type[Model]) -> Model:
    try:
        async with asyncio.timeout(_BODY_SECONDS):
            body = await request.read()
        return model.model_validate_json(body.removeprefix(b"\xef\xbb\xbf"))
    except web.HTTPRequestEntityTooLarge:
        message = f"The request body is over the limit of {MAX_BODY_BYTES} bytes."
        raise ApiError(413, "INVALID_REQUEST_BODY", message) from None
    except TimeoutError:
        raise ApiError(408, "INVALID_REQUEST", "The request body did not arrive in time.") from None
    except (web.RequestPayloadError, HttpProcessingError, ConnectionError):
        message = "The request body is cut short, or is not in the encoding that it claims."
        raise ApiError(400, "INVALID_REQUEST_BODY", message) from None
    except ValidationError as error:
        raise ApiError(400, "INVALID_REQUEST_BODY", _describe(error)) from None


def _describe(error: ValidationError) -> str:
    problems = []
    for problem in error.errors(include_input=False)[:_MAX_PROBLEMS_SHOWN]:
        field = ".".join(map(str, problem["loc"]))
        message = problem["msg"].removeprefix("Value error, ")
        problems.append(f"{field}: {message}" if field else message)
    return f"Invalid request body: {'; '.join(problems)}."


@web.middleware
async def exa_errors(request: web.Request, handler: Handler) -> web.StreamResponse:
    request_id = request[REQUEST_ID] = new_request_id()
    try:
        response = await handler(request)
    except Exception as caught:
        response = error_response(as_api_error(caught, request), request_id)
    response.headers["X-Request-Id"] = request_id
    response.headers["X-Content-Type-Options"] = "nosniff"
    response.headers["Cache-Control"] = "no-store"
    return response


def error_response(error: ApiError, request_id: str) -> web.Response:
    body = {"requestId": request_id, "error": str(error), "tag": error.tag}
    return json_response(body, error.status, error.headers)


def as_api_error(error: Exception, request: web.Request) -> ApiError:
    match error:
        case ApiError():
            return error
        case NoMoreCredits():
            return ApiError(402, "NO_MORE_CREDITS", str(error))
        case DatabaseError():
            message = "The gateway's database cannot be used. Nothing was charged; try again."
            return ApiError(503, "SERVICE_OVERLOADED", message, {"Retry-After": "1"})
        case web.HTTPMethodNotAllowed():
            allowed = ", ".join(sorted(error.allowed_methods))
            return ApiError(405, "INVALID_REQUEST", f"Use {allowed} here.", {"Allow": allowed})
        case web.HTTPNotFound():
            path = printable(request.path[:100])
            return ApiError(404, "NOT_FOUND", f"This listener has no route {path}.")
    log.error("a request failed", request_id=request[REQUEST_ID], exc_info=error)
    return ApiError(500, "INTERNAL_ERROR", "The gateway failed. Its log has this request's id.")
