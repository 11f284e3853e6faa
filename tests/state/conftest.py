import asyncio
import contextlib
from collections import Counter

import aiohttp
import pytest

from tests.rig.gateway import Gateway
from tests.rig.servers import reply
from tests.rig.wire import KEY

KEYS = {"agent": KEY, "peer": "peer-key-0123456789", "rival": "rival-key-0123456789"}


def page(text, **headers):
    return reply(text.encode(), **{"Content_Type": "text/plain"} | headers)


def asked(site, path):
    return [request for request in site.requests if request.target == path]


def with_clients(gateway, **peer):
    """`peer` is in the agent's organisation, and `rival` in another."""
    gateway.env |= {"PEER_KEY": KEYS["peer"], "RIVAL_KEY": KEYS["rival"]}
    rival = {"key": "env:RIVAL_KEY", "org": "rival"}
    return gateway.configure(clients={"peer": {"key": "env:PEER_KEY"} | peer, "rival": rival})


def read(gateway, url, client="agent", **fields):
    """The text and where it came from, or the error's tag."""
    body = gateway.contents(url, key=KEYS[client], **fields)
    [status] = body["statuses"]
    if status["status"] == "error":
        return status["error"]["tag"]
    return body["results"][0]["text"], status["source"]


def at_once(calls):
    """Each call is a gateway and a body for `/contents`. Returns each status and reply."""

    async def post(session, gateway, body):
        url = f"{gateway.urls['api']}/contents"
        async with session.post(url, json=body, headers={"x-api-key": KEY}) as answer:
            return answer.status, await answer.json()

    async def post_all():
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
            return await asyncio.gather(*(post(session, *call) for call in calls))

    return asyncio.run(post_all())


def statuses(answers):
    return Counter(status for status, _ in answers)


@pytest.fixture
def site(hosts):
    site = hosts.site()
    site.url = f"http://{site.authority}"
    return site


@pytest.fixture
def replicas(postgres, tmp_path, dns, site):
    """Two gateways, not yet started, that share nothing but a database."""
    server = {"database_url": postgres.new_database()}
    with contextlib.ExitStack() as stack:
        pair = []
        for name in ("one", "other"):
            (tmp_path / name).mkdir()
            gateway = stack.enter_context(contextlib.closing(Gateway(tmp_path / name, dns)))
            pair.append(gateway.allow(site).configure(server=server, billing={"enabled": True}))
        yield pair
