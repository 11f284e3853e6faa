"""Exa's routes over HTTP: JSON, or a stream of server-sent events."""

import contextlib
import json

from aiohttp import web
from aiohttp.typedefs import Handler

from gateway.api.calls import Call, needs
from gateway.api.wire import json_response, read_json, usual_headers
from gateway.exa.errors import ApiError, as_api_error
from gateway.exa.operations import OPERATIONS, perform
from gateway.exa.requests import Json


def exa_route(path: str) -> Handler:
    @needs(OPERATIONS[path].scope)
    async def handle(call: Call) -> web.StreamResponse:
        stream, body = _Stream(call), await read_json(call.request)
        try:
            reply = await perform(call.inquiry, path, body, stream.send, call.request.headers)
        except Exception as error:
            if stream.response is None:
                raise
            call.failure = as_api_error(error, call.caller.request_id)
            await stream.send(_error_event(call.failure, call.caller.request_id))
            stream.break_off()
            return stream.response
        return json_response(reply) if stream.response is None else stream.response

    return handle


async def not_offered(request: web.Request) -> web.Response:
    offered = ", ".join(OPERATIONS)
    raise ApiError(400, "FEATURE_DISABLED", f"Of Exa's API, this gateway offers {offered}.")


class _Stream:
    def __init__(self, call: Call) -> None:
        self._request, self._request_id = call.request, call.caller.request_id
        self._inquiry = call.inquiry
        self.response: web.StreamResponse | None = None

    async def send(self, event: Json | str) -> None:
        # In ASCII, since a raw U+2028 makes async exa-py lose the event.
        data = event if isinstance(event, str) else json.dumps(event, separators=(",", ":"))
        with contextlib.suppress(ConnectionError):  # aiohttp is about to cancel this task
            if self.response is None:
                self._inquiry.streaming = True
                headers = {"Content-Type": "text/event-stream", "X-Accel-Buffering": "no"}
                self.response = web.StreamResponse(
                    headers=headers | usual_headers(self._request_id)
                )
                await self.response.prepare(self._request)
            await self.response.write(f"data: {data}\n\n".encode())

    def break_off(self) -> None:
        """Most clients ignore an error event, and would take half an answer for the whole."""
        if transport := self._request.transport:
            transport.close()


def _error_event(error: ApiError, request_id: str) -> Json:
    """It has the shapes of `/search`, of `/answer` and of OpenAI at once."""
    said = {"code": error.tag, "message": str(error)}
    return {
        "type": "error",
        "error": said,
        "tag": "ERROR",
        "payload": {"error": said, "requestId": request_id},
    }
