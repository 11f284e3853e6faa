"""`/search` through SearXNG."""

import json
import time

import pytest

from tests.exa.conftest import FILLER, TIDES, article, codes, urls
from tests.rig.servers import reply


def test_a_search_lists_what_the_engine_found_and_opens_nothing(world):
    world.list("https://a.example/tides", published="2026-03-01T00:00:00")
    body = world.search()
    assert body.pop("searchTime") > 0
    [record] = world.gateway.journal(request_id=body.pop("requestId"), event="request")
    assert body == {
        "results": [
            {
                "id": "https://a.example/tides",
                "url": "https://a.example/tides",
                "title": "A hit",
                "author": None,
                "publishedDate": "2026-03-01T00:00:00.000Z",
                "snippet": "Its snippet",
            }
        ],
        "resolvedSearchType": "auto",
        "costDollars": {"total": 0.007, "search": {"neural": 0.007}},
        "provider": "home",
        "via": "via home",
    }
    assert (record["provider"], record["cost"], record["results"]) == ("home", 0.007, 1)


def test_it_pages_until_it_has_enough_and_drops_duplicates(world):
    distinct = [f"https://a.example/{number}" for number in range(120)]
    world.list(*distinct[:5], "http://www.a.example/1/?utm_source=x", "javascript:x", *distinct[5:])
    assert (urls(world.search(numResults=3)), len(world.engine.calls)) == (distinct[:3], 1)
    body = world.search(numResults=100)
    assert (urls(body), body["costDollars"]["total"]) == (distinct[:100], 0.097)


LISTED = [
    "a.example/",
    "docs.a.example/guide/x",
    "a.example/guides",
    "nota.example/",
    "b.example/guide",
]


@pytest.mark.parametrize(
    ("filters", "kept"),
    [
        ({"includeDomains": ["a.example"]}, [0, 1, 2]),
        ({"includeDomains": ["*.a.example"]}, [1]),
        ({"includeDomains": ["a.example/guide", "HTTPS://B.example/"]}, [1, 4]),
        ({"excludeDomains": ["a.example"]}, [3, 4]),
        ({"includeDomains": ["a.example"], "excludeDomains": ["docs.a.example"]}, [0, 2]),
        ({"includeDomains": [], "excludeDomains": None}, [0, 1, 2, 3, 4]),
    ],
    ids=str,
)
def test_domain_filters_are_enforced_here(world, filters, kept):
    listed = world.list(*(f"https://{each}" for each in LISTED))
    assert urls(world.search(**filters)) == [listed[number] for number in kept]


def test_dates_come_from_the_engine_or_else_from_the_page(world):
    _, recent, undated = world.publish(
        article("Old", TIDES, date="2020-01-01"),
        article("New", TIDES, date="2026-05-31T18:00:00Z"),
        article("Undated", TIDES),
    )
    world.list(f"{world.url}/old", published="2019-01-01T00:00:00")
    [dated] = world.list(f"{world.url}/new", published="2026-02-02T00:00:00")
    body = world.search(startPublishedDate="2026-01-01", endPublishedDate="2026-05-31")
    assert urls(body) == [recent, undated, dated]
    assert body["results"][0]["publishedDate"] == "2026-05-31T18:00:00.000Z"
    assert codes(body) == [("APPROXIMATED_FIELD", "/startPublishedDate")]
    assert len(world.site.requests) == 3


def test_text_filters_read_the_whole_page(world):
    long = article("Long", *[FILLER] * 30, TIDES)
    tidal, plain = world.publish(long, article("Plain", FILLER))
    cut = {"text": {"maxCharacters": 20}}
    [found] = world.search(includeText=["Moon spring tide"], contents=cut)["results"]
    assert (found["url"], found["text"]) == (tidal, FILLER[:20])
    assert urls(world.search(excludeText=["moon"])) == [plain]


@pytest.mark.parametrize(
    ("words", "found"),
    [("猫", True), ("rat", True), ("news", False), ("rating", False), ("casino", False)],
)
def test_a_text_filter_matches_words_as_a_reader_would(world, words, found):
    world.publish(
        article(
            "Pets", 'Our new 小猫们 chase <a href="/casino">rats</a> all day and all night long.'
        )
    )
    assert len(world.search(includeText=[words])["results"]) == found


