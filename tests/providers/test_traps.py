"""What is peculiar to one search service."""

import math
from datetime import UTC, datetime, timedelta

import pytest

from gateway.providers.faults import Fault
from gateway.providers.services import SERVICES
from gateway.providers.shapes import Question
from gateway.settings.services import ROLES, ProviderSettings
from tests.providers.common import EVERY_FILTER, HITS, Provider, failure_of
from tests.rig.providers.fake import as_json

URL = "https://a.example/page"


def test_brave_is_asked_for_plain_web_results(lab):
    brave = Provider(lab, "brave")
    brave.search(EVERY_FILTER, 2)
    assert brave.fake.asked == {
        "q": "tide tables (site:a.example OR site:b.example)",
        "count": "20",
        "offset": "2",
        "country": "GB",
        "safesearch": "strict",
        "freshness": "2026-03-01to2026-11-30",
        "text_decorations": "false",
        "result_filter": "web",
    }


def test_an_open_range_of_dates_is_closed_beyond_any_page(lab):
    brave = Provider(lab, "brave")
    brave.search(before=EVERY_FILTER.before)
    assert brave.fake.asked["freshness"] == "1970-01-02to2026-11-30"
    tomorrow = datetime.now(UTC).date() + timedelta(days=1)
    brave.search(after=datetime(2020, 1, 1, tzinfo=UTC))
    assert brave.fake.asked["freshness"].removeprefix("2020-01-01to") >= str(tomorrow)


def test_brave_gives_an_image_with_its_page(lab):
    brave = Provider(lab, "brave")
    brave.fake.hits = [{"url": URL, "image": "https://cdn.example/a.png"}]
    [hit] = brave.search(category="images").hits
    assert (hit.url, hit.image) == (URL, "https://cdn.example/a.png")


def test_braves_422_for_bad_input_is_not_a_bad_key(lab):
    assert failure_of(Provider(lab, "brave").search, " ").fault is Fault.REJECTED


@pytest.mark.parametrize(
    ("tag", "fault"), [("PROHIBITED_CONTENT", Fault.REJECTED), ("TEAM_BLOCKED", Fault.BAD_KEY)]
)
def test_exas_403_may_be_about_one_request(lab, tag, fault):
    exa = Provider(lab, "exa")
    exa.always(exa.fake.error(403, tag=tag))
    assert failure_of(exa.search).fault is fault


def test_a_url_too_long_for_exa_loses_no_other(lab):
    exa, long = Provider(lab, "exa"), URL + "x" * 2048
    exa.fake.pages = {URL: "Text"}
    assert [page.asked_for for page in exa.call("contents", [long, URL], 0)] == [URL]
    assert (exa.call("contents", [long], 0), len(exa.fake.calls)) == ([], 1)


@pytest.mark.parametrize(("seconds", "hours"), [(3599, 0), (7200, 2), (math.inf, None)])
def test_exa_is_never_allowed_an_older_copy_than_we_are(lab, seconds, hours):
    exa = Provider(lab, "exa")
    exa.call("contents", [URL], seconds)
    assert exa.fake.asked.get("maxAgeHours") == hours


@pytest.mark.parametrize(
    ("asked", "echoed", "matched"),
    [
        ([URL, "https://b.example/"], "HTTPS://A.example/page/", [URL]),
        ([URL, "https://b.example/"], "https://stranger.example/", []),
        ([f"{URL}/", URL], URL, [f"{URL}/", URL]),
        ([URL], "https://moved.example/", [URL]),
    ],
)
def test_a_page_under_another_url_is_matched_only_when_that_is_sure(lab, asked, echoed, matched):
    tavily = Provider(lab, "tavily")
    tavily.always(as_json({"results": [{"url": echoed, "raw_content": "Text"}]}))
    pages = tavily.call("contents", asked, 0)
    assert [(page.asked_for, page.final_url) for page in pages] == [
        (url, echoed) for url in matched
    ]


def test_keyless_tavily_searches_and_extracts(lab):
    tavily = Provider(lab, "tavily", key=None, keyless=True)
    tavily.fake.pages = {URL: "Text"}
    assert not tavily.service.needs_key
    assert (len(tavily.search().hits), len(tavily.call("contents", [URL], 0))) == (3, 1)


def test_tavily_is_keyless_only_by_choice(lab):
    tavily = Provider(lab, "tavily", key=None)
    assert tavily.service.needs_key
    assert failure_of(tavily.search).fault is Fault.BAD_KEY


