"""The page cache, through `/contents`, on each database."""

import contextlib
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate

import psutil
import pytest

from tests.rig.gateway import Gateway
from tests.rig.servers import Hosts, redirect, reply
from tests.rig.waiting import eventually
from tests.state.conftest import asked, at_once, page, read, with_clients

WALL = b"<html><title>Just a moment...</title><p>Checking your browser before accessing.</p></html>"


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def shared(request, tmp_path_factory):
    """One running gateway for the tests that need no settings of their own."""
    server = {}
    if request.param == "postgres":
        server["database_url"] = request.getfixturevalue("postgres").new_database()
    with contextlib.closing(Hosts()) as hosts:
        site = hosts.site()
        site.url = f"http://{site.authority}"
        with contextlib.closing(Gateway(tmp_path_factory.mktemp("cache"), hosts.dns())) as gateway:
            yield with_clients(gateway).allow(site).configure(server=server).start(), site


def versions(site, path, **headers):
    """A page that says how often it has been asked for."""
    site.pages[path] = lambda *_: page(f"v{len(asked(site, path))}", **headers)
    return f"{site.url}{path}"


def test_a_copy_serves_under_its_normalised_url_and_says_so(shared):
    gateway, site = shared
    url = versions(site, "/plain")
    [first] = gateway.contents(f"HTTP://{site.authority}/a/../plain#part")["results"]
    body = gateway.contents(url)
    assert (first["id"], first["cached"]) == (url, False)
    assert body["results"] == [first | {"cached": True}]
    assert body["statuses"] == [{"id": url, "status": "success", "source": "cached"}]
    [record] = gateway.journal(request_id=body["requestId"], event="decision")
    assert (record["via"], record["url"], record["addresses"]) == ("cache", url, ["127.0.0.1"])


def test_the_caller_chooses_how_fresh(shared):
    gateway, site = shared
    url = versions(site, "/fresh")
    wishes = [
        ({"maxAgeHours": -1}, "SOURCE_NOT_AVAILABLE"),
        ({"livecrawl": "never"}, "SOURCE_NOT_AVAILABLE"),
        ({"livecrawl": "fallback"}, ("v1", "crawled")),
        ({"maxAgeHours": 1}, ("v1", "cached")),
        ({"maxAgeHours": 0}, ("v2", "crawled")),
        ({"livecrawl": "always"}, ("v3", "crawled")),
        ({"livecrawl": "preferred"}, ("v4", "crawled")),
        ({"livecrawl": "auto"}, ("v4", "cached")),
        ({"maxAgeHours": -1}, ("v4", "cached")),
    ]
    assert [(wish, read(gateway, url, **wish)) for wish, _ in wishes] == wishes


@pytest.mark.parametrize(
    ("headers", "second", "stored"),
    [
        ({"Cache_Control": "max-age=600"}, "v1", True),
        ({"Cache_Control": "private"}, "v1", True),
        ({"Cache_Control": 'no-cache="set-cookie"'}, "v1", True),
        ({"Expires": "Fri, 31 Dec 2100 23:59:59 GMT"}, "v1", True),
        ({"Cache_Control": "public, MAX-AGE=0"}, "v2", True),
        ({"Cache_Control": "max-age=600", "Age": "600"}, "v2", True),
        ({"Cache_Control": "max-age=soon"}, "v2", True),
        ({"Cache_Control": "no-cache"}, "v2", True),
        ({"Expires": "0"}, "v2", True),
        ({"Cache_Control": "max-age=600, no-store"}, "v2", False),
        ({"Vary": "*"}, "v2", False),
    ],
    ids=str,
)
def test_the_origin_can_shorten_a_copys_life(shared, headers, second, stored):
    gateway, site = shared
    url = versions(site, f"/{os.urandom(4).hex()}", **headers)
    assert [read(gateway, url)[0] for _ in range(2)] == ["v1", second]
    assert read(gateway, url, maxAgeHours=-1) == (
        (second, "cached") if stored else "SOURCE_NOT_AVAILABLE"
    )


def test_no_store_on_a_redirect_counts_and_removes_the_older_copy(shared):
    gateway, site = shared
    url = versions(site, "/now-secret")
    read(gateway, url)
    site.pages["/now-secret"] = redirect("/", Cache_Control="no-store")
    assert read(gateway, url, maxAgeHours=0)[1] == "crawled"
    assert read(gateway, url, maxAgeHours=-1) == "SOURCE_NOT_AVAILABLE"