def test_what_is_only_approximated_or_ignored_is_said(world):
    body = world.search(
        category="research paper",
        userLocation="de",
        useAutoprompt=True,
        type="neural",
        startCrawlDate="2020-01-01",
    )
    assert sorted(codes(body)) == [
        ("APPROXIMATED_FIELD", "/category"),
        ("APPROXIMATED_FIELD", "/userLocation"),
        ("IGNORED_FIELD", "/startCrawlDate"),
        ("IGNORED_FIELD", "/useAutoprompt"),
    ]
    assert (world.engine.asked["q"], world.engine.asked["language"]) == (
        "tides research paper",
        "de-DE",
    )


def test_failed_engines_are_named_and_all_failing_is_an_error(world):
    world.list("https://a.example/")
    world.engine.failing_engines = {"brave"}
    [warning] = world.search()["warnings"]
    assert (warning["code"], "brave" in warning["message"]) == ("PARTIAL_RESULTS", True)
    world.engine.failing_engines |= {"yandex"}
    assert world.search(status=503)["tag"] == "UPSTREAM_ERROR"


def test_no_field_steers_searxng(world):
    world.search("!!g :de <0\u2003!wp tides", category="!wp")
    assert not world.engine.steered


def test_a_refused_slow_or_broken_page_is_listed_without_contents(world):
    good, *_ = world.publish(article("Tides", TIDES), lambda *_: time.sleep(20), reply(status=500))
    world.list(f"http://{world.canary.authority}/")
    started = time.monotonic()
    body = world.search(contents={"text": True, "highlights": True, "livecrawlTimeout": 1500})
    assert time.monotonic() - started < 10  # the slow page would take 20
    assert [
        (each["text"], each["highlights"], each.get("error", {}).get("tag"))
        for each in body["results"]
    ] == [
        (TIDES, [TIDES], None),
        ("", [], "CRAWL_LIVECRAWL_TIMEOUT"),
        ("", [], "CRAWL_HTTP_500"),
        ("", [], "BLOCKED_DESTINATION"),
    ]
    assert codes(body) == [("PARTIAL_RESULTS", "/contents")]
    assert body["costDollars"]["contents"] == {"text": 0.001, "highlights": 0.001}
    only_read = {"text": True, "maxAgeHours": -1, "filterEmptyResults": True}
    assert urls(world.search(contents=only_read)) == [good]


def test_context_joins_the_results(world):
    [url] = world.publish(article("Tides", TIDES))
    assert world.search(context=True)["context"] == f"Title: A hit\nURL: {url}\n{TIDES}"
    assert len(world.search(contents={"context": {"maxCharacters": 30}})["context"]) <= 30


