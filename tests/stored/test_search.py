"""Searching two sites that the real command crawled, on each database."""

import contextlib

import pytest

from policy.net.errors import Refused
from tests.rig.gateway import Gateway
from tests.rig.servers import Hosts
from tests.stored.sites import article, new_site, plain, searching

FILLER = "The server reads its settings and then answers each request in turn. "
DATED = (
    '<meta property="article:published_time" content="2024-03-01T10:00:00Z">'
    '<meta name="author" content="Ada Byron"><meta property="og:image" content="/cover.png">'
)
MANUAL = {
    "/install": article("Installing", f"{FILLER * 3} Unpack it, and set a timeout.", head=DATED),
    "/timeouts": article("Timeouts", f"{FILLER * 3} A slow request is given up after a while."),
    "/keys": article("Credentials", f"{FILLER * 3} Rotating keys keeps an old one valid an hour."),
    "/server": article("The server", f"{FILLER * 12} It holds keys."),
    "/pool": article("Reuse", f"{FILLER} The connection pool keeps sockets. Call os.path.join."),
    "/swim": article("Leisure", "A pool, a pool with no connection. Join the path to the os, os."),
    "/long": article("Notes", f"{FILLER * 30}</p><p>{FILLER} A zebra crossed.</p><p>{FILLER * 30}"),
    "/zh": article("配置", "如何配置代理服务器的超时时间。"),
    "/ja": article("設定", "プロキシサーバーの設定を変更します。"),
    "/nul.txt": plain(f"{FILLER * 5} before \0 aardvark {'x' * 5000}"),
    "/huge.txt": plain("gargantuan " + " ".join(f"\u0436{n:x}\u0436" for n in range(150_000))),
}
NOTES = {f"/notes/{n}": article(f"Server note {n}", f"Server server {n}.") for n in range(3)}


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def crawled(request, tmp_path_factory):
    server = {}
    if request.param == "postgres":
        server["database_url"] = request.getfixturevalue("postgres").new_database()
    with contextlib.closing(Hosts()) as hosts:
        dns, manual, blog = hosts.dns(), new_site(hosts), new_site(hosts, "blog.site.test")
        dns.zone["blog.site.test"] = ["127.0.0.1"]
        manual.pages |= MANUAL | {"/": article("Home", "Welcome.", *MANUAL)}
        blog.pages |= NOTES | {"/": article("Blog", "Some thoughts.", *NOTES)}
        gateway = Gateway(tmp_path_factory.mktemp("stored"), dns).configure(
            server=server,
            policies={
                "default": {"allow_private": [manual.authority, f"blog.site.test:{blog.port}"]},
                "tight": {"allow_private": [manual.authority]},
            },
            clients={
                "tight": {"key": "env:KEY", "policy": "tight"},
                "rival": {"key": "env:KEY", "org": "rival"},
                "slow": {"key": "env:KEY", "limits": {"requests_per_second": 0.01}},
            },
        )
        for site in (manual, blog):
            assert gateway.json("crawl", site.url)[0]["added"] == len(site.pages)
        gateway.manual = manual
        yield gateway


@pytest.fixture
async def search(crawled, monkeypatch):
    async with searching(crawled, monkeypatch) as searcher:
        yield searcher


async def test_the_best_page_comes_first(search):
    best = {
        "timeout": "/timeouts",  # a title beats the text
        "how do I install it?": "/install",
        "how does the server rotate a key": "/keys",  # a rare word beats a common one
        "os.path.join": "/pool",
        "代理服务器": "/zh",
        "設定を変更": "/ja",
        "aardvark": "/nul.txt",
        "x" * 1500: "/nul.txt",
        "gargantuan": "/huge.txt",
    }
    assert {text: (await search.paths(text))[0] for text in best} == best
    assert await search.paths("timeout") == ["/timeouts", "/install"]
    assert await search.paths("unicorn") == []


