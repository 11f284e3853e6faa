"""JSON in and out, in Exa's shapes, and the middleware that makes every error one of them."""

import asyncio
import contextlib
from collections.abc import Mapping

import orjson
from aiohttp import web
from aiohttp.http_exceptions import HttpProcessingError
from aiohttp.typedefs import Handler

from gateway.audit.redact import redact_url
from gateway.core import Core
from gateway.exa.errors import ApiError, as_api_error
from policy.net.identity import new_request_id

MAX_BODY_BYTES = 1024 * 1024
_BODY_SECONDS = 15

CORE = web.AppKey("core", Core)
REQUEST_ID = web.RequestKey("request_id", str)


def json_response(
    body: object, status: int = 200, headers: Mapping[str, str] | None = None
) -> web.Response:
    return web.Response(
        body=orjson.dumps(body), status=status, headers=headers, content_type="application/json"
    )


async def read_body(request: web.Request) -> bytes:
    try:
        arrived = request.content.is_eof()  # as most have, and a timer is not free
        async with contextlib.nullcontext() if arrived else asyncio.timeout(_BODY_SECONDS):
            return (await request.read()).removeprefix(b"\xef\xbb\xbf")
    except web.HTTPRequestEntityTooLarge:
        message = f"The request body is over the limit of {MAX_BODY_BYTES} bytes."
        raise ApiError(413, "INVALID_REQUEST_BODY", message) from None
    except TimeoutError:
        raise ApiError(408, "INVALID_REQUEST", "The request body did not arrive in time.") from None
    except web.RequestPayloadError, HttpProcessingError, ConnectionError:
        message = "The request body is cut short, or is not in the encoding that it claims."
        raise ApiError(400, "INVALID_REQUEST_BODY", message) from None


async def read_json(request: web.Request) -> object:
    try:
        return orjson.loads(await read_body(request))
    except orjson.JSONDecodeError as error:
        raise ApiError(400, "INVALID_REQUEST_BODY", f"The body is not JSON: {error}.") from None


def usual_headers(request_id: str) -> dict[str, str]:
    return {
        "X-Request-Id": request_id,
        "X-Content-Type-Options": "nosniff",
        "Cache-Control": "no-store",
    }


@web.middleware
async def exa_errors(request: web.Request, handler: Handler) -> web.StreamResponse:
    request_id = request[REQUEST_ID] = new_request_id()
    try:
        response = await handler(request)
    except Exception as caught:
        response = error_response(_as_error(caught, request), request_id, request.path)
    response.headers.update(usual_headers(request_id))
    return response


def error_response(error: ApiError, request_id: str, path: str = "") -> web.Response:
    body: dict[str, object] = {"requestId": request_id, "error": str(error), "tag": error.tag}
    if "/chat/completions" in path:  # OpenAI's clients show only `error.message`
        body["error"] = {"message": str(error), "code": error.tag}
    elif path.lstrip("/").startswith(("v1/", "v2/")):  # Firecrawl's
        body |= {"success": False, "code": error.tag}
    return json_response(body, error.status, error.headers)


def _as_error(error: Exception, request: web.Request) -> ApiError:
    match error:
        case web.HTTPMethodNotAllowed():
            allowed = ", ".join(sorted(error.allowed_methods))
            return ApiError(405, "INVALID_REQUEST", f"Use {allowed} here.", {"Allow": allowed})
        case web.HTTPNotFound():
            path = redact_url(request.path[:100])
            return ApiError(404, "NOT_FOUND", f"This listener has no route {path}.")
    return as_api_error(error, request[REQUEST_ID])
