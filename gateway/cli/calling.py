"""Does one of the API's jobs for a command: in this process, or at EGRESSGATE_URL."""

import contextlib
import json
import os
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

from gateway.errors import Failure, SettingsError
from gateway.network import open_network
from gateway.settings import Settings
from policy import InvalidDestination, Url
from policy.grant import EndpointGrant
from policy.net.client import Bounds, GuardedClient
from policy.net.errors import EgressError
from policy.net.identity import Caller, Identity, new_request_id
from policy.net.own import OwnEndpoints
from policy.net.passage import NoRecords

Json = dict[str, Any]
Post = Callable[[str, Json], Awaitable[Json]]
"""Takes a route and a body, and gives the reply. Raises `Failure`."""

_SERVER_BOUNDS = Bounds(timeout_seconds=600, max_bytes=2**31)


def open_api(
    settings: Settings, client: str | None, command: str
) -> contextlib.AbstractAsyncContextManager[Post]:
    server, key = os.environ.get("EGRESSGATE_URL"), os.environ.get("EGRESSGATE_API_KEY")
    if not server:
        return _here(settings, client, command)
    if not (key and key.strip().isprintable()):
        raise SettingsError("EGRESSGATE_URL is set, so EGRESSGATE_API_KEY must hold a key")
    if client:
        raise SettingsError("--client: with EGRESSGATE_URL set, the key decides who is calling")
    return _at_a_server(settings, server.strip().rstrip("/"), key.strip())


@contextlib.asynccontextmanager
async def _here(settings: Settings, client: str | None, command: str) -> AsyncIterator[Post]:
    from gateway.chores import keeping_house
    from gateway.core import open_core
    from gateway.exa.errors import ApiError
    from gateway.exa.operations import OPERATIONS, perform
    from gateway.exa.recording import Call, recorded

    async with open_core(settings) as core, keeping_house(core):
        identity = core.admissions.follow(client)

        async def post(path: str, body: Json) -> Json:
            call = Call(core, Caller(identity, new_request_id(), "cli"))
            try:
                with recorded(call, command, OPERATIONS[path].scope):
                    return await perform(call.inquiry, path, body, exas_headers={})
            except ApiError as error:
                raise _failure(error.tag, str(error)) from None

        yield post


@contextlib.asynccontextmanager
async def _at_a_server(settings: Settings, server: str, key: str) -> AsyncIterator[Post]:
    try:
        grant = EndpointGrant("server", Url.parse(server).destination)
    except InvalidDestination as error:
        raise SettingsError(f"EGRESSGATE_URL: {error}") from None
    caller = Caller(Identity("local", grant), new_request_id(), "cli")
    headers = {"x-api-key": key, "Content-Type": "application/json"}
    # That server judges and records the work; this call is only how we reach it.
    direct = settings.network.model_copy(update={"upstream_proxy": None})
    async with (
        open_network(direct, OwnEndpoints(), NoRecords()) as network,
        contextlib.aclosing(GuardedClient(network.guard)) as client,
    ):

        async def post(path: str, body: Json) -> Json:
            try:
                response = await client.fetch(
                    server + path,
                    caller,
                    headers=headers,
                    body=json.dumps(body).encode(),
                    bounds=_SERVER_BOUNDS,
                )
                reply = json.loads(response.body)
            except EgressError as error:
                raise Failure(f"EGRESSGATE_URL: {error}") from error
            except ValueError:
                reply = None
            if not isinstance(reply, dict) or "requestId" not in reply:
                raise Failure(
                    f"EGRESSGATE_URL: it is not an egressgate API (status {response.status})"
                )
            if "error" in reply:
                raise _failure(
                    str(reply.get("tag")),
                    f"the server answered {response.status}: {reply['error']}",
                )
            return reply

        yield post


def _failure(tag: str, message: str) -> Failure:
    return (
        SettingsError(message)
        if tag.startswith("INVALID_") and tag != "INVALID_API_KEY"
        else Failure(message)
    )