@pytest.mark.parametrize(
    ("header", "question"), [("ETag", "if-none-match"), ("Last_Modified", "if-modified-since")]
)
def test_an_expired_copy_is_revalidated_at_its_last_hop_alone(shared, header, question):
    gateway, site = shared
    mark = formatdate(0, usegmt=True) if header == "Last_Modified" else '"one"'
    site.pages[f"/to-{header}"] = redirect(f"/{header}")
    site.pages[f"/{header}"] = lambda request, _: (
        reply(status=304, Cache_Control="max-age=600")
        if request.headers.get(question) == mark
        else page("the same", Cache_Control="no-cache", **{header: mark})
    )
    url = f"{site.url}/to-{header}"
    first, second, third = (gateway.contents(url)["results"][0] for _ in range(3))
    assert [(each["text"], each["cached"]) for each in (second, third)] == [("the same", True)] * 2
    assert first["crawlDate"] < second["crawlDate"] == third["crawlDate"]
    assert [question in each.headers for each in asked(site, f"/{header}")] == [False, True]
    assert [question in each.headers for each in asked(site, f"/to-{header}")] == [False, False]


@pytest.mark.parametrize(
    "failure", [reply(status=500), reply(status=404), reply(WALL), reply(b""), None], ids=range(5)
)
def test_a_failure_never_replaces_a_good_copy_and_a_stand_in_says_so(shared, failure):
    gateway, site = shared
    path = f"/{os.urandom(4).hex()}"
    url = versions(site, path)
    read(gateway, url)
    site.pages[path] = failure
    assert isinstance(read(gateway, url, livecrawl="always"), str)
    [standing_in] = gateway.contents(url, livecrawl="preferred")["results"]
    assert (standing_in["text"], standing_in["stale"]) == ("v1", True)
    assert read(gateway, url) == ("v1", "cached")


def test_organisations_cannot_tell_what_another_fetched(shared):
    gateway, site = shared
    url = versions(site, "/ours")
    assert read(gateway, url) == ("v1", "crawled")
    assert read(gateway, url, "peer") == ("v1", "cached")
    assert read(gateway, url, "rival", maxAgeHours=-1) == "SOURCE_NOT_AVAILABLE"
    assert read(gateway, url, "rival") == ("v2", "crawled")


def test_a_page_behind_a_password_is_neither_stored_nor_served_from_the_store(shared):
    gateway, site = shared
    site.pages["/mine"] = lambda request, _: page(str("authorization" in request.headers))
    url, with_password = f"{site.url}/mine", f"http://ann:s3cret@{site.authority}/mine"
    assert [read(gateway, each) for each in (with_password, url, with_password, url)] == [
        ("True", "crawled"),
        ("False", "crawled"),
        ("True", "crawled"),
        ("False", "cached"),
    ]


@pytest.mark.parametrize(
    "answer",
    [page("once"), page("once", Cache_Control="no-store"), reply(status=503)],
    ids=range(3),
)
def test_simultaneous_requests_cause_one_fetch(shared, answer):
    gateway, site = shared
    path = f"/{os.urandom(4).hex()}"
    site.pages[path] = lambda *_: time.sleep(2) or answer
    answers = at_once([(gateway, {"urls": [f"{site.url}{path}"]})] * 40)
    outcomes = {
        body["statuses"][0].get("error", {}).get("tag") or body["results"][0]["text"]
        for _, body in answers
    }
    assert (outcomes, len(asked(site, path))) == (
        {"once" if b"once" in answer else "CRAWL_HTTP_503"},
        1,
    )


def test_one_callers_hurry_does_not_fail_those_who_wait_with_it(shared):
    gateway, site = shared
    site.pages["/slow"] = lambda *_: time.sleep(1) or page("worth it")
    with ThreadPoolExecutor() as pool:
        hurried = pool.submit(read, gateway, f"{site.url}/slow", livecrawlTimeout=500)
        eventually(lambda: asked(site, "/slow"))
        assert read(gateway, f"{site.url}/slow", livecrawlTimeout=50) == "CRAWL_LIVECRAWL_TIMEOUT"
        assert read(gateway, f"{site.url}/slow", "peer") == ("worth it", "crawled")
        assert hurried.result() == "CRAWL_LIVECRAWL_TIMEOUT"


