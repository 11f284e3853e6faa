"""`egressgate crawl`."""

import gzip
import json
import os
import pty
import signal
import subprocess
import threading
import time

import pytest
import sqlalchemy as sa

from gateway.cache.copies import SHARED, key_of
from gateway.cache.stock import Choice, Stock
from gateway.settings.model import CacheSettings
from gateway.store.schema import web_pages
from gateway.stored.scope import Scope
from policy import Url
from tests.rig.gateway import COMMAND
from tests.rig.servers import redirect, reply
from tests.rig.waiting import eventually
from tests.stored.sites import article, new_site, plain, searching, sitemap, targets


@pytest.fixture
def site(hosts):
    return new_site(hosts)


def counts(report):
    return tuple(report[name] for name in ("added", "updated", "unchanged", "removed"))


def test_a_crawl_follows_links_and_sitemaps_within_its_rules(gateway, site, hosts):
    old, elsewhere = new_site(hosts), hosts.canary()
    old.pages["/docs"] = redirect(f"{site.url}/docs/")
    links = "a#part", "same", "moved", "sly", "away", "secret/x", "logo.PNG", "gone", "menu", "busy"
    answers = iter([reply(status=429), article("Busy", "Worth a second try.")])
    listed = sitemap(f"{site.url}/docs/orphan?a=1&amp;b=2", f"{site.url}/blog/post")
    site.pages |= {
        "/robots.txt": plain(
            "\ufeffUser-agent: EgressGate\nDisallow: /docs/secret\n\n"
            f"User-agent: *\nDisallow: /\nSitemap: {site.url}/maps.xml"
        ),
        "/maps.xml": reply(sitemap("/maps.xml", "/bad.gz", "/map.gz", kind="sitemapindex")),
        "/bad.gz": reply(gzip.compress(listed)[:30]),
        "/map.gz": reply(gzip.compress(listed)),
        "/sitemap.xml": plain(f"{site.url}/docs/listed\n"),
        "/docs/": article("Docs", "Start here.", *links, "/docs-old/", "a/a/a/a/a"),
        "/docs/a": article("A", "About apples."),
        "/docs/same": article("A again", "About apples."),
        "/docs/moved": redirect("/docs/a"),
        "/docs/sly": redirect("/docs/secret/y"),
        "/docs/away": redirect(f"http://{elsewhere.authority}/docs/"),
        "/docs/menu": article("Menu", "", "behind"),
        "/docs/busy": lambda *_: next(answers),
        **{f"/docs/{name}": article(name, name) for name in ("orphan", "listed", "behind")},
    }
    gateway.allow(site, old, elsewhere).configure(billing={"enabled": True})
    done = gateway.run("crawl", f"{old.url}/docs")
    assert done.stdout.splitlines() == [
        f"{site.url}/docs/: 7 added, 0 updated, 0 unchanged, 0 removed.",
        "Failed: 1 CRAWL_NOT_FOUND.",
        "Skipped: 1 duplicate, 1 not_a_page, 3 outside_site, 3 redirect, 2 robots_txt, 1 trap.",
    ]
    [complaint] = done.stderr.splitlines()
    assert f"{site.url}/docs/gone: CRAWL_NOT_FOUND" in complaint
    unknown = {"/docs/gone", "/docs/sitemap.xml", "/docs/orphan?a=1&b=2"}
    assert {*targets(site)} == site.pages.keys() - {"/docs/orphan"} | unknown
    assert (targets(site).count("/docs/a"), elsewhere.connections) == (1, 0)
    [record] = gateway.journal(event="request")
    assert (record["route"], record["client"], record["pages"]) == ("crawl", "local", 7)
    decisions = gateway.journal(event="decision", request_id=record["request_id"], via="fetch")
    assert len(decisions) == len(site.requests) + len(old.requests)


