"""The limits of `docs/limits.md`, through the API."""

import gzip
import json
import re

import pytest

from tests.exa.conftest import TIDES, article, codes, urls
from tests.rig.servers import reply


def test_one_request_keeps_a_bounded_amount_of_text(world):
    text = f"{TIDES}\n\n" * 25_000
    one, other = world.publish(*[reply(text.encode(), Content_Type="text/plain")] * 2)
    body = world.post("/contents", urls=[one] * 100)
    assert {(len(each["text"]), each["truncated"]) for each in body["results"]} == {(100_000, True)}
    assert codes(body) == [("PARTIAL_RESULTS", "")]
    assert codes(world.post("/contents", urls=[one] * 50, text=False)) == []
    assert codes(world.post("/contents", urls=[one, other] * 50, text=False)) == [
        ("PARTIAL_RESULTS", "")
    ]
    error = world.post("/contents", 400, urls=[one] * 100, subpages=2)
    assert error["tag"] == "SUBPAGES_LIMIT_EXCEEDED"


@pytest.mark.parametrize(
    "field", ['"startPublishedDate": %s', '"outputSchema": {"type": "text", "description": %s}']
)
def test_a_deeply_nested_body_is_refused(world, field):
    body = f'{{"query": "a", {field % ("[" * 1000 + "]" * 1000)}}}'
    answer = world.gateway.http("POST", "/search", body)
    assert (answer.status, b"100 levels" in answer.body) == (400, True)


def test_a_model_may_nest_its_reply_as_deeply_as_a_body_and_no_more(world):
    [url], schema = world.publish(article("Tides", TIDES)), {"type": "array"}
    world.llm.reply = lambda prompt: "[" * 100 + "]" * 100
    assert world.answer(outputSchema=schema)["answer"] == json.loads(world.llm.reply(None))
    world.llm.reply = lambda prompt: "[" * 400 + "]" * 400
    world.answer(outputSchema=schema, status=503)
    world.post("/contents", 503, urls=[url], summary={"schema": schema})


def test_a_long_url_is_read_and_one_too_long_fails_alone(world):
    [url] = world.publish(article("Tides", TIDES))
    signed = f"{url}?token={'a' * 8000}"
    body = world.post("/contents", urls=[signed, signed + "a" * 65_536])
    assert urls(body) == [signed]
    assert "65536 characters" in body["statuses"][1]["error"]["message"]


def test_a_chat_may_bring_documents_and_only_their_start_is_searched_for(fresh):
    [url], exa = fresh.publish(article("Tides", TIDES)), fresh.fake("exa")
    exa.hits, long = [{"url": url}], "word " * 40_000
    fresh.gateway.configure(roles={"search": ["exa"]}).start()
    fresh.post(
        "/chat/completions",
        messages=[{"role": role, "content": long} for role in ("system", "user")],
    )
    [prompt] = fresh.llm.prompts
    assert (prompt.system.endswith(long), prompt.user.endswith(long)) == (True, True)
    assert exa.asked["query"] == long[:20_000]


LONG = "a" * 200_001
ASKING = {"role": "user", "content": "When?"}


