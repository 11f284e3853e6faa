"""The official MCP client, on both transports."""

import asyncio
import contextlib
import json
import re
import time

import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from tests.exa.conftest import FILLER, TIDES, article
from tests.rig.gateway import COMMAND
from tests.rig.waiting import eventually
from tests.rig.wire import KEY


@contextlib.asynccontextmanager
async def over_http(gateway, key=KEY, **options):
    async with httpx2.AsyncClient(
        headers={"Authorization": f"Bearer {key}"}, trust_env=False, timeout=60
    ) as http:
        transport = streamable_http_client(f"{gateway.urls['api']}/mcp", http_client=http)
        async with Client(transport, **options) as client:
            yield client


def over_stdio(gateway, client="agent", **options):
    return Client(
        StdioServerParameters(command=COMMAND, args=["mcp", "--client", client], env=gateway.env),
        **options,
    )


async def names(client):
    return [tool.name for tool in (await client.list_tools()).tools]


async def said(client, tool, *, fails=False, **arguments):
    result = await client.call_tool(tool, arguments)
    assert result.is_error == fails, result
    return result.content[0].text


def inside(text):
    return re.search(r"^<(untrusted-\w+)>\n(.*)\n</\1>", text, re.DOTALL | re.MULTILINE)[2]


@pytest.mark.parametrize("mode", ["auto", "legacy"])
@pytest.mark.parametrize("connect", [over_http, over_stdio])
async def test_each_job_has_one_tool(world, connect, mode):
    [url] = world.publish(article("Tides", TIDES))
    world.engine.hits[0]["published"] = "2026-03-01T00:00:00"
    world.llm.reply = lambda prompt: "Twice a month [1]."
    async with connect(world.gateway, mode=mode) as client:
        assert await names(client) == ["web_search", "web_answer", "fetch"]
        found = await said(client, "web_search", query="tides")
        assert (found.startswith("Found 1, via home."), inside(found)) == (
            True,
            f"1. A hit\n{url} 2026-03-01\nIts snippet",
        )
        assert inside(await said(client, "fetch", url=url)) == f"Title: Tides\n\n{TIDES}"
        answer = await said(client, "web_answer", query="When?", depth="quick")
        assert (inside(answer), world.llm.prompts[0].model) == (
            f"Twice a month [1].\n\n[1] A hit {url}",
            "quick",
        )
        refusal = await said(client, "fetch", fails=True, url=f"http://{world.canary.authority}/")
        assert "deliberate" in refusal
        assert "max_length" in await said(client, "fetch", fails=True, url=url, max_length=0)
    [record] = [
        each for each in world.gateway.journal(via="fetch", event="decision") if each["url"] == url
    ]
    [call] = world.gateway.journal(request_id=record["request_id"], event="request")
    assert (call["route"], call["via"], call["client"], call["cost"]) == (
        "mcp fetch",
        "mcp",
        "agent",
        0.001,
    )


async def test_fetch_pages_through_a_text_picks_passages_or_gives_the_source(world):
    [url] = world.publish(article("", *[FILLER] * 9, TIDES, "<span hidden>unseen</span>"))
    async with over_http(world.gateway) as client:
        whole, start, pieces = inside(await said(client, "fetch", url=url)), 0, []
        while start is not None:
            text = await said(client, "fetch", url=url, max_length=300, start_index=start)
            pieces.append(inside(text))
            start = (more := re.search(r"start_index=(\d+)\.$", text)) and int(more[1])
        assert ("".join(pieces), len(pieces), "unseen" in whole) == (whole, 3, False)
        assert "past the end" in await said(client, "fetch", fails=True, url=url, start_index=9999)
        assert inside(await said(client, "fetch", url=url, query="the moon")) == TIDES
        assert (await said(client, "fetch", url=url, query="gremlins")).startswith("Nothing in")
        assert "<span hidden>unseen</span>" in await said(client, "fetch", url=url, raw=True)
        await said(client, "fetch", fails=True, url=f"http://{world.canary.authority}/", raw=True)
    assert len(world.site.requests) == 1


async def test_a_tool_is_listed_only_with_its_scope_and_a_usable_provider(fresh):
    gateway = fresh.gateway
    reader = gateway.json("keys", "create", "reader")[0]["key"]
    brave = fresh.fake("brave")
    gateway.start()

    async def listed(key=KEY):
        async with over_http(gateway, key) as client:
            return await names(client)

    assert await listed(reader) == ["fetch"]
    async with over_http(gateway, reader) as client:
        assert "deliberate" in await said(client, "web_search", fails=True, query="tides")
    gateway.configure(roles={"search": ["stored"]}).reload()
    assert await listed() == ["fetch"]
    gateway.run("crawl", fresh.url)
    assert await listed() == ["web_answer", "fetch"]

    gateway.configure(
        roles={"search": ["brave", "home", "stored"]}, mcp={"provider_tools": True}
    ).reload()
    own = [
        "brave_search",
        "brave_news_search",
        "brave_image_search",
        "searxng_search",
        "stored_search",
    ]
    assert await listed() == [*own, "find_similar", "native_answer", "fetch"]
    async with over_http(gateway) as client:
        assert "via home" in await said(client, "searxng_search", query="tides")
        await said(client, "brave_news_search", query="tides")
    assert [call.path for call in brave.calls] == ["/res/v1/news/search"]
    gateway.configure(search={"enabled": False}).reload()
    assert await listed() == ["fetch"]


async def test_a_stdio_session_ends_with_its_clients_key(fresh):
    fresh.gateway.run("keys", "create", "coder")
    async with over_stdio(fresh.gateway, "coder") as client:
        await said(client, "fetch", url=fresh.url)
        await asyncio.to_thread(fresh.gateway.run, "keys", "revoke", "coder")
        assert "revoked" in await said(client, "fetch", fails=True, url=fresh.url)


def test_http_needs_a_key_and_ends_the_work_of_a_client_that_leaves(world):
    gateway = world.gateway
    assert gateway.http("POST", "/mcp", "{}", {}).status == 401
    assert gateway.http("GET", "/mcp").status == 405
    [url] = world.publish(lambda *_: time.sleep(20))
    body = json.dumps(
        {
            "jsonrpc": "2.0",
            "id": 1,
            "method": "tools/call",
            "params": {"name": "fetch", "arguments": {"url": url}},
        }
    )
    fields = f"Host: a\r\nx-api-key: {KEY}\r\nAccept: application/json\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
    wire = gateway.wire("api").send(f"POST /mcp HTTP/1.1\r\n{fields}\r\n\r\n{body}".encode())
    eventually(lambda: world.site.requests)
    wire.close()
    eventually(lambda: gateway.journal(route="mcp fetch", status=499))
