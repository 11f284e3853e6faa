"""What holds for each adapter, in each of its roles."""

import json
import math
from datetime import UTC, datetime

import pytest

from gateway.providers.faults import Fault
from gateway.providers.service import Answerer, Extractor, Searcher
from gateway.providers.services import SERVICES
from gateway.providers.shapes import Extracted, Hit, Question
from gateway.providers.tidy import tidy_hit, tidy_page
from tests.providers.common import EVERY_FILTER, HITS, Provider, failure_of
from tests.rig.providers.fake import as_json
from tests.rig.servers import reply

SEARCHERS, EXTRACTORS, ANSWERERS = (
    [kind for kind, service in SERVICES.items() if issubclass(service, role)]
    for role in (Searcher, Extractor, Answerer)
)
A, B, C = (f"https://{name}.example/page" for name in "abc")
JOBS = {
    "search": lambda provider: provider.search(),
    "news": lambda provider: provider.search(category="news"),
    "images": lambda provider: provider.search(category="images"),
    "contents": lambda provider: provider.call("contents", [A], 3600),
    "answer": lambda provider: provider.call("answer", Question("When?")),
    "research": lambda provider: provider.call("answer", Question("When?", "research")),
}
ANSWER_JOBS = [*((kind, "answer") for kind in ANSWERERS), ("gemini", "research")]
each_job = pytest.mark.parametrize(
    ("kind", "job"),
    [
        *((kind, "search") for kind in SEARCHERS),
        ("brave", "news"),
        ("brave", "images"),
        *((kind, "contents") for kind in EXTRACTORS),
        *ANSWER_JOBS,
    ],
)
each_searcher = pytest.mark.parametrize("kind", SEARCHERS)
each_extractor = pytest.mark.parametrize("kind", EXTRACTORS)
each_answerer = pytest.mark.parametrize(("kind", "job"), ANSWER_JOBS)

FAULTS = {
    "quota": Fault.QUOTA,
    "rate_limit": Fault.RATE_LIMITED,
    "timeout": Fault.TIMEOUT,
    "malformed": Fault.MALFORMED,
    "down": Fault.UNAVAILABLE,
}


@each_job
@pytest.mark.parametrize("mode", FAULTS)
def test_each_failure_is_told_apart_in_our_own_words(lab, kind, job, mode):
    provider = Provider(lab, kind, timeout_seconds=0.05 if mode == "timeout" else 30)
    provider.fake.mode = mode
    error = failure_of(JOBS[job], provider)
    has_no_credit_to_spend = (kind, mode) == ("searxng", "quota")
    assert error.fault is (Fault.UNAVAILABLE if has_no_credit_to_spend else FAULTS[mode])
    assert not any(text in str(error) for text in ("pay", "http", provider.key))


@each_job
def test_a_wrong_key_is_told_apart(lab, kind, job):
    assert failure_of(JOBS[job], Provider(lab, kind, key="wrong")).fault is Fault.BAD_KEY


@each_job
def test_a_reply_of_another_shape_is_not_taken_for_empty(lab, kind, job):
    provider = Provider(lab, kind)
    others = [[], "text", 7, {"hello": "world"}, {"results": [1, 2]}, {"results": "text"}]
    for raw in [reply(b"<p>Sign in to the network"), *map(as_json, others)]:
        provider.always(raw)
        assert failure_of(JOBS[job], provider).fault is Fault.MALFORMED, raw


@pytest.mark.parametrize(
    ("kind", "job"),
    [("exa", "search"), ("brave", "search"), ("tavily", "search"), ("gemini", "answer")],
)
def test_the_wait_that_a_service_asks_for_is_passed_up(lab, kind, job):
    provider = Provider(lab, kind)
    provider.fake.mode, provider.fake.retry_after = "rate_limit", 17
    assert failure_of(JOBS[job], provider).retry_after == 17


@each_searcher
def test_results_take_one_shape(lab, kind):
    expected = [Hit(**hit) for hit in HITS[:3]]
    if kind == "seltz":
        expected = [hit._replace(title=hit.url.removeprefix("https://")) for hit in expected]
    found = Provider(lab, kind).search()
    assert ([tidy_hit(hit) for hit in found.hits], found.applied) == (expected, set())


@each_searcher
def test_finding_nothing_is_no_failure(lab, kind):
    provider = Provider(lab, kind)
    provider.fake.hits = []
    found = provider.search()
    assert (found.hits, found.more) == ([], False)


@each_searcher
def test_one_odd_result_loses_no_other(lab, kind):
    provider = Provider(lab, kind)
    provider.fake.hits = [{"url": None}, {"url": A, "title": None}, {"url": 7}, HITS[0]]
    assert [tidy_hit(hit).url for hit in provider.search().hits] == [A, HITS[0]["url"]]


@pytest.mark.parametrize(
    ("kind", "category", "reach"),
    [
        ("searxng", None, 250),
        ("exa", None, 100),
        ("brave", None, 200),
        ("brave", "news", 250),
        ("brave", "images", 200),
        ("tavily", None, 20),
        ("serpapi", None, 250),
        ("parallel", None, 20),
        ("querit", None, 20),
        ("seltz", None, 20),
        ("tinyfish", None, 110),
    ],
)
def test_paging_goes_as_far_as_the_service_does(lab, kind, category, reach):
    provider = Provider(lab, kind)
    provider.fake.hits, pages = HITS, []
    while not pages or pages[-1].more:
        pages.append(provider.search(page=len(pages), wanted=250, category=category))
    assert [hit.url for page in pages for hit in page.hits] == [hit["url"] for hit in HITS[:reach]]