async def test_a_hit_describes_its_page_and_is_recorded(search, crawled):
    url = crawled.manual.url
    [hit] = (await search.found("unpack")).hits
    facts = "2024-03-01T10:00:00.000Z", "Ada Byron", f"{url}/cover.png", True
    assert hit._replace(snippet="") == (f"{url}/install", "Installing", "", *facts)
    [record] = crawled.journal(request_id=search.caller.request_id)
    assert (record["via"], record["url"], record["verdict"]) == ("cache", hit.url, "allow")
    [hit] = (await search.found("zebras")).hits
    assert "A zebra crossed." in hit.snippet
    assert len(hit.snippet) <= 300


async def test_phrases_and_sites_narrow_a_search(search):
    assert {*await search.paths("connection pool")} == {"/pool", "/swim"}
    assert await search.paths('leisure "connection pool"') == ["/pool"]
    assert await search.paths('"pool connection"') == []
    assert {*await search.paths("server site:site.test")} == {*NOTES}
    assert {*await search.paths("site:blog.site.test/notes")} == {*NOTES}
    assert await search.paths("note -site:site.test") == ["/long"]
    assert await search.paths("server site:ite.test") == []
    many = [f"host{n}.test" for n in range(1200)]
    assert {*await search.paths("server", include_hosts=[*many, "site.test"])} == {*NOTES}
    assert await search.paths("note", exclude_hosts=["blog.site.test"]) == ["/long"]


async def test_query_text_is_never_syntax(search):
    for text in (
        'zebra"',
        "NOT zebra",
        "title:zebra*",
        "NEAR(zebra, 77) ^ {text}: -",
        "!zebra & <-> :* | \\",
        "zebra'); DROP TABLE stored_pages; --",
        "zebra\0 \ud800 %s :name $77 ?",
        'zebra "" "?" site: site:[ site:\0',
        "zebra " + " ".join(f"w{n}.v{n}" for n in range(5000)),
    ):
        assert await search.paths(text) == ["/long"], text
    for text in ("", '"', "*", "\0", "site:%", "site:site.test/%"):
        assert await search.paths(text) == [], text


async def test_another_organisation_finds_nothing(search):
    assert await search.paths("server", client="rival") == []
    assert await search.paths("site:site.test", client="rival") == []
    assert [await search.index.has_pages(org) for org in ("default", "rival")] == [True, False]


async def test_refused_pages_are_passed_over_and_the_page_is_still_filled(search, crawled):
    everything = await search.paths("server", wanted=100)
    allowed = [path for path in everything if path not in NOTES]
    assert everything[:4] != allowed[:4]
    pages = [await search.found("server", "tight", page, wanted=4) for page in (0, 1)]
    urls = [hit.url for page in pages for hit in page.hits]
    assert urls == [crawled.manual.url + path for path in allowed]
    assert [(len(page.hits), page.more) for page in pages] == [(4, True), (3, False)]
    assert {record["url"] for record in crawled.journal(client="tight")} == {*urls}


async def test_a_search_is_one_request_against_a_limit(search):
    assert len(await search.paths("server", client="slow")) == 10
    with pytest.raises(Refused) as refusal:
        await search.found("server", "slow")
    assert refusal.value.is_limit


async def test_the_order_tells_nothing_of_what_others_crawled(gateway, hosts, monkeypatch):
    """SQLite's own ranking would make `merger` common, and so put the other page first."""
    own, theirs = new_site(hosts), new_site(hosts)
    own.pages |= {"/": article("A", "merger merger", "b"), "/b": article("B", "harvest time")}
    theirs.pages |= {f"/{n}": article("Plan", f"merger {n}") for n in range(5)}
    theirs.pages["/"] = article("Plans", "All of them.", *theirs.pages)
    gateway.allow(own, theirs).configure(clients={"rival": {"key": "env:KEY", "org": "rival"}})
    gateway.run("crawl", own.url)
    gateway.run("crawl", theirs.url, "--client", "rival")
    async with searching(gateway, monkeypatch) as search:
        assert await search.paths("merger harvest") == ["/", "/b"]
