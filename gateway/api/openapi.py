"""`GET /openapi.json`, generated from the models of the requests and replies."""

import functools

import orjson
from aiohttp import web
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from gateway import __version__
from gateway.exa.operations import OPERATIONS
from gateway.exa.requests import Json
from gateway.exa.shapes import REPLIES, Error

_STREAMING = ("/search", "/answer", "/chat/completions")
_SUMMARIES = {
    "/search": "Search, and optionally read the results or write from them",
    "/contents": "Read pages",
    "/findSimilar": "Find pages like a given one",
    "/answer": "Answer a question, with citations",
    "/chat/completions": "The same, in OpenAI's shape",
}


async def openapi(request: web.Request) -> web.Response:
    return web.Response(body=_document(), content_type="application/json")


@functools.cache
def _document() -> bytes:
    models: list[type[BaseModel]] = [Error, *REPLIES.values()]
    models += (each.model for each in OPERATIONS.values())
    references, schemas = models_json_schema(
        [(model, "validation") for model in models], ref_template="#/components/schemas/{model}"
    )

    def as_json(model: type) -> Json:
        return {"application/json": {"schema": references[model, "validation"]}}

    paths = {}
    for path, operation in OPERATIONS.items():
        events: Json = {"text/event-stream": {}} if path in _STREAMING else {}
        paths[path] = {
            "post": {
                "summary": _SUMMARIES[path],
                "description": f'The key needs the "{operation.scope}" scope.',
                "requestBody": {"required": True, "content": as_json(operation.model)},
                "responses": {
                    "200": {"description": "Served", "content": as_json(REPLIES[path]) | events},
                    "default": {"description": "Refused or failed", "content": as_json(Error)},
                },
            }
        }
    keys = {
        "apiKey": {"type": "apiKey", "in": "header", "name": "x-api-key"},
        "bearer": {"type": "http", "scheme": "bearer"},
    }
    return orjson.dumps(
        {
            "openapi": "3.1.0",
            "info": {"title": "egressgate", "version": __version__},
            "paths": paths,
            "components": {"schemas": schemas["$defs"], "securitySchemes": keys},
            "security": [{name: []} for name in keys],
        }
    )
