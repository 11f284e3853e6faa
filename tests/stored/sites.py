"""Small sites to crawl, and a way to search what was crawled."""

import contextlib

from gateway.cache.freshness import Freshness
from gateway.core import open_core
from gateway.extract.document import Options
from gateway.providers.shapes import Query
from gateway.settings import load_settings
from gateway.stored.index import StoredIndex
from policy.net.identity import Caller, new_request_id
from tests.rig.servers import reply


def new_site(hosts, host="127.0.0.1"):
    site = hosts.site()
    site.url = f"http://{host}:{site.port}"
    site.pages.clear()
    return site


def article(title, text, *links, head="", **headers):
    menu = "".join(f'<a href="{link}">Next</a>' for link in links)
    html = f"<html><meta charset=utf-8><title>{title}</title>{head}<nav>{menu}</nav><p>{text}</p>"
    return reply(html.encode(), **headers)


def plain(text):
    return reply(text.encode(), Content_Type="text/plain; charset=utf-8")


def sitemap(*urls, kind="urlset"):
    entries = "".join(f"<url><loc>{url}</loc></url>" for url in urls)
    return f'<?xml version="1.0"?><{kind} xmlns="urn:sitemap">{entries}</{kind}>'.encode()


def targets(site):
    return [request.target for request in site.requests]


class Searcher:
    def __init__(self, core):
        self._core, self.database, self.index = core, core.database, StoredIndex(core.database)

    async def read(self, url):
        """An ordinary fetch."""
        caller = Caller(self._core.roster.named(None), new_request_id(), "fetch")
        await self._core.reader.read(url, caller, Options(), Freshness(max_age_seconds=0))

    async def found(self, text, client=None, page=0, **fields):
        self.caller = Caller(self._core.roster.named(client), new_request_id(), "api")
        return await self.index.search(self._core.guard, self.caller, Query(text, **fields), page)

    async def paths(self, text, **options):
        return [f"/{hit.url.split('/', 3)[3]}" for hit in (await self.found(text, **options)).hits]


@contextlib.asynccontextmanager
async def searching(gateway, monkeypatch):
    monkeypatch.setenv("HOME", gateway.env["HOME"])  # where its audit key is
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    async with open_core(load_settings(gateway.config)) as core:
        yield Searcher(core)
