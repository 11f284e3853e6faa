"""`egressgate crawl`: add a site to the built-in search index, list the sites, or remove one."""

import contextlib
import sys
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gateway.cli.common import AsJson, Client, Config, parsed, run, say, say_json, say_table, warn
from gateway.errors import Failure, SettingsError

if TYPE_CHECKING:
    from gateway.settings import Settings
    from gateway.store.database import Database
    from gateway.stored.crawler import Progress
    from gateway.stored.frontier import Bounds
    from gateway.stored.report import Report
    from policy import Url

_INTERRUPTED = 130
_WHY_CUT_SHORT = {
    "max_pages": "it reached --max-pages",
    "max_depth": "some pages lie deeper than --max-depth",
    "max_requests": "too many requests gave no new page; a higher --max-pages allows more",
    "max_sitemaps": "the site has more sitemaps than are read",
    "interrupted": "it was interrupted, and what it had indexed is kept",
}


def crawl(
    url: Annotated[str | None, typer.Argument(metavar="[URL]")] = None,
    client: Client = None,
    max_pages: Annotated[int, typer.Option(min=1, metavar="N", help="Index at most N.")] = 1000,
    max_depth: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="Go at most N links from URL.")
    ] = None,
    listing: Annotated[bool, typer.Option("--list", help="List the crawled sites.")] = False,
    remove: Annotated[
        str | None, typer.Option(metavar="URL", help="Take a site out of the index.")
    ] = None,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Add a site to the built-in search index.

    It takes the pages in and below URL's folder, for the client's organisation. Crawl again to
    bring them up to date. Needs no running server, and is judged and recorded all the same. Exits 1
    if nothing was indexed.
    """
    from gateway.settings import load_settings
    from gateway.stored.frontier import Bounds

    if [url is not None, listing, remove is not None].count(True) != 1:
        raise SettingsError("give one of: a URL to crawl, --list, or --remove URL")
    settings = load_settings(config)
    if url is not None:
        _add(settings, _url("URL", url), client, Bounds(max_pages, max_depth), as_json)
    elif remove is not None:
        run(_remove(settings, _url("--remove", remove), client, as_json))
    else:
        run(_list(settings, client, as_json))


def _url(option: str, text: str) -> Url:
    from gateway.pages.job import with_scheme
    from policy import Url

    url = parsed(option, Url.parse, with_scheme(text))
    if url.userinfo:
        raise SettingsError(f"{option}: the index is shared, so it takes no URL with a password")
    return url


def _add(settings: Settings, start: Url, client: str | None, bounds: Bounds, as_json: bool) -> None:
    from gateway.stored.report import Limit, Report

    report = Report(str(start))
    try:
        with _progress_bar() as progress:
            run(_crawl(settings, start, client, bounds, report, progress))
    except KeyboardInterrupt:
        report.cut_short.add(Limit.INTERRUPTED)
    if as_json:
        say_json(report.as_json())
    else:
        _say_summary(report)
    if Limit.INTERRUPTED in report.cut_short:
        raise typer.Exit(_INTERRUPTED)
    if not report.indexed:
        raise Failure("nothing was indexed")


async def _crawl(
    settings: Settings,
    start: Url,
    client: str | None,
    bounds: Bounds,
    report: Report,
    progress: Progress,
) -> None:
    from msgspec.structs import replace

    from gateway.audit.redact import redact_url
    from gateway.chores import keeping_house
    from gateway.core import open_core
    from gateway.exa.recording import Call, recorded
    from gateway.stored.catalogue import Catalogue
    from gateway.stored.crawler import crawl_site
    from gateway.stored.visitor import Visitor
    from policy.net.identity import Caller, new_request_id

    async with open_core(settings) as core, keeping_house(core):
        call = Call(core, Caller(core.admissions.follow(client), new_request_id(), "cli"))
        visitor = Visitor(core.reader, replace(call.caller, via="fetch", scope="contents"))
        catalogue = Catalogue(core.database, call.caller.identity.org)
        with recorded(call, "crawl", "contents"):
            try:
                await crawl_site(start, visitor, catalogue, bounds, report, progress)
            finally:
                call.inquiry.facts |= {
                    "url": redact_url(report.site),
                    "pages": report.indexed,
                    "failed": report.failed.total(),
                    "removed": report.removed,
                }


@contextlib.contextmanager
def _progress_bar() -> Iterator[Progress]:
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    if not sys.stderr.isatty():
        yield lambda done, expected: None
        return
    columns = "Crawling", BarColumn(), MofNCompleteColumn(), "pages", TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("", total=None)
        yield lambda done, expected: bar.update(task, completed=done, total=expected)


def _say_summary(report: Report) -> None:
    for failure in report.failures:
        warn("{url}: {tag}: {message}".format_map(failure))
    say(
        f"{report.site}: {report.added} added, {report.updated} updated, "
        f"{report.unchanged} unchanged, {report.removed} removed."
    )
    _say_causes("Failed", report.failed)
    _say_causes("Skipped", report.skipped)
    for limit in sorted(report.cut_short):
        say(f"Cut short: {_WHY_CUT_SHORT[limit]}.")


def _say_causes(heading: str, counts: Mapping[Any, int]) -> None:
    if counts:
        say(f"{heading}: {', '.join(f'{counts[cause]} {cause}' for cause in sorted(counts))}.")


async def _list(settings: Settings, client: str | None, as_json: bool) -> None:
    from gateway.store.database import open_database
    from gateway.stored.catalogue import sites_in

    async with open_database(settings.server) as database:
        sites = await sites_in(database, client and await _org_of(settings, database, client))
    if as_json:
        for site in sites:
            say_json(site._asdict())
    else:
        say_table(("ORG", "SITE", "PAGES", "CRAWLED"), sites)


async def _remove(settings: Settings, url: Url, client: str | None, as_json: bool) -> None:
    from gateway.audit.redact import redact_url
    from gateway.cli.changes import recorded_change
    from gateway.stored.catalogue import Catalogue

    facts: dict[str, object] = {"url": redact_url(str(url))}
    async with recorded_change(settings, "site_removed", facts) as database:
        org = await _org_of(settings, database, client)
        if not (count := await Catalogue(database, org).remove_site(url)):
            raise Failure(f"the organisation {org} has nothing crawled at {url}; see --list")
        facts |= {"org": org, "pages": count}
    if as_json:
        say_json({"removed": count})
    else:
        say(f"Removed {count} {'page' if count == 1 else 'pages'}.")


async def _org_of(settings: Settings, database: Database, client: str | None) -> str:
    from gateway.accounts.keys import KeyStore
    from gateway.core import read_roster
    from gateway.settings.policies import own_listeners

    grants = [key.grant for key in await KeyStore(database).active()]
    return read_roster(settings, own_listeners(settings)).named(client, grants).org
