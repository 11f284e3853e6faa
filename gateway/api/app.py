"""The routes of the API and admin listeners."""

from aiohttp import web

from gateway.api import firecrawl, searxng
from gateway.api.board import Board
from gateway.api.exa import exa_route, not_offered
from gateway.api.mcp import McpDoor
from gateway.api.metrics import BOARD, metrics
from gateway.api.openapi import openapi
from gateway.api.wire import CORE, MAX_BODY_BYTES, exa_errors, json_response
from gateway.core import Core
from gateway.exa.errors import ApiError
from gateway.exa.operations import OPERATIONS

_NOT_OFFERED = "(?:responses|agent|research|monitors|websets|context|batches)(?:/.*)?"


def api_app(core: Core) -> web.Application:
    mcp = McpDoor()
    app = _app(
        core,
        # A plain path is found at once, and a pattern only by trying each.
        *(
            web.post(form, exa_route(path))
            for path in OPERATIONS
            for form in (path, _any_slashes(path[1:]))
        ),
        *(
            web.route(verb, path, searxng.searxng)
            for path in searxng.ROUTES
            for verb in ("GET", "POST")
        ),
        web.post(_any_slashes("v[12]/scrape"), firecrawl.scrape),
        web.post(_any_slashes("v2/search"), firecrawl.search),
        web.post(_any_slashes("mcp"), mcp.handle),
        web.route("*", _any_slashes(_NOT_OFFERED), not_offered),
        web.get("/openapi.json", openapi),
        web.get("/healthz", _alive),
        web.get("/readyz", _ready),
    )
    app.cleanup_ctx.append(mcp.lifetime)
    return app


def admin_app(core: Core, board: Board | None) -> web.Application:
    app = _app(core, web.get("/metrics", metrics))
    app[BOARD] = board
    return app


def _app(core: Core, *routes: web.RouteDef) -> web.Application:
    app = web.Application(middlewares=[exa_errors], client_max_size=MAX_BODY_BYTES)
    app[CORE] = core
    app.add_routes(routes)
    return app


def _any_slashes(name: str) -> str:
    """A base URL that ends in a slash doubles it, and async exa-py follows no redirect."""
    return f"/{{path:/*{name}/?}}"


async def _alive(request: web.Request) -> web.Response:
    return json_response({"status": "ok"})


async def _ready(request: web.Request) -> web.Response:
    if request.app[CORE].trail.journal.failing:
        raise ApiError(503, "SERVICE_OVERLOADED", "The audit journal cannot be written.")
    return json_response({"status": "ok"})
