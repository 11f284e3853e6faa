"""The SearXNG and Firecrawl doors, and the API behind the proxy."""

import json
import time

import firecrawl
import pytest
import requests
from firecrawl.v2.utils.error_handler import FirecrawlError
from langchain_community.utilities import SearxSearchWrapper

from tests.exa.conftest import FILLER, TIDES, article
from tests.rig.providers import FAKES
from tests.rig.wire import KEY


def test_langchains_wrapper_searches_with_its_key_in_the_path(world):
    world.list("https://a.example/", "https://b.example/")
    searx = SearxSearchWrapper(searx_host=f"{world.gateway.urls['api']}/searxng/k/{KEY}")
    assert [
        (each["link"], each["snippet"], each["engines"])
        for each in searx.results("tides", 2, engines=["wikipedia"])
    ] == [
        ("https://a.example/", "Its snippet", ["home"]),
        ("https://b.example/", "Its snippet", ["home"]),
    ]
    assert (searx.run("tides"), world.engine.asked["engines"]) == (
        "Its snippet\n\nIts snippet",
        "yandex,brave",
    )
    assert world.gateway.journal(route="GET /searxng/search")[-1]["cost"] == 0.007
    assert (
        KEY.encode() not in world.gateway.http("GET", f"/searxng/k/{KEY}/config", headers={}).body
    )
    assert world.gateway.http("POST", f"/searxng/k/{KEY}/contents", "{}", {}).status == 404
    assert KEY not in json.dumps(world.gateway.journal()) + world.gateway.log_text


OPEN_WEBUI = "q=tides&format=json&pageno=1&safesearch=1&language=en-US&time_range=&categories=&theme=simple&image_proxy=0"


@pytest.mark.parametrize(
    ("method", "target", "headers", "body"),
    [
        ("GET", f"/searxng/k/{KEY}/search?{OPEN_WEBUI}", {"Accept": "text/html"}, None),
        (
            "POST",
            f"/searxng/k/{KEY}//search?q=tides&format=json",
            {"Content-Type": "application/json"},
            None,
        ),
        (
            "POST",
            "/searxng/search",
            {"X-API-Key": KEY, "Content-Type": "application/x-www-form-urlencoded"},
            "q=tides&format=json",
        ),
        (
            "GET",
            "/searxng/?q=tides&format=json&time_range=day",
            {"Authorization": f"Bearer {KEY}"},
            None,
        ),
        ("GET", "/searxng/search?q=tides&format=json&language=all", {"X-Searxng-Key": KEY}, None),
    ],
    ids=["Open WebUI", "n8n", "a form", "a base URL", "Colossus"],
)
def test_searxng_is_spoken_as_each_platform_speaks_it(world, method, target, headers, body):
    listed = world.publish(*[article("Tides", TIDES)] * 2)
    answer = world.gateway.http(method, target, body, headers)
    results = json.loads(answer.body)["results"]
    assert answer.headers["content-type"] == "application/json"
    assert [(each["url"], each["score"]) for each in results] == list(
        zip(listed, [1, 0.5], strict=True)
    )


def test_searxng_pages_and_errors(world):
    listed = world.list(*(f"https://a.example/{number}" for number in range(15)))

    def get(query, key=KEY):
        answer = world.gateway.http("GET", f"/searxng/k/{key}/search?{query}", headers={})
        return (
            [each["url"] for each in json.loads(answer.body)["results"]]
            if answer.status == 200
            else answer.status
        )

    assert [get(f"q=a&pageno={page}") for page in (1, 2, 3, 99)] == [
        listed[:10],
        listed[10:],
        [],
        [],
    ]
    assert [get("q="), get("q=a&pageno=x"), get("q=a&time_range=hour"), get("q=a", "wrong")] == [
        400,
        400,
        400,
        401,
    ]


@pytest.fixture
def crawler(world):
    return firecrawl.Firecrawl(api_key=KEY, api_url=world.gateway.urls["api"])


def test_firecrawls_sdk_scrapes(world, crawler):
    [url] = world.publish(article("Tides", TIDES, links=[("/next", "Next")]))
    world.llm.reply = lambda prompt: '{"often": "twice"}'
    page = crawler.scrape(
        url,
        formats=[
            "markdown",
            "html",
            "rawHtml",
            "links",
            {"type": "json", "prompt": "How often?", "schema": {"type": "object"}},
        ],
    )
    assert (page.markdown, page.html, page.links, page.json) == (
        TIDES,
        f"<p>{TIDES}</p>",
        [f"{world.url}/next"],
        {"often": "twice"},
    )
    assert (page.metadata.title, page.metadata.source_url, page.metadata.status_code) == (
        "Tides",
        url,
        200,
    )
    assert (page.raw_html.startswith("<html>"), len(world.site.requests)) == (True, 1)
    assert (
        "Next" in crawler.v1.scrape_url(url, formats=["markdown"], only_main_content=False).markdown
    )