@pytest.mark.parametrize(
    ("mode", "fault", "wait"),
    [("quota", Fault.QUOTA, 40_000), ("rate_limit", Fault.RATE_LIMITED, 30)],
)
def test_keyless_limits_give_their_wait_and_not_their_invitation(lab, mode, fault, wait):
    tavily = Provider(lab, "tavily", key=None, keyless=True)
    tavily.fake.mode = mode
    error = failure_of(tavily.search)
    assert (str(error), error.retry_after) == (f"{fault} (the limit of keyless use)", wait)


@pytest.mark.parametrize("path", ["/", "/search", "/search.json"])
def test_serpapis_endpoint_is_a_base_or_the_whole_url(lab, path):
    assert len(Provider(lab, "serpapi", path=path).search().hits) == 3


def test_serpapi_is_asked_to_leave_out_hosts(lab):
    serpapi = Provider(lab, "serpapi")
    serpapi.search(exclude_hosts=["a.example", "b.example"])
    assert serpapi.fake.asked["q"] == "tide tables -site:a.example -site:b.example"


@pytest.mark.parametrize(
    ("status", "fault"), [("Error", Fault.UNAVAILABLE), ("Queued", Fault.MALFORMED)]
)
def test_an_unfinished_search_at_serpapi_is_not_empty(lab, status, fault):
    serpapi = Provider(lab, "serpapi")
    serpapi.always(as_json({"search_metadata": {"status": status}}))
    assert failure_of(serpapi.search).fault is fault


def test_parallel_gives_no_deep_answers(lab):
    service = Provider(lab, "parallel").service
    depths = ["fast", "default", "pro", "research"]
    assert [service.can_answer(depth) for depth in depths] == [True, True, True, False]


@pytest.mark.parametrize(
    ("status", "fault"), [("incomplete", Fault.REJECTED), ("failed", Fault.UNAVAILABLE)]
)
def test_an_unfinished_answer_from_parallel_is_a_failure(lab, status, fault):
    parallel = Provider(lab, "parallel")
    parallel.fake.status = status
    assert failure_of(parallel.call, "answer", Question("When?")).fault is fault


def test_a_question_too_long_for_parallel_is_not_cut(lab):
    parallel = Provider(lab, "parallel")
    assert parallel.call("answer", Question("?" * 20_000)).text
    error = failure_of(parallel.call, "answer", Question("?" * 20_000, system_prompt="!"))
    assert (error.fault, len(parallel.fake.calls)) == (Fault.REJECTED, 1)


def test_a_country_that_parallel_warns_of_was_not_applied(lab):
    parallel = Provider(lab, "parallel")
    parallel.fake.warnings = [{"type": "warning", "message": "Location is not supported"}]
    assert parallel.search(country="TV").applied == set()


@pytest.mark.parametrize(
    ("code", "fault"),
    [(401, Fault.BAD_KEY), ("429", Fault.RATE_LIMITED), (10001, Fault.UNAVAILABLE)],
)
def test_querit_can_fail_under_status_200(lab, code, fault):
    querit = Provider(lab, "querit")
    querit.always(as_json({"error_code": code, "results": {"result": HITS[:1]}}))
    assert failure_of(querit.search).fault is fault


def test_seltz_is_asked_for_snippets(lab):
    seltz = Provider(lab, "seltz")
    seltz.search(EVERY_FILTER, category="company", quick=True)
    assert seltz.fake.asked == {
        "query": "tide tables",
        "max_results": 5,
        "include_domains": ["a.example", "b.example"],
        "exclude_domains": ["old.a.example"],
        "from_date": "2026-03-01",
        "to_date": "2026-11-30",
        "scope": "companies",
        "tier": "base",
        "fields": {"snippets": True},
    }


def test_a_scope_that_a_seltz_key_lacks_is_no_sign_of_ill_health(lab):
    seltz = Provider(lab, "seltz")
    seltz.fake.scopes = {"web"}
    assert failure_of(seltz.search, category="people").fault is Fault.REJECTED


def test_tinyfish_has_a_host_for_each_job():
    service = SERVICES["tinyfish"](ProviderSettings(kind="tinyfish"))
    assert {role: service.base_url(role) for role in ROLES if role != "answer"} == {
        "search": "https://api.search.tinyfish.ai",
        "research": "https://api.search.tinyfish.ai",
        "contents": "https://api.fetch.tinyfish.ai",
    }


def test_tinyfish_says_where_a_fetch_ended(lab):
    tinyfish = Provider(lab, "tinyfish")
    tinyfish.fake.pages, tinyfish.fake.redirects = {URL: "Text"}, {URL: "https://moved.example/"}
    [page] = tinyfish.call("contents", [URL], 0)
    assert (page.asked_for, page.final_url) == (URL, "https://moved.example/")