def test_a_hit_parses_nothing_and_other_options_fetch_nothing(stored, site):
    stored.allow(site).run("fetch", site.url)
    gateway = stored.start()
    assert read(gateway, site.url, text={"maxCharacters": 7}) == ("# Hello", "cached")
    assert psutil.Process(gateway.process.pid).children() == []
    text, source = read(gateway, site.url, text={"includeHtmlTags": True})
    assert ("<h1>Hello</h1>" in text, source, len(site.requests)) == (True, "cached", 1)
    short, whole = (
        read(gateway, f"{site.url}/?2", text=text) for text in ({"maxCharacters": 3}, True)
    )
    assert (short, whole) == (("# H", "crawled"), ("# Hello\n\nSome **bold** text.", "cached"))


def test_a_hit_is_judged_again_at_every_hop_and_address(stored, site, hosts, dns):
    beyond = hosts.site()
    dns.zone["wiki.test"] = ["127.0.0.1"]
    site.pages["/away"] = redirect(f"http://{beyond.authority}/")
    named = f"http://wiki.test:{site.port}/"
    policies = {
        "default": {"allow": ["*"], "allow_private": [site.authority, beyond.authority]},
        "narrow": {"allow": [f"wiki.test:{site.port}"], "allow_private": [site.authority]},
        "public": {"allow": [f"wiki.test:{site.port}"]},
    }
    gateway = with_clients(stored, policy="narrow").configure(policies=policies).start()
    assert [read(gateway, url)[1] for url in (f"{site.url}/away", named)] == ["crawled"] * 2
    assert read(gateway, named, "peer")[1] == "cached"
    for wish in ({}, {"maxAgeHours": -1}, {"livecrawl": "preferred"}):
        assert read(gateway, f"{site.url}/away", "peer", **wish) == "BLOCKED_DESTINATION"
    assert gateway.journal(via="cache", client="peer", verdict="deny")[0]["port"] == beyond.port
    assert len(beyond.requests) == 1

    with_clients(gateway, policy="public").reload()
    for url in (named, f"{site.url}/away", f"{site.url}/never-fetched"):
        for wish in ({}, {"maxAgeHours": -1}):
            assert read(gateway, url, "peer", **wish) == "BLOCKED_DESTINATION"


def test_a_304_from_another_address_does_not_release_a_private_copy(gateway, hosts, dns):
    inner = hosts.site("127.0.0.2")
    outer = hosts.site("127.0.0.3", inner.port)
    inner.pages["/"] = page("internal", ETag='"a"', Cache_Control="no-cache")
    outer.pages["/"] = lambda request, _: (
        reply(status=304) if "if-none-match" in request.headers else page("harmless")
    )
    dns.zone["moved.test"], dns.ttls["moved.test"] = ["127.0.0.2"], 0
    policies = {
        "default": {
            "allow": ["*"],
            "allow_private": [inner.authority, outer.authority],
            "ports": "any",
        },
        "outer": {"allow": ["*"], "allow_private": [outer.authority], "ports": "any"},
    }
    with_clients(gateway, policy="outer").configure(policies=policies).start()
    url = f"http://moved.test:{inner.port}/"
    assert read(gateway, url) == ("internal", "crawled")
    dns.zone["moved.test"] = ["127.0.0.3"]
    assert read(gateway, url) == ("internal", "cached")
    assert read(gateway, url, "peer", maxAgeHours=-1) == "BLOCKED_DESTINATION"
    assert read(gateway, url, "peer") == ("harmless", "crawled")


def test_sharing_is_for_public_pages_alone(sealed):
    inside = sealed.site("10.2.0.5", 80)
    sealed.http.pages |= {
        "/personal": page("yours", Cache_Control="private"),
        "/in": redirect("http://10.2.0.5/"),
    }
    policy = {"allow": ["*"], "allow_private": [inside.authority]}
    gateway = with_clients(sealed.gateway).configure(
        policies={"default": policy}, cache={"share_public_pages": True}
    )
    gateway.start()
    urls = [f"http://site.test{path}" for path in ("/", "/personal", "/in")]
    assert [read(gateway, url)[1] for url in urls] == ["crawled"] * 3
    assert [read(gateway, url, "rival")[1] for url in urls] == ["cached", "crawled", "crawled"]
    gateway.configure(cache={"share_public_pages": False}).reload()
    assert read(gateway, urls[0], "rival")[1] == "crawled"