@pytest.mark.parametrize(
    ("path", "fields", "words"),
    [
        (
            "/chat/completions",
            {"messages": [ASKING | {"content": LONG}]},
            "messages: the last one is over 200,000",
        ),
        (
            "/chat/completions",
            {"messages": [{"role": "system", "content": LONG}, ASKING]},
            "messages: the system prompt is over 200,000",
        ),
        ("/answer", {"query": LONG}, "query: .*200000"),
        (
            "/search",
            {"outputSchema": {"type": "text", "description": LONG}},
            "outputSchema .*100000 bytes",
        ),
        ("/search", {"query": LONG[:20_001]}, "query: .*20000"),
        ("/search", {"includeDomains": ["a.test"] * 1201}, "includeDomains: .*1200"),
        ("/search", {"excludeDomains": [f"a.test/{LONG[:2048]}"]}, "excludeDomains.0: .*2048"),
        ("/search", {"includeText": ["a"] * 51}, "includeText: .*50"),
        ("/search", {"excludeText": LONG[:4097]}, "excludeText.0: .*4096"),
        ("/search", {"additionalQueries": ["a"] * 11}, "additionalQueries: .*10"),
        ("/search", {"objective": LONG[:4097]}, "objective: .*4096"),
        ("/search", {"category": LONG[:101]}, "category: .*100"),
        ("/search", {"contents": {"subpageTarget": ["a"] * 101}}, "subpageTarget: .*100"),
        ("/contents", {"text": {"maxCharacters": 5_000_001}}, "maxCharacters: .*5000000"),
        ("/contents", {"extras": {"links": 1001}}, "links: .*1000"),
        ("/contents", {"maxAgeHours": 721}, "maxAgeHours: .*720"),
        ("/contents", {"livecrawlTimeout": 90_001}, "livecrawlTimeout: .*90000"),
        ("/search", {"outputSchema": {"enum": [*range(5000)]}}, "5000 parts"),
        ("/search", {"outputSchema": json.loads('{"not":' * 41 + "{}" + "}" * 41)}, "40 levels"),
        ("/search", {"outputSchema": {"pattern": LONG[:501]}}, "500 characters"),
        ("/search", {"outputSchema": {"pattern": r"\p{L}{150}"}}, "250000 bytes"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_past_a_limit_the_field_and_the_limit_are_named(world, path, fields, words):
    error = world.post(path, 400, **{"query": "a"} | fields)
    assert re.search(words, str(error["error"]))


@pytest.mark.parametrize(
    ("fields", "words"),
    [(["X: a"] * 128, b"128 headers"), ([f"X: {LONG[:32_769]}"], b"32,768 bytes")],
)
def test_past_a_limit_on_a_head_the_limit_is_named(world, fields, words):
    answer = world.gateway.wire("api").get("/healthz", "Host: a", *fields, login=None)
    assert (answer.status, words in answer.body) == (400, True)


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/chat/completions", {"messages": [1, 1]}),
        ("/chat/completions", {"messages": [ASKING | {"content": [1, 1]}]}),
        ("/v2/scrape", {"url": "", "formats": [1, 1]}),
    ],
)
def test_a_list_of_any_length_is_read_only_to_its_first_fault(world, path, body):
    """A body has room for half a million faults, and each takes over a kilobyte to describe."""
    assert str(world.gateway.post(path, status=400, **body)).count("be an object") == 1


def test_warnings_are_bounded(world):
    assert len(world.search(**{f"field{n}": 1 for n in range(21)})["warnings"]) == 20


ZIPPED = gzip.compress(b"<p>Tides")
PAST_A_LIMIT = {
    "compressed too many times": lambda: reply(ZIPPED, Content_Encoding=", ".join(["gzip"] * 4)),
    "too many parts": lambda: reply(ZIPPED * 101, Content_Encoding="gzip"),
    "span far more": lambda: reply(
        b"<table><tr><th>a<th>b" + b"<tr><td colspan=250 rowspan=999>c<td>d" * 300
    ),
    "too intricate": lambda: reply(
        b"<style>%b</style>" % b"".join(b"p .a%d > b{display:none}" % n for n in range(9000))
        + b"".join(b"<p class=a%d>Tides" % n for n in range(9000))
    ),
}


@pytest.mark.parametrize("words", PAST_A_LIMIT)
def test_a_page_past_a_limit_fails_alone_and_says_why(world, words):
    bad, good = world.publish(PAST_A_LIMIT[words](), article("Tides", TIDES))
    body = world.post("/contents", urls=[bad, good], text={"verbosity": "full"})
    assert (urls(body), words in body["statuses"][0]["error"]["message"]) == ([good], True)


def test_a_providers_reply_is_bounded(world):
    world.engine.site.pages["*"] = reply(Content_Length=64 * 2**20 + 1)
    assert "too large" in world.search(status=503)["error"]