@pytest.mark.parametrize(
    ("fields", "tag", "words"),
    [
        ({"query": " "}, "INVALID_REQUEST_BODY", "query"),
        ({"numResults": 101}, "INVALID_NUM_RESULTS", "100"),
        ({"includeDomains": ["a b"]}, "INVALID_REQUEST_BODY", "includeDomains.0"),
        ({"startPublishedDate": "last week"}, "INVALID_REQUEST_BODY", "ISO 8601"),
        (
            {"startPublishedDate": "2026-02-01", "endPublishedDate": "2026-01-01"},
            "INVALID_REQUEST",
            "after",
        ),
        ({"userLocation": "Germany"}, "INVALID_REQUEST_BODY", "userLocation"),
        (
            {"type": "lite", "contents": {"summary": True}},
            "INVALID_REQUEST_BODY",
            "contents.summary",
        ),
        ({"contents": {"subpages": 11}}, "SUBPAGES_LIMIT_EXCEEDED", "100"),
        ({"compliance": "hipaa"}, "FEATURE_DISABLED", "compliance"),
        ({"contents": {"snapshotAsOf": "2026-01-01"}}, "FEATURE_DISABLED", "snapshotAsOf"),
        (
            {"contents": {"crawledBeforeDate": "2026-01-01"}},
            "FEATURE_DISABLED",
            "crawledBeforeDate",
        ),
        ({"contents": {"highlights": {"dynamic": True}}}, "FEATURE_DISABLED", "highlights.dynamic"),
        ({"provider": "model"}, "INVALID_REQUEST", "home"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_bad_request_is_named_before_anything_is_called(world, fields, tag, words):
    error = world.search(status=400, **fields)
    assert (error["tag"], words in error["error"], world.engine.calls) == (tag, True, [])


@pytest.mark.parametrize(
    ("kind", "price"), [("lite", 0.004), ("instant", 0.007), ("keyword", 0.007)]
)
def test_each_type_has_its_price(world, kind, price):
    assert world.search(type=kind)["costDollars"]["total"] == price


def test_what_needs_a_model_names_the_field_and_the_setting(fresh):
    fresh.gateway.configure(llm=None).start()
    calls = {
        "summary": ("/contents", {"urls": [fresh.url], "summary": True}),
        "outputSchema": ("/search", {"query": "a", "outputSchema": {"type": "text"}}),
        "deep": ("/search", {"query": "a", "type": "deep"}),
        "answer": ("/answer", {"query": "a"}),
    }
    for field, (path, fields) in calls.items():
        error = fresh.post(path, 400, **fields)
        assert error["tag"] == "FEATURE_DISABLED"
        assert (field in error["error"], "llm.provider" in error["error"]) == (True, True)


def test_a_fresh_install_searches_what_it_has_crawled(stored, hosts):
    site = hosts.site()
    site.pages |= {
        "/": article("Home", FILLER, links=[("/tides", "Tides")]),
        "/tides": article("Tides", TIDES),
    }
    url = f"http://{site.authority}"
    gateway = stored.allow(site, allow=["*"]).configure(cache={"fresh_hours": 0}).start()
    gateway.contents(f"{url}/tides")
    error = gateway.post("/search", query="moon", status=400)
    assert error["tag"] == "FEATURE_DISABLED"
    assert ("egressgate crawl" in error["error"], "roles.search" in error["error"]) == (True, True)
    gateway.run("crawl", url)
    assert [each["url"] for each in gateway.json("search", "when", "does the moon pull?")] == [
        f"{url}/tides"
    ]
    assert urls(gateway.post("/findSimilar", url=f"{url}/tides")) == []
    site.close()
    [found] = gateway.post("/search", query="moon", contents={"text": True})["results"]
    assert (found["text"], found["stale"]) == (TIDES, True)


def test_the_commands_work_here_and_against_a_server(world):
    gateway, [url] = world.gateway, world.publish(article("Tides", TIDES))
    world.engine.hits[0]["title"] = "Tides \x1b[2J"
    world.llm.reply = lambda prompt: "Twice a month [1]."
    remote = {"EGRESSGATE_URL": gateway.urls["api"], "EGRESSGATE_API_KEY": gateway.env["AGENT_KEY"]}
    for how in ({"env": remote}, {}):
        client = () if how else ("--client", "agent")
        shown = gateway.run("search", "tides", "-n", "1", "--text", *client, **how).stdout
        assert (url in shown, TIDES in shown, "\x1b" in shown) == (True, True, False)
        assert gateway.run("answer", "When?", *client, **how).stdout.startswith(
            "Twice a month [1].\n\n[1] Tides"
        )
    assert "ISO 8601" in gateway.run("search", "a", "--after", "soon", env=remote, status=2).stderr
    assert 'lacks the "search" scope' in gateway.run("similar", url, status=1).stderr


def test_openapi_describes_every_route(world):
    document = json.loads(world.gateway.http("GET", "/openapi.json", headers={}).body)
    assert [*document["paths"]] == [
        "/search",
        "/contents",
        "/findSimilar",
        "/answer",
        "/chat/completions",
    ]
    fields = document["components"]["schemas"]["SearchRequest"]["properties"]
    assert {"numResults", "includeDomains", "outputSchema"} <= fields.keys()
    assert world.gateway.post("/agent/runs", status=400)["tag"] == "FEATURE_DISABLED"


def test_the_audit_tree_has_the_provider_calls_the_fetch_and_then_the_cache_hit(world):
    [url] = world.publish(article("Tides", TIDES, FILLER))

    def branches():
        [root] = world.gateway.json(
            "audit", "show", world.search(contents={"text": True})["requestId"]
        )
        assert (root["record"]["route"], root["record"]["provider"]) == ("POST /search", "home")
        *calls, page = root["children"]
        assert {each["kind"] for each in calls} == {"provider"}
        assert all(each["close"]["bytes_in"] for each in calls)
        assert "tides" not in json.dumps(root)
        return page["kind"], page["record"]["url"], bool(page["close"])

    assert [branches(), branches()] == [("fetch", url, True), ("cache", url, False)]