def test_firecrawls_options_never_weaken_the_policy(world, crawler):
    [url] = world.publish(article("Tides", TIDES))
    loose = {
        "skip_tls_verification": True,
        "headers": {"Host": "inner", "Cookie": "a=b"},
        "proxy": "stealth",
    }
    assert "headers" in crawler.scrape(url, **loose).warning
    assert ("cookie" in world.site.requests[0].headers, world.site.requests[0].headers["host"]) == (
        False,
        world.site.authority,
    )
    [slow] = world.publish(lambda *_: time.sleep(5))
    for target, status in (
        (f"http://{world.canary.authority}/", 403),
        (slow, 408),
        (f"{world.url}/missing", 500),
    ):
        with pytest.raises(FirecrawlError) as failure:
            crawler.scrape(target, timeout=1000, **loose)
        assert failure.value.status_code == status
    assert world.gateway.post("/v2/scrape", status=400)["success"] is False


def test_firecrawls_json_format_never_gives_prose(world):
    [url] = world.publish(article("Tides", TIDES))
    world.llm.reply = lambda prompt: '{"often": "twice"}' if prompt.schema else "Twice."
    body = world.gateway.post("/v1/scrape", url=url, formats=["json"], jsonOptions={"type": "x"})
    assert body["data"]["json"] == {"often": "twice"}
    prose = [{"type": "json", "schema": {"type": "text"}}]
    error = world.gateway.post("/v2/scrape", status=400, url=url, formats=prose)
    assert error["code"] == "INVALID_JSON_SCHEMA"


def test_a_hosted_extractors_failure_is_not_scraped_into_a_500(sealed):
    tavily, url = FAKES["tavily"](sealed.site()), "http://site.test/"
    gateway = sealed.gateway.configure(
        providers={"tavily": {"endpoint": tavily.url, "keyless": True}},
        roles={"contents": ["tavily"]},
    ).start()
    tavily.mode = "timeout"
    assert gateway.post("/v2/scrape", status=408, url=url, timeout=100)["code"] == "SCRAPE_TIMEOUT"
    tavily.mode = "down"
    assert gateway.post("/v2/scrape", status=503, url=url)["code"] == "UPSTREAM_ERROR"


def test_firecrawls_sdk_searches(world, crawler):
    one, _ = world.publish(article("Tides", TIDES), article("Harbour", FILLER))
    world.list(f"http://{world.canary.authority}/")
    [hit] = crawler.search("tides", limit=1).web
    assert (hit.url, hit.title, hit.description, world.site.requests) == (
        one,
        "A hit",
        "Its snippet",
        [],
    )
    found = crawler.search("tides", scrape_options={"formats": ["markdown"]})
    assert [getattr(each, "markdown", None) for each in found.web] == [TIDES, FILLER, None]
    assert "BLOCKED_DESTINATION" in found.warning


def test_a_platform_may_send_its_api_calls_through_the_proxy(fresh):
    corporate = fresh.hosts.corporate_proxy()
    gateway = fresh.gateway.configure(
        server={"api_names": ["Gateway"]},
        clients={"agent": {"key": "env:AGENT_KEY", "scopes": ["proxy", "search", "contents"]}},
        network={"upstream_proxy": f"http://{corporate.authority}"},
    ).start()
    port = gateway.port("api")
    for host in ("127.0.0.1", "localhost", "gateway"):
        url = f"http://{host}:{port}/searxng/k/{KEY}/search?q=tides"
        assert (
            requests.get(url, proxies={"http": gateway.proxy_url()}, timeout=30).json()["query"]
            == "tides"
        )
    tunnel = gateway.wire().tunnel(f"gateway:{port}")
    gateway.reload()
    assert tunnel.get("/healthz", "Host: gateway", login=None).status == 200
    assert {each["rule"] for each in gateway.journal(via="proxy", event="decision")} == {"own_api"}
    assert (corporate.connections, KEY in json.dumps(gateway.journal())) == (0, False)

    assert gateway.wire().connect(f"127.0.0.2:{port}").status == 403
    assert gateway.wire().connect(f"gateway:{gateway.port('admin')}").status == 403
    assert gateway.contents(f"{gateway.urls['api']}/healthz")["results"] == []
    gateway.allow(deny=["127.0.0.0/8"]).reload()
    assert tunnel.rest() == b""


def test_the_way_to_the_api_opens_no_other_service_on_its_port(sealed):
    other = sealed.canary("::1", 8080)
    gateway = sealed.gateway.configure(server={"api": "0.0.0.0:8080"}).allow().start()
    assert [gateway.wire().connect(f"{host}:8080").status for host in ("10.2.0.5", "[::1]")] == [
        200,
        403,
    ]
    assert other.connections == 0


def test_every_door_charges_the_same_wallet(fresh):
    gateway = fresh.gateway.configure(billing={"enabled": True}).start()
    raw = {"name": "fetch", "arguments": {"url": fresh.url, "raw": True}}
    calls = {
        "/searxng/search?q=a": {},
        "/v2/search": {"query": "a"},
        "/v2/scrape": {"url": fresh.url, "formats": ["html", "rawHtml"]},
        "/mcp": {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": raw},
    }
    headers = {"x-api-key": KEY, "Accept": "application/json", "Content-Type": "application/json"}

    def refused():
        return [
            b"NO_MORE_CREDITS" in gateway.http("POST", path, json.dumps(body), headers).body
            for path, body in calls.items()
        ]

    assert refused() == [True] * 4
    gateway.run("wallet", "add", "default", "0.016")
    assert (refused(), gateway.json("wallet", "show", "default")[0]["balance"]) == ([False] * 4, 0)