async def test_crawling_again_brings_the_index_up_to_date(stored, site, monkeypatch):
    names = "same", "edited", "missing", "gone", "banned", "flaky", "renamed", "detour"

    def unchanged(request, _):
        is_known = request.headers.get("if-none-match") == '"1"'
        return reply(status=304) if is_known else article("Same", "fruit same", ETag='"1"')

    site.pages |= {f"/{name}": article(name, f"fruit {name} apple") for name in names}
    site.pages |= {"/": article("Home", "Welcome.", *names), "/same": unchanged}
    stored.allow(site).configure(clients={"agent": {"key": "env:AGENT_KEY", "org": "acme"}})
    assert counts(*stored.json("crawl", site.url, "--client", "agent")) == (9, 0, 0, 0)
    site.pages |= {
        "/robots.txt": plain("User-agent: *\nDisallow: /banned"),
        "/": article("Home", "Welcome."),
        "/edited": article("Edited", "fruit pear"),
        "/missing": reply(status=404),
        "/gone": reply(status=410),
        "/flaky": reply(status=503),
        "/detour": redirect("/flaky"),
        "/renamed": redirect("/new"),
        "/new": article("New", "fruit new"),
    }
    assert counts(*stored.json("crawl", site.url, "--client", "agent")) == (1, 1, 2, 4)
    assert stored.journal(via="cache", url=f"{site.url}/same")
    async with searching(stored, monkeypatch) as search:
        kept = {"/flaky", "/detour"}
        assert {*await search.paths("fruit", client="agent")} == kept | {"/same", "/edited", "/new"}
        assert {*await search.paths("apple", client="agent")} == kept
        assert await search.paths("fruit") == []

        [listed] = stored.json("crawl", "--list")
        assert (listed["org"], listed["site"], listed["pages"]) == ("acme", f"{site.url}/", 6)
        assert stored.json("crawl", "--remove", site.url, "--client", "agent") == [{"removed": 6}]
        assert not await search.index.has_pages("acme")
        async with search.database.reading() as connection:
            assert await connection.scalar(sa.text("SELECT count(*) FROM stored_words")) == 0
    [record] = stored.journal(action="site_removed")
    assert (record["org"], record["url"], record["pages"]) == ("acme", f"{site.url}/", 6)


async def test_crawled_copies_outlast_pruning_and_other_pages_are_not_indexed(
    stored, site, monkeypatch
):
    bulky = article("Crawled", "kiwi", "shared", head=f"<!-- {os.urandom(50_000).hex()} -->")
    site.pages |= {"/": bulky, "/shared": article("Shared", "kiwi too"), "/read": plain("kiwi")}
    stored.allow(site).run("crawl", site.url)
    async with searching(stored, monkeypatch) as search:
        # Only a public page is shared, and no test can reach one.
        url, stock = f"{site.url}/shared", Stock(search.database)
        async with search.database.writing() as connection:
            shared = web_pages.update().values(org=SHARED, key=key_of(SHARED, url))
            await connection.execute(shared.where(web_pages.c.url == url))
        for tight in (CacheSettings(max_bytes=1), CacheSettings(retention_days=1e-12)):
            await search.read(f"{site.url}/read")
            assert await stock.prune(CacheSettings(max_bytes=10_000)) == 0
            assert await stock.prune(tight) == 1
        left = {each["url"] for each in await stock.pages(Choice(), 10)}
        assert left == {f"{site.url}/", url}
        assert await stock.purge(Choice()) == 2
        assert {*await search.paths("kiwi")} == {"/", "/shared"}


def test_a_sitemap_may_be_as_large_as_the_protocol_says_and_may_not_lead_past_robots(gateway, site):
    site.pages |= {
        "/robots.txt": plain("User-agent: *\nDisallow: /secret\nSitemap: /sly\nSitemap: /huge"),
        "/sly": redirect("/secret.xml"),
        "/huge": reply(Content_Length=50 * 2**20 + 1),
        "/sitemap.xml": redirect("/map.xml"),
        "/map.xml": reply(sitemap(f"{site.url}/listed") + b" " * 20_000),
        "/": article("Home", "Welcome."),
        "/listed": article("Listed", "Linked from nowhere."),
    }
    [report] = gateway.allow(site).configure(fetch={"max_bytes": 10_000}).json("crawl", site.url)
    assert (report["added"], report["failed"]) == (2, {"CONTENT_TOO_LARGE": 1})
    assert {*targets(site)} == site.pages.keys()


async def test_a_page_that_says_noindex_is_followed_but_not_kept(gateway, site, monkeypatch):
    def meta(name, content):
        return {"head": f'<meta name=robots content=follow><meta name={name} content="{content}">'}

    shut = {
        "/": meta("ROBOTS", "NoIndex, follow"),
        "/ours": meta("egressgate", "none"),
        "/header": {"X_Robots_Tag": "max-snippet: 5, noindex"},
        "/named": {"X_Robots_Tag": "otherbot: all, EgressGate: nofollow, noindex"},
    }
    free = {
        "/theirs": meta("otherbot", "noindex"),
        "/preview": meta("robots", "max-image-preview: none"),
        "/other": {"X_Robots_Tag": "otherbot: nofollow, noindex"},
    }

    def page(request, _):
        if request.headers.get("if-none-match") == f'"{len(rules)}"':
            return reply(status=304)
        said = rules.get(request.target, {}) | {"ETag": f'"{len(rules)}"'}
        return article("Kiwi", f"kiwi at {request.target}", *shut, *free, **said)

    site.pages |= dict.fromkeys(shut | free, page)
    gateway.allow(site)
    for rules, expected in (
        ({}, (7, 0, 0, 0)),
        (shut | free, (0, 0, 3, 4)),
        (shut | free, (0, 0, 3, 0)),
    ):
        [report] = gateway.json("crawl", site.url)
        assert (counts(report), report["skipped"].get("noindex", 0)) == (expected, 4 * bool(rules))
    async with searching(gateway, monkeypatch) as search:
        assert {*await search.paths("kiwi")} == free.keys()


