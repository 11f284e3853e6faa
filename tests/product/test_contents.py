"""`POST /contents` and `egressgate fetch`."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from tests.rig.gateway import Gateway
from tests.rig.servers import Hosts, redirect, reply
from tests.rig.waiting import eventually
from tests.rig.wire import KEY

MARKDOWN = "# Hello\n\nSome **bold** text."
OTHER_KEY = "other-key-0123456789"


@pytest.fixture(scope="module")
def site():
    hosts = Hosts()
    site = hosts.site()
    site.url, site.dns, site.canary = f"http://{site.authority}", hosts.dns(), hosts.canary()
    yield site
    hosts.close()
    assert site.canary.connections == 0


@pytest.fixture(scope="module")
def api(site, tmp_path_factory):
    gateway = Gateway(tmp_path_factory.mktemp("api"), site.dns).allow(site)
    gateway.env["OTHER_KEY"] = OTHER_KEY
    gateway.configure(fetch={"max_bytes": 5_000_000, "concurrency": 8})
    yield gateway.configure(clients={"other": {"key": "env:OTHER_KEY"}}).start()
    gateway.close()


def test_a_page_comes_back_as_markdown_in_exas_shape(api, site):
    site.pages["/moved"] = redirect("/")
    answer = api.http("POST", "/contents", json.dumps({"ids": [f"{site.url}/moved"]}))
    body = json.loads(answer.body)
    assert body.pop("searchTime") > 0
    assert body["results"][0].pop("crawlDate").endswith("Z")
    assert body == {
        "requestId": answer.headers["x-request-id"],
        "results": [
            {
                "id": f"{site.url}/moved",
                "url": f"{site.url}/",
                "title": "A page",
                "author": None,
                "hiddenCharacters": 0,
                "text": MARKDOWN,
                "cached": False,
            }
        ],
        "statuses": [{"id": f"{site.url}/moved", "status": "success", "source": "crawled"}],
        "provider": "native",
        "via": "via native",
        "costDollars": {"total": 0.001, "contents": {"text": 0.001}},
    }


def test_text_can_be_cut_or_left_out(api, site):
    [cut] = api.contents(site.url, text={"maxCharacters": 7})["results"]
    assert (cut["text"], cut["truncated"]) == ("# Hello", True)
    assert "text" not in api.contents(site.url, text=False)["results"][0]
    assert api.contents(site.url, text=None, highlights=None)["results"][0]["text"] == MARKDOWN


def test_each_url_has_its_own_status(api, site):
    site.pages |= {
        "/busy": reply(status=503),
        "/empty": reply(b"<html></html>"),
        "/binary": reply(bytes(range(256)), Content_Type="image/png"),
        "/huge": reply(Content_Length=5_000_001),
        "/slow": lambda request, sock: time.sleep(5),
        "/loop": redirect("/loop"),
    }
    expected = {
        f"{site.url}/missing": ("CRAWL_NOT_FOUND", 404),
        f"{site.url}/busy": ("CRAWL_HTTP_503", 503),
        f"{site.url}/empty": ("CRAWL_EMPTY_CONTENT", 200),
        f"{site.url}/binary": ("UNSUPPORTED_DOCUMENT", 200),
        f"{site.url}/huge": ("CONTENT_TOO_LARGE", None),
        f"{site.url}/slow": ("CRAWL_LIVECRAWL_TIMEOUT", None),
        f"{site.url}/loop": ("CRAWL_UNKNOWN_ERROR", None),
        f"http://{site.canary.authority}/": ("BLOCKED_DESTINATION", None),
        "file:///etc/passwd": ("UNSUPPORTED_URL", None),
        "": ("UNSUPPORTED_URL", None),
    }
    body = api.contents(*expected, site.url, site.url, livecrawlTimeout=1500)
    errors = {each["id"]: each["error"] for each in body["statuses"][:-2]}
    assert {url: (each["tag"], each["httpStatusCode"]) for url, each in errors.items()} == expected
    assert [result["text"] for result in body["results"]] == [MARKDOWN] * 2


def test_charsets_links_and_plain_text(api, site):
    page = '<meta charset="windows-1251"><p><a href="b">Привет</a></p>'
    site.pages["/dir/a"] = reply(page.encode("cp1251"))
    site.pages["/notes"] = reply(b"a <b> c", Content_Type="text/plain")
    results = api.contents(f"{site.url}/dir/a", f"{site.url}/notes")["results"]
    assert [each["text"] for each in results] == [f"[Привет]({site.url}/dir/b)", "a <b> c"]


@pytest.mark.parametrize(
    ("body", "status", "tag", "words"),
    [
        (b"", 400, "INVALID_REQUEST_BODY", "JSON"),
        (b"\xff{", 400, "INVALID_REQUEST_BODY", "JSON"),
        (b"[" * 100_000, 400, "INVALID_REQUEST_BODY", "JSON"),
        (b"[]", 400, "INVALID_REQUEST_BODY", "object"),
        (b'{"urls": ["\\ud800"]}', 400, "INVALID_REQUEST_BODY", "JSON"),
        (b" " * 2_000_000, 413, "INVALID_REQUEST_BODY", "limit"),
        ({}, 400, "INVALID_REQUEST_BODY", "exactly one of urls and ids"),
        ({"urls": []}, 400, "INVALID_REQUEST_BODY", "urls"),
        ({"urls": ["a"] * 101}, 400, "INVALID_REQUEST_BODY", "100"),
        ({"urls": [1]}, 400, "INVALID_REQUEST_BODY", "urls.0"),
        (
            {"urls": ["a"], "text": {"maxCharacters": 0}},
            400,
            "INVALID_REQUEST_BODY",
            "maxCharacters",
        ),
        ({"urls": ["a"], "userIdentifier": "a\n"}, 400, "INVALID_REQUEST_BODY", "userIdentifier"),
        (
            {"urls": ["a"], "livecrawl": "always", "maxAgeHours": 0},
            400,
            "INVALID_REQUEST",
            "not both",
        ),
        ({"urls": ["a"], "summary": {}}, 400, "FEATURE_DISABLED", "summary"),
    ],
    ids=lambda value: ascii(value)[:40],
)
def test_a_bad_body_gets_exas_error_shape(api, body, status, tag, words):
    answer = api.http("POST", "/contents", body if isinstance(body, bytes) else json.dumps(body))
    error = json.loads(answer.body)
    assert (answer.status, error["tag"], error.keys()) == (
        status,
        tag,
        {"requestId", "error", "tag"},
    )
    assert words in error["error"]


def test_keys_routes_and_methods(api, site):
    def status(method, path, **headers):
        return api.http(method, path, json.dumps({"urls": [site.url]}), headers).status

    bearer = {"Authorization": f"Bearer {KEY}"}
    assert [status("POST", path, **bearer) for path in ("/contents", "//contents")] == [200, 200]
    assert [
        status("POST", "/contents"),
        status("POST", "/contents", Authorization="Bearer \xff"),
    ] == [401] * 2
    assert [status("GET", "/contents"), status("POST", "/nope"), status("GET", "/healthz")] == [
        405,
        404,
        200,
    ]


@pytest.mark.parametrize(
    "raw",
    [
        b"\x16\x03\x01\x02\x00",
        b"GET /healthz HTTP/1.1\r\nHost: x\r\nExpect: \xff\r\n\r\n",
        b"GET http://xn--/ HTTP/1.1\r\nHost: x\r\n\r\n",
        b"GET /\x00 HTTP/1.1\r\n\r\n",
        b"POST /contents HTTP/1.1\r\nHost: x\r\nx-api-key: %b\r\n" % KEY.encode()
        + b"Content-Encoding: gzip\r\nContent-Length: 3\r\n\r\nabc",
    ],
)
def test_garbage_gets_a_400_and_no_traceback(api, raw):
    assert api.wire("api").send(raw).reply().status == 400
    assert "Traceback" not in api.log_text


def test_unknown_fields_are_warned_of_and_cannot_pick_a_proxy(api, site):
    body = api.contents(site.url, proxy=f"http://{site.canary.authority}", text={"a/b": 1})
    assert [warning["path"] for warning in body["warnings"]] == ["/proxy", "/text/a~1b"]
    assert body["results"][0]["text"] == MARKDOWN


def test_one_clients_slow_pages_do_not_hold_up_another(api, site):
    served = threading.Event()
    site.pages["/stuck"] = lambda request, sock: served.wait(20) and reply(b"late")
    with ThreadPoolExecutor() as pool:
        stuck = pool.submit(api.contents, *(f"{site.url}/stuck?{number}" for number in range(8)))
        eventually(lambda: sum("stuck" in request.target for request in site.requests) == 7)
        assert api.contents(site.url, key=OTHER_KEY)["results"]
        assert not stuck.done()
        served.set()


def test_a_parser_that_hangs_or_dies_costs_one_page(gateway, site):
    site.pages["/deep"] = reply(b"<b>" * 200_000 + b"<div></div>" * 200_000)  # slow to parse
    gateway.allow(site).configure(extract={"timeout_seconds": 3, "workers": 1}).start()
    with ThreadPoolExecutor() as pool:
        hung = pool.submit(gateway.contents, f"{site.url}/deep")
        [worker] = eventually(psutil.Process(gateway.process.pid).children)
        assert gateway.wire().get(f"{site.url}/").status == 200
        assert hung.result()["statuses"][0]["error"]["tag"] == "UNSUPPORTED_DOCUMENT"
    assert gateway.contents(site.url)["results"]
    [worker] = psutil.Process(gateway.process.pid).children()
    assert "AGENT_KEY" not in worker.environ()
    worker.kill()
    eventually(lambda: not worker.is_running())
    assert gateway.contents(site.url)["results"]


def test_fetch_needs_no_server_and_is_recorded(gateway, site):
    site.pages["/codes"] = reply(b"plain \x1b[2J text", Content_Type="text/plain")
    gateway.allow(site)
    assert gateway.run("fetch", site.url).stdout == f"{MARKDOWN}\n"
    refused = f"http://{site.canary.authority}/"
    done = gateway.run("fetch", f"{site.url}/codes", refused, "--client", "agent", status=1)
    assert "plain [2J text" in done.stdout
    assert "BLOCKED_DESTINATION" in done.stderr
    assert {(each["client"], each["verdict"]) for each in gateway.journal(event="decision")} == {
        ("local", "allow"),
        ("agent", "allow"),
        ("agent", "deny"),
    }


def test_fetch_can_call_a_server(gateway, api, site):
    env = {"EGRESSGATE_URL": api.urls["api"], "EGRESSGATE_API_KEY": KEY}
    [page] = gateway.json("fetch", site.url, env=env)
    assert (page["status"], page["text"]) == ("success", MARKDOWN)
    assert not gateway.data.exists()
    wrong = gateway.run("fetch", site.url, env=env | {"EGRESSGATE_API_KEY": "wrong"}, status=1)
    assert "401" in wrong.stderr


def test_a_long_header_is_taken_up_to_a_stated_limit(gateway):
    gateway.start()
    assert gateway.http("GET", "/healthz", None, {"Cookie": "a" * 30_000}).status == 200
    refused = gateway.http("GET", "/healthz", None, {"Cookie": "a" * 33_000})
    assert refused.status == 400
    assert b"32,768 bytes" in refused.body