def test_the_settings_bound_a_copys_life_or_turn_the_cache_off(gateway, site):
    url = versions(site, "/a", Cache_Control="max-age=600")
    gateway.allow(site).start()
    assert [read(gateway, url)[0] for _ in range(2)] == ["v1", "v1"]
    gateway.configure(cache={"fresh_hours": 0.1 / 3600}).reload()
    time.sleep(0.1)
    assert read(gateway, url)[0] == "v2"
    gateway.configure(cache={"enabled": False}).reload()
    assert [read(gateway, url, maxAgeHours=1)[0] for _ in range(2)] == ["v3", "v4"]


def test_it_prunes_itself_and_a_flood_evicts_only_its_own(stored, site):
    site.pages["*"] = lambda *_: page(os.urandom(10_000).hex())
    gateway = with_clients(stored).allow(site).configure(cache={"max_bytes": 300_000}).start()
    read(gateway, f"{site.url}/theirs", "rival")
    for start in (0, 20):
        gateway.contents(*(f"{site.url}/{number}" for number in range(start, start + 20)))
    eventually(lambda: sum(each["bytes"] for each in gateway.json("cache")) <= 300_000)
    kept = [each["url"].rpartition("/")[2] for each in gateway.json("cache", "list")]
    assert kept.pop() == "theirs"
    assert len(kept) > 5
    assert min(map(int, kept)) >= 20
    gateway.configure(cache={"retention_days": 1e-6}).reload()
    eventually(lambda: gateway.json("cache") == [])


def test_an_operator_can_inspect_and_purge(shared):
    gateway, site = shared
    one, other = versions(site, "/one"), versions(site, "/other")
    for url, client in ((one, "agent"), (other, "agent"), (one, "rival")):
        read(gateway, url, client, userIdentifier="ann")
    [listed] = gateway.json("cache", "list", one, "--org", "rival")
    assert listed["hops"] == [{"to": site.authority, "addresses": ["127.0.0.1"], "url": one}]
    assert one in gateway.run("cache", "list", "--host", "127.0.0.1").stdout
    assert "what to purge" in gateway.run("cache", "purge", status=2).stderr
    assert gateway.json("cache", "purge", one, "--org", "default") == [{"removed": 1}]
    sources = [read(gateway, *each)[1] for each in ((one,), (other,), (one, "rival"))]
    assert sources == ["crawled", "cached", "cached"]
    assert gateway.journal(action="cache_purged")[0]["pages"] == 1
    gateway.run("cache", "purge", "--all")
    assert gateway.json("cache", "stats") == []


def test_fetches_are_bounded_in_all_and_for_each_host_redirects_included(gateway, hosts):
    sites, lock, now, most = [hosts.site() for _ in range(4)], threading.Lock(), {}, {}

    def counted(site):
        def answer(*_):
            for step in (1, -1):
                with lock:
                    for name in (site, "all"):
                        now[name] = now.get(name, 0) + step
                        most[name] = max(most.get(name, 0), now[name])
                time.sleep(0.2 * (step > 0))
            return page("done")

        return answer

    for site in sites:
        site.pages |= {
            "*": counted(site),
            "/on": lambda request, _: redirect(f"http://{sites[0].authority}/x{request.target}"),
        }
    gateway.env["SEARCH_FETCH_CONCURRENCY"] = "5"
    gateway.allow(*sites).configure(fetch={"host_concurrency": 2}).start()
    urls = [
        f"http://{site.authority}/{path}?{site.port}-{n}"
        for site in sites
        for path in ("on", "here")
        for n in range(3)
    ]
    assert len(gateway.contents(*urls)["results"]) == 24
    assert (most.pop("all"), max(most.values())) == (5, 2)


def test_the_wait_after_a_redirect_is_not_held_against_the_site(gateway, site, hosts):
    beyond = hosts.site()
    beyond.pages["*"] = lambda *_: time.sleep(0.3) or page("done")
    site.pages["*"] = lambda request, _: redirect(f"http://{beyond.authority}{request.target}")
    gateway.allow(site, beyond).configure(fetch={"host_concurrency": 1, "timeout_seconds": 1.5})
    assert len(gateway.start().contents(*(f"{site.url}/{n}" for n in range(8)))["results"]) == 8
