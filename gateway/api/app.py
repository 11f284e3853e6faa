"""The routes of the API and admin listeners."""

from aiohttp import web

from gateway.api.board import Board
from gateway.api.contents import contents
from gateway.api.metrics import BOARD, metrics
from gateway.api.wire import CORE, MAX_BODY_BYTES, ApiError, exa_errors, json_response
from gateway.core import Core


def api_app(core: Core) -> web.Application:
    return _app(
        core,
        web.post(_any_slashes("contents"), contents),
        web.get("/healthz", _alive),
        web.get("/readyz", _ready),
    )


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
