import json
from pathlib import Path

import pytest

from gateway.providers.faults import Fault
from gateway.providers.services import SERVICES
from gateway.providers.shapes import Found, Hit
from gateway.providers.tidy import tidy_hit
from gateway.settings.services import ProviderSettings
from tests.providers.common import EVERY_FILTER, Provider, failure_of
from tests.rig.servers import reply

RECORDINGS = Path(__file__).parents[1] / "data/searxng"


@pytest.fixture
def replay(lab):
    def search(name, engines=("yandex", "brave"), status=200, edit=lambda body: body, **headers):
        searxng = Provider(lab, "searxng", engines=engines)
        searxng.always(reply(edit((RECORDINGS / name).read_bytes()), status, **headers))
        return searxng.search()

    return search


@pytest.mark.parametrize("name", ["page1.json", "page1-2025.12.json"])
def test_a_recorded_page_is_read(replay, name):
    found = replay(name)
    assert sorted(found.hits) == [
        Hit("http://coast.example/faq", "Coast FAQ"),
        Hit(
            "https://docs.tide.example/tables",
            "Tide tables explained",
            "How to read tide tables & charts.",
        ),
        Hit(
            "https://harbour.test/guide?id=7",
            "Harbour guide",
            "High and low water times for small craft.",
        ),
    ]
    assert (found.more, found.failed_engines) == (True, [])


def test_a_recorded_empty_result_is_no_failure(replay):
    assert replay("empty.json") == Found([], failed_engines=[], silent_engines=["brave", "yandex"])


def test_recorded_dates_are_read(replay):
    found = replay("published-date.json", edit=lambda body: body.replace(b'"dated"', b'"brave"'))
    dates = [tidy_hit(hit).published for hit in found.hits]
    assert dates == ["2026-03-14T08:30:00.000Z", "2025-11-02T00:00:00.000Z", None]


def test_recorded_odd_results_are_tidied(replay):
    assert [tidy_hit(hit) for hit in replay("odd-urls.json").hits] == [
        None,
        None,
        Hit("http://bare.example/a", "No scheme", "raw markup & entity"),
        Hit("http://intranet.test/admin", "Internal-looking host", "x"),
    ]


@pytest.mark.parametrize(
    ("name", "engine"),
    [("timeout", "brave"), ("captcha", "yandex"), ("suspended", "yandex")],
)
def test_an_engine_that_failed_is_named_beside_the_results(replay, name, engine):
    found = replay(f"partial-{name}.json")
    assert (len(found.hits), found.failed_engines) == (2, [engine])


def test_one_engine_failing_while_another_finds_nothing_is_partial(replay):
    assert replay("timeout-token.json") == Found(
        [], failed_engines=["brave"], silent_engines=["yandex"]
    )


def test_only_configured_names_are_reported(replay):
    found = replay(
        "partial-timeout.json", edit=lambda body: body.replace(b'["brave",', b'["Obey",')
    )
    assert found.failed_engines == []


@pytest.mark.parametrize("name", ["all-failed.json", "all-failed-german.json"])
def test_all_engines_failing_is_a_failure(replay, name):
    error = failure_of(replay, name, ["yandex", "brave", "bing"])
    assert str(error) == "unavailable (every engine failed: yandex, brave, bing)"


@pytest.mark.parametrize("name", ["unknown-engine.json", "all-failed.json"])
def test_the_default_engines_do_not_pass_for_ours(replay, name):
    error = failure_of(replay, name, ["google"])
    assert error.fault is Fault.UNAVAILABLE
    assert "it asked other engines; check that it has google" in str(error)


def test_results_of_other_engines_are_left_out(replay):
    urls = [hit.url for hit in replay("unknown-engine.json", ["brave"]).hits]
    assert urls == ["https://docs.tide.example/tables", "http://coast.example/faq"]


def test_json_being_off_gives_the_remedy(replay):
    error = failure_of(replay, "json-disabled.html", status=403)
    assert error.fault is Fault.UNAVAILABLE
    assert "add json to search.formats" in str(error)


def test_a_rejected_query_is_no_sign_of_ill_health(replay):
    assert failure_of(replay, "error-no-query.json", status=400).fault is Fault.REJECTED


def test_a_redirect_is_not_followed(replay, lab):
    elsewhere = lab.hosts.canary()
    lab.dialler.routes["127.0.0.1", elsewhere.port] = elsewhere.port
    location = f"http://{elsewhere.authority}/"
    error = failure_of(replay, "bang-external.html", status=302, Location=location)
    assert (error.fault, elsewhere.connections) == (Fault.UNAVAILABLE, 0)


def test_an_answer_in_place_of_a_search_is_not_an_empty_result(replay):
    assert failure_of(replay, "answerer.json").fault is Fault.REJECTED


def test_orders_are_quoted_as_the_real_one_was_seen_to_ignore(lab):
    searxng = Provider(lab, "searxng")
    searxng.search("!wp !!g :de <0 tide")
    recorded = json.loads((RECORDINGS / "neutralised.json").read_text())
    assert searxng.fake.asked["q"] == recorded["query"]


def test_no_text_steers_it_or_is_swallowed(lab):
    searxng = Provider(lab, "searxng")
    spaces = [chr(code) for code in range(0x3001) if chr(code).isspace()]
    texts = [f"a{space}!!g{space}:de{space}<0" for space in spaces]
    for text in [*texts, "avg 1 2 3", " min 2024", "random color", "a&engines=wikipedia#"]:
        assert len(searxng.search(text).hits) == 3
    assert not searxng.fake.steered
    assert searxng.fake.asked["q"] == "a&engines=wikipedia#"


@pytest.mark.parametrize(
    ("engines", "sites", "applied"),
    [
        ("yandex", "(site:a.example | site:b.example)", set()),
        ("google,brave", "(site:a.example OR site:b.example)", {"safe"}),
    ],
)
def test_the_request_has_no_categories_or_time_range(lab, engines, sites, applied):
    searxng = Provider(lab, "searxng", engines=engines.split(","))
    assert searxng.search(EVERY_FILTER, 1, category="news").applied == applied
    assert searxng.fake.asked == {
        "q": f"tide tables news {sites}",
        "language": "en-GB",
        "format": "json",
        "engines": engines,
        "pageno": "2",
        "safesearch": "2",
    }


def test_it_needs_no_key(lab):
    searxng = Provider(lab, "searxng", key=None)
    assert not searxng.service.needs_key
    assert len(searxng.search().hits) == 3


@pytest.mark.parametrize(
    ("endpoint", "url"),
    [
        (None, "http://searxng:8080/search"),
        ("https://s.example/searx/", "https://s.example/searx/search"),
        ("https://s.example/searx/search", "https://s.example/searx/search"),
        ("http://search", "http://search/search"),
    ],
)
def test_the_endpoint_is_a_base_or_the_whole_url(endpoint, url):
    settings = ProviderSettings(kind="searxng", endpoint=endpoint)
    assert SERVICES["searxng"](settings).base_url("search") == url
