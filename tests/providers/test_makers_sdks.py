"""Each maker's SDK sends what our adapter sends, and reads what our fake replies."""

import os

import pytest
import serpapi
from exa_py import Exa
from google import genai
from openai import OpenAI
from parallel import Parallel
from querit import QueritClient
from querit.models.request import GeoFilter, SearchFilters, SearchRequest, SiteFilter
from tavily import TavilyClient
from tavily.errors import TavilyKeylessLimitError
from tinyfish import TinyFish

from gateway.providers.shapes import Question
from tests.providers.common import EVERY_FILTER, HITS, Provider
from tests.rig.services import PROVIDER_KEY

URLS = [hit["url"] for hit in HITS[:3]]
INCLUDED, EXCLUDED = ["a.example", "b.example"], ["old.a.example"]
SCHEMA = {"type": "object", "properties": {"hour": {"type": "integer"}}}
QUESTION = Question("When?", "pro", "Be brief.", SCHEMA)


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
def provider(lab):
    def aimed(kind, **settings):
        provider = Provider(lab, kind, **settings)
        provider.fake.pages, provider.fake.answer = {URLS[0]: "Text"}, '{"hour": 12}'
        return provider

    return aimed


def assert_alike(fake, **only_theirs):
    """Our calls, then as many of theirs. The fake has checked where each put its key."""
    calls = [(call.method, call.path, call.fields) for call in fake.calls]
    ours, theirs = calls[: len(calls) // 2], calls[len(calls) // 2 :]
    assert [(method, path, fields | only_theirs) for method, path, fields in ours] == theirs
    fake.calls.clear()


def test_exa(provider):
    exa = provider("exa")
    sdk = Exa(PROVIDER_KEY, base_url=exa.fake.url)

    exa.search(EVERY_FILTER, category="news")
    found = sdk.search(
        "tide tables",
        type="auto",
        num_results=5,
        include_domains=INCLUDED,
        exclude_domains=EXCLUDED,
        start_published_date="2026-03-01T00:00:00.000Z",
        end_published_date="2026-11-30T23:59:00.000Z",
        user_location="GB",
        category="news",
        moderation=True,
        objective="Plan a crossing.",
        contents={"highlights": {"max_characters": 1000}, "filter_empty_results": False},
    )
    assert [result.url for result in found.results] == URLS
    assert_alike(exa.fake)

    exa.call("contents", URLS, 7200)
    assert sdk.get_contents(URLS, text=True, max_age_hours=2).results[0].text == "Text"
    assert_alike(exa.fake)

    exa.call("answer", QUESTION._replace(country="GB"))
    answer = sdk.answer(
        "When?",
        model="exa-pro",
        system_prompt="Be brief.",
        output_schema=SCHEMA,
        user_location="GB",
    )
    assert (answer.answer, [source.url for source in answer.citations]) == ({"hour": 12}, URLS)
    assert_alike(exa.fake, stream=False, text=False)


@pytest.mark.parametrize("key", [PROVIDER_KEY, None])
def test_tavily(provider, monkeypatch, key):
    monkeypatch.delenv("TAVILY_API_KEY", raising=False)
    tavily = provider("tavily", key=key, keyless=not key)
    with TavilyClient(key, api_base_url=tavily.fake.url) as sdk:
        tavily.search(EVERY_FILTER)
        found = sdk.search(
            "tide tables",
            max_results=5,
            search_depth="basic",
            topic="general",
            include_domains=INCLUDED,
            exclude_domains=EXCLUDED,
            start_date="2026-02-28",
            end_date="2026-12-01",
            country="united kingdom",
            include_published_date=True,
        )
        assert [result["url"] for result in found["results"]] == URLS
        assert_alike(tavily.fake)

        tavily.call("contents", URLS, 0)
        assert sdk.extract(URLS, format="markdown")["results"][0]["raw_content"] == "Text"
        assert_alike(tavily.fake, timeout=30)


def test_tavilys_sdk_knows_the_fakes_keyless_limit(provider, monkeypatch):
    monkeypatch.delenv("TAVILY_API_KEY", raising=False)
    fake = provider("tavily").fake
    fake.mode = "rate_limit"
    with (
        TavilyClient(api_base_url=fake.url) as sdk,
        pytest.raises(TavilyKeylessLimitError) as caught,
    ):
        sdk.search("tide tables")
    assert caught.value.retry_after_seconds == 30


def test_serpapi(provider):
    ours, sdk = provider("serpapi"), serpapi.Client(api_key=PROVIDER_KEY)
    sdk.BASE_DOMAIN, ours.fake.hits = ours.fake.url, HITS[:11]
    ours.search(EVERY_FILTER, 1)
    found = sdk.search(
        engine="google",
        q="tide tables (site:a.example OR site:b.example)",
        start=10,
        gl="gb",
        tbs="cdr:1,cd_min:3/1/2026,cd_max:11/30/2026",
        safe="active",
    )
    assert [result["link"] for result in found["organic_results"]] == [HITS[10]["url"]]
    assert_alike(ours.fake)


def test_gemini(provider):
    gemini = provider("gemini")
    options = {"base_url": gemini.fake.url, "api_version": "v1beta"}
    with genai.Client(api_key=PROVIDER_KEY, vertexai=False, http_options=options) as sdk:
        gemini.call("answer", QUESTION)
        config = {
            "tools": [{"google_search": {}}],
            "system_instruction": "Be brief.",
            "response_mime_type": "application/json",
            "response_json_schema": SCHEMA,
        }
        answer = sdk.models.generate_content(
            model="gemini-3.8-flash", contents="When?", config=config
        )
        chunks = answer.candidates[0].grounding_metadata.grounding_chunks
        assert (answer.text, [chunk.web.uri for chunk in chunks]) == ('{"hour": 12}', URLS)
        assert_alike(gemini.fake)

        report = gemini.call("answer", Question("Why?", "research"))
        agent = "deep-research-preview-04-2026"
        run = sdk.interactions.create(agent=agent, input="Why?", background=True)
        assert sdk.interactions.get(run.id).output_text == report.text
        assert_alike(gemini.fake)
        assert sdk.interactions.cancel(run.id).status == "cancelled"


def test_parallel(provider):
    parallel = provider("parallel")
    with Parallel(
        api_key=PROVIDER_KEY, base_url=parallel.fake.url, _strict_response_validation=True
    ) as sdk:
        parallel.search(EVERY_FILTER)
        found = sdk.search(
            search_queries=["tide tables"],
            objective="tide tables Plan a crossing.",
            mode="advanced",
            advanced_settings={
                "max_results": 5,
                "location": "gb",
                "excerpt_settings": {"max_chars_per_result": 1000},
                "source_policy": {"include_domains": INCLUDED, "after_date": "2026-03-01"},
            },
        )
        assert [result.url for result in found.results] == URLS
        assert_alike(parallel.fake)

        parallel.call("contents", URLS, 0)
        policy = {"max_age_seconds": 600, "disable_cache_fallback": True}
        read = sdk.extract(
            urls=URLS, advanced_settings={"full_content": True, "fetch_policy": policy}
        )
        assert (read.results[0].full_content, len(read.errors)) == ("Text", 2)
        assert_alike(parallel.fake)


def test_parallels_answers_through_openais_sdk(provider):
    parallel = provider("parallel")
    parallel.call("answer", QUESTION)
    with OpenAI(api_key=PROVIDER_KEY, base_url=f"{parallel.fake.url}/v1") as sdk:
        answer = sdk.responses.create(
            model="parallel",
            input="When?",
            instructions="Be brief.",
            reasoning={"effort": "high"},
            text={"format": {"type": "json_schema", "name": "answer", "schema": SCHEMA}},
        )
    assert answer.output_text == '{"hour": 12}'
    assert_alike(parallel.fake)


def test_querit(provider):
    querit = provider("querit")
    querit.search(EVERY_FILTER)
    filters = SearchFilters(
        geo=GeoFilter(["united kingdom"]),
        sites=SiteFilter(INCLUDED, EXCLUDED),
        time_range="2026-03-01to2026-11-30",
    )
    sdk = QueritClient(PROVIDER_KEY, base_url=querit.fake.url)
    assert [
        item.url for item in sdk.search(SearchRequest("tide tables", 5, filters)).results
    ] == URLS
    assert_alike(querit.fake)


def test_tinyfish(provider):
    tinyfish = provider("tinyfish")
    with TinyFish(api_key=PROVIDER_KEY, base_url=tinyfish.fake.url) as sdk:
        tinyfish.search(EVERY_FILTER, category="news")
        found = sdk.search.query(
            "tide tables",
            page=0,
            purpose="Plan a crossing.",
            include_domains="a.example,b.example",
            exclude_domains="old.a.example",
            after_date="2026-03-01",
            before_date="2026-11-30",
            location="GB",
            domain_type="news",
        )
        assert [result.url for result in found.results] == URLS
        assert_alike(tinyfish.fake)

        tinyfish.call("contents", URLS, 60)
        read = sdk.fetch.get_contents(URLS, format="markdown", ttl=60, per_url_timeout_ms=24_000)
        assert (read.results[0].text, len(read.errors)) == ("Text", 2)
        assert_alike(tinyfish.fake)
