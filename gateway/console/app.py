"""The console's routes on the admin listener."""

from importlib.resources import files
from pathlib import PurePath

from aiohttp import web

from gateway import __version__
from gateway.api.calls import Call, needs
from gateway.api.wire import json_response
from gateway.console import accounts, audit, policies, providers, sessions
from gateway.console.browsers import add_headers, own_pages_only
from gateway.console.editor import EDITOR, Editor
from gateway.console.routes import Reply, changes, reads, record
from gateway.console.verifying import verify
from gateway.settings.services import ROLES
from policy import Reason

_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}


def add_console(app: web.Application, editor: Editor) -> None:
    app[EDITOR] = editor
    app.middlewares.append(own_pages_only)
    app.on_response_prepare.append(add_headers)
    app.add_routes(_assets())
    app.add_routes(
        [
            web.post("/admin/session", _sign_in),
            web.get("/admin/session", reads(_whoami)),
            web.delete("/admin/session", _sign_out),
            web.get("/admin/overview", reads(audit.overview)),
            web.get("/admin/audit", reads(audit.records)),
            web.get("/admin/audit/requests/{id}", reads(audit.request)),
            web.get("/admin/audit/chains", reads(audit.chains)),
            web.post("/admin/audit/verify", reads(verify)),
            web.get("/admin/policies", reads(policies.show)),
            web.post("/admin/policies/{name}/check", reads(policies.check)),
            web.post("/admin/policies/{name}/replay", reads(policies.preview)),
            web.patch("/admin/policies/{name}", changes(policies.save)),
            web.get("/admin/providers", reads(providers.show)),
            web.patch("/admin/providers", changes(providers.switch_all)),
            web.patch("/admin/providers/{name}", changes(providers.switch)),
            web.put("/admin/providers/{name}/key", changes(providers.set_key)),
            web.put(f"/admin/roles/{{role:{'|'.join(ROLES)}}}", changes(providers.set_order)),
            web.get("/admin/keys", reads(accounts.show_keys)),
            web.post("/admin/keys", changes(accounts.create_key)),
            web.post("/admin/keys/revoke", changes(accounts.revoke_key, urgent=True)),
            web.get("/admin/wallets", reads(accounts.show_wallets)),
            web.post("/admin/wallets", changes(accounts.top_up)),
            web.post("/admin/reload", changes(_reload)),
        ]
    )


def _assets() -> list[web.RouteDef]:
    """A route for each file, so that no request names a path on disk."""
    return [
        _asset(each.name, each.read_bytes())
        for each in (files(__package__) / "static").iterdir()
        if PurePath(each.name).suffix in _TYPES
    ]


def _asset(name: str, content: bytes) -> web.RouteDef:
    kind = _TYPES[PurePath(name).suffix]

    async def serve(request: web.Request) -> web.Response:
        return web.Response(body=content, content_type=kind, charset="utf-8")

    return web.get("/" if name == "index.html" else f"/static/{name}", serve)


async def _whoami(call: Call) -> Reply:
    identity = call.caller.identity
    return {
        "name": identity.name,
        "may_edit": "admin" in identity.scopes,
        "release": __version__,
        "reasons": list(Reason),
    }


@needs("audit", via="admin", quiet=True)
async def _sign_in(call: Call) -> web.Response:
    response = json_response(await _whoami(call))
    sessions.begin(call.request, response)
    record(call, "signed_in")
    return response


async def _sign_out(request: web.Request) -> web.Response:
    response = json_response({})
    sessions.end(request, response)
    return response


async def _reload(call: Call) -> Reply:
    record(call, "reload_asked")
    return await call.request.app[EDITOR].reload()