@pytest.mark.parametrize(
    ("kind", "category", "applied"),
    [
        ("exa", "news", "after before country category safe objective"),
        ("exa", "people", "country category safe objective"),
        ("exa", "images", "after before country safe objective"),
        ("brave", "pdf", "after before country safe"),
        ("brave", "news", "after before country category safe"),
        ("brave", "images", "country category safe"),
        ("tavily", None, "after before country"),
        ("tavily", "news", "after before category"),
        ("serpapi", "news", "after before country safe"),
        ("parallel", "news", "after country objective"),
        ("querit", "news", "after before country"),
        ("seltz", "company", "after before category"),
        ("seltz", "pdf", "after before"),
        ("tinyfish", "news", "after before country category objective"),
        ("tinyfish", "publication", "country category objective"),
    ],
)
def test_it_says_which_filters_were_applied(lab, kind, category, applied):
    found = Provider(lab, kind).search(EVERY_FILTER, category=category, quick=True)
    assert found.applied == set(applied.split())


@pytest.mark.parametrize("kind", ["brave", "tavily", "serpapi", "querit"])
def test_a_country_outside_a_closed_list_is_left_out(lab, kind):
    assert Provider(lab, kind).search(country="EU").applied == set()


@each_searcher
def test_a_request_past_every_limit_is_still_served(lab, kind):
    provider = Provider(lab, kind)
    many = [f"host{number}.example" for number in range(1300)]
    for fields in [
        {"text": "a " * 5000, "objective": "why " * 5000, "include_hosts": many[:5]},
        {"text": "潮" * 5000, "objective": " ", "exclude_hosts": many},
        {"include_hosts": many[:150], "exclude_hosts": many},
        {"include_hosts": [f"{'x' * 60}.{'y' * 60}.{host}" for host in many[:5]]},
        {"after": datetime.min.replace(tzinfo=UTC), "before": datetime.max.replace(tzinfo=UTC)},
        {"after": datetime(2100, 1, 1, tzinfo=UTC)},
        {"before": datetime(1960, 1, 1, tzinfo=UTC)},
    ]:
        assert len(provider.search(**fields).hits) == 3


@each_searcher
def test_an_include_list_is_sent_whole_or_not_at_all(lab, kind):
    provider, sent = Provider(lab, kind), []
    for count in (1, 5, 6, 21, 201, 1201):
        provider.search("tides " * 100, include_hosts=[f"h{n}.example" for n in range(count)])
        sent.append(json.dumps(provider.fake.asked).count(".example") / count)
    assert (sent[:2], sent[-1], set(sent)) == ([1, 1], 0, {0, 1})


@each_extractor
def test_pages_are_matched_by_url_and_failures_left_out(lab, kind):
    provider = Provider(lab, kind)
    provider.fake.pages = {A: "# A", C: "# C"}
    pages = provider.call("contents", [A, B, C], 3600)
    assert [tidy_page(page) for page in pages] == [
        Extracted(A, "# A", "A page", A),
        Extracted(C, "# C", "A page", C),
    ]


@each_extractor
def test_reading_no_page_is_no_failure(lab, kind):
    provider = Provider(lab, kind)
    provider.fake.pages = {B: ""}
    assert provider.call("contents", [A, B], 0) == []


@each_extractor
@pytest.mark.parametrize("age", [0, 0.5, 1e12, math.inf])
def test_a_full_batch_of_any_age_is_served(lab, kind, age):
    provider = Provider(lab, kind, timeout_seconds=600)
    urls = [hit["url"] for hit in HITS[: provider.service.batch_size]]
    provider.fake.pages = dict.fromkeys(urls, "Text")
    assert [page.asked_for for page in provider.call("contents", urls, age)] == urls


@each_answerer
@pytest.mark.parametrize("count", [0, 3])
def test_an_answer_cites_each_source_once(lab, kind, job, count):
    provider = Provider(lab, kind)
    provider.fake.hits, provider.fake.answer = HITS[:count], "Um zwölf."
    answer = JOBS[job](provider)
    assert answer.text == "Um zwölf."
    assert [hit[:3] for hit in answer.citations] == [
        (hit["url"], hit["title"], "") for hit in HITS[:count]
    ]


@each_answerer
def test_an_empty_answer_is_a_failure(lab, kind, job):
    provider = Provider(lab, kind)
    provider.fake.answer = " "
    assert failure_of(JOBS[job], provider).fault is Fault.REJECTED


@each_answerer
def test_an_answer_is_asked_for_with_its_prompt_country_and_schema(lab, kind, job):
    provider = Provider(lab, kind)
    provider.fake.answer = '{"high_water": 12}'
    schema = {"type": "object", "required": ["high_water"]}
    question = Question(
        "When?", "research" if job == "research" else "pro", "Be brief.", schema, "NZ"
    )
    assert json.loads(provider.call("answer", question).text) == {"high_water": 12}
    sent = json.dumps(provider.fake.calls[0].fields)
    assert all(text in sent for text in ("When?", "Be brief.", "high_water", "NZ"))
