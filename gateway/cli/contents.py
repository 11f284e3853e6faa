"""Gets `/contents` replies for a command: from this process, or from EGRESSGATE_URL."""

import contextlib
import json
import os
from typing import Any

from gateway.api.contents import Json, read_contents
from gateway.api.contents_request import MAX_URLS, ContentsRequest, TextOptions
from gateway.core import open_core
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

_SERVER_BOUNDS = Bounds(timeout_seconds=600, max_bytes=2**31)


async def get_contents(
    settings: Settings, urls: list[str], text: Json, client: str | None
) -> list[Json]:
    server, key = os.environ.get("EGRESSGATE_URL"), os.environ.get("EGRESSGATE_API_KEY")
    if not server:
        return [await _read_here(settings, urls, text, client)]
    if not (key and key.strip().isprintable()):
        raise SettingsError("EGRESSGATE_URL is set, so EGRESSGATE_API_KEY must hold a key")
    if client:
        raise SettingsError("--client: with EGRESSGATE_URL set, the key decides who is calling")
    batches = [urls[start : start + MAX_URLS] for start in range(0, len(urls), MAX_URLS)]
    return [
        await _post(settings, server, key.strip(), {"urls": batch, "text": text})
        for batch in batches
    ]


async def _read_here(settings: Settings, urls: list[str], text: Json, client: str | None) -> Json:
    async with open_core(settings) as core:
        identity = core.roster.named(client, [key.grant for key in await core.keys.active()])
        if "contents" not in identity.scopes:
            raise Failure(f'the client {identity.name} lacks the "contents" scope')
        caller = Caller(identity, new_request_id(), "cli")
        asked = ContentsRequest.model_construct(urls=urls, text=TextOptions(**text))
        reply, facts = await read_contents(core, caller, asked)
        core.recorder.request(caller, "fetch", 200, served=bool(reply["results"]), **facts)
        return reply


async def _post(settings: Settings, server: str, key: str, body: Json) -> Any:
    try:
        url = Url.parse(f"{server.strip().rstrip('/')}/contents")
    except InvalidDestination as error:
        raise SettingsError(f"EGRESSGATE_URL: {error}") from None
    caller = Caller(
        Identity("local", EndpointGrant("server", url.destination)), new_request_id(), "cli"
    )
    # That server judges and records the pages; this call is only how we reach it.
    direct = settings.network.model_copy(update={"upstream_proxy": None})
    async with (
        open_network(direct, OwnEndpoints(), NoRecords()) as network,
        contextlib.aclosing(GuardedClient(network.guard)) as client,
    ):
        try:
            response = await client.fetch(
                str(url),
                caller,
                headers={"x-api-key": key, "Content-Type": "application/json"},
                body=json.dumps(body).encode(),
                bounds=_SERVER_BOUNDS,
            )
            reply = json.loads(response.body)
        except EgressError as error:
            raise Failure(f"EGRESSGATE_URL: {error}") from error
        except ValueError:
            reply = None
    if not isinstance(reply, dict) or not reply.keys() & {"statuses", "error"}:
        raise Failure(f"EGRESSGATE_URL: {url} is not an egressgate API (status {response.status})")
    if "error" in reply:
        raise Failure(f"{url} answered {response.status}: {reply['error']}")
    return reply