def test_a_site_without_end_is_cut_short_and_the_summary_says_so(gateway, site):
    def endless(request, _):
        folder, _, number = request.target.rpartition("/")
        if not number.isdigit():
            return reply(status=403)
        following = int(number) + 1
        if folder == "/loop" and following > 1:
            return redirect(following)
        return article("Day", request.target, following)

    site.pages["*"] = endless
    gateway.allow(site)
    for folder, option, added, limit in (
        ("wide", "--max-pages=5", 5, "max_pages"),
        ("deep", "--max-depth=1", 2, "max_depth"),
        ("loop", "--max-pages=2", 1, "max_requests"),
    ):
        [report] = gateway.json("crawl", f"{site.url}/{folder}/0", option)
        assert (report["added"], report["cut_short"]) == (added, [limit])


def test_a_crawl_that_may_not_begin_says_why(gateway, site, hosts):
    site.pages |= {"/robots.txt": reply(status=503), "/": article("Home", "Welcome.")}
    refused = new_site(hosts)
    gateway.allow(site).configure(clients={"agent": {"key": "env:AGENT_KEY", "scopes": ["proxy"]}})
    assert "robots.txt cannot be read" in gateway.run("crawl", site.url, status=1).stderr
    assert "refused" in gateway.run("crawl", refused.url, status=1).stderr
    assert '"contents"' in gateway.run("crawl", site.url, "--client", "agent", status=1).stderr
    site.pages["/robots.txt"] = plain("User-agent: *\nDisallow: /")
    assert "1 robots_txt" in gateway.run("crawl", site.url, status=1).stdout
    assert ({*targets(site)}, refused.connections) == ({"/robots.txt"}, 0)


def test_on_a_terminal_it_shows_progress_keeps_the_pace_and_survives_ctrl_c(gateway, site):
    times, over = [], threading.Event()

    def paced(request, _):
        times.append(time.monotonic())
        return article("Page", f"Page {request.target}")

    site.pages |= dict.fromkeys(("/1", "/2", "/3"), paced) | {
        "/robots.txt": plain("User-agent: *\nCrawl-delay: 0.2\nDisallow: /sitemap"),
        "/": article("Home", "Welcome.", "1", "2", "3", "stuck"),
        "/stuck": lambda *_: over.wait(30) and None,
    }
    screen, terminal = pty.openpty()
    command, env = (
        [COMMAND, "crawl", site.url, "--json"],
        gateway.allow(site).env | {"TERM": "xterm"},
    )
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, stderr=terminal) as crawl:
        os.close(terminal)
        shown = bytearray()
        eventually(lambda: shown.extend(os.read(screen, 65536)) or b"4/5" in shown, 30)
        crawl.send_signal(signal.SIGINT)
        report = json.loads(crawl.stdout.read())
    over.set()
    os.close(screen)
    assert (crawl.returncode, report["added"], report["cut_short"]) == (130, 4, ["interrupted"])
    assert times[2] - times[0] > 0.3
    assert gateway.journal(event="request")[0]["pages"] == 4
    assert gateway.json("crawl", "--list")[0]["pages"] == 4


@pytest.mark.parametrize(
    ("start", "landing", "folder"),
    [
        ("http://a.test/docs/intro?from=/x/", None, "http://a.test/docs/"),
        ("http://a.test/docs", "https://www.a.test/docs/", "https://www.a.test/docs/"),
        ("http://a.test/docs/", "http://a.test/docs", "http://a.test/docs/"),
        ("http://a.test/docs/", "http://a.test/docs/v2/intro", "http://a.test/docs/"),
        ("http://a.test/docs/", "http://a.test/manual/intro", "http://a.test/manual/"),
    ],
)
def test_the_scope_follows_the_redirects_of_the_start(start, landing, folder):
    assert str(Scope.of(Url.parse(start), Url.parse(landing or start))) == folder
