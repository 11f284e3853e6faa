"""`egressgate audit`: read the log."""

import sys
from collections.abc import Awaitable, Callable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from gateway.cli import audit_proof
from gateway.cli.common import AsJson, Config, run, say, say_json, say_table, warn
from gateway.cli.filters import (
    Code,
    EventChoice,
    Host,
    JournalCopy,
    Named,
    RequestId,
    VerdictChoice,
    ViaChoice,
    When,
    parse_filters,
)
from gateway.errors import Failure, SettingsError

if TYPE_CHECKING:
    from gateway.audit.query import Filters
    from gateway.audit.source import Source
    from gateway.cli.audit_views import Policies

app = typer.Typer(no_args_is_help=True, help="Read and verify the audit log.")

T = TypeVar("T")
Format = StrEnum("Format", "jsonl csv")

_TABLE_ROWS = 100
_POLL_SECONDS = 0.3


def wants_json(as_json: bool) -> bool:
    return as_json or not sys.stdout.isatty()


def with_log(config: Path | None, copy: Path | None, job: Callable[["Source"], Awaitable[T]]) -> T:
    from gateway.audit.segments import audit_folder
    from gateway.audit.source import open_source
    from gateway.settings import load_settings

    server = load_settings(config).server
    folder = audit_folder(server.data_dir)
    if not (copy or server.database_url or folder.is_dir()):
        warn(f"there is no audit journal at {folder}; check --config, and which user you are")

    async def opened() -> T:
        async with open_source(server, copy) as source:
            return await job(source)

    return run(opened())


@app.command("list")
def list_records(
    client: Named = None,
    org: Named = None,
    verdict: VerdictChoice | None = None,
    event: EventChoice | None = None,
    via: ViaChoice | None = None,
    reason: Code = None,
    user: Named = None,
    host: Host = None,
    request: RequestId = None,
    since: When = None,
    until: When = None,
    limit: Annotated[
        int | None,
        typer.Option(min=1, max=2**62, metavar="N", help="The newest N. A table shows 100."),
    ] = None,
    journal: JournalCopy = None,
    as_json: Annotated[
        bool | None,
        typer.Option("--json/--table", help="By default, a table on a terminal and else JSON."),
    ] = None,
    config: Config = None,
) -> None:
    """List records, oldest first. The table says what would allow each refusal."""
    from gateway.audit.query import find_page
    from gateway.cli.audit_views import HEADINGS, row

    filters = parse_filters(
        client,
        org,
        host,
        since,
        until,
        verdict=verdict,
        event=event,
        via=via,
        reason=reason,
        user=user,
        request=request,
    )
    if as_json is not False and wants_json(bool(as_json)):
        return with_log(config, journal, lambda log: _say_lines(log, filters, limit))
    page = with_log(
        config, journal, lambda log: find_page(log.database, filters, limit or _TABLE_ROWS)
    )
    policies = _present_policies(config, journal)
    say_table(HEADINGS, (row(record, policies) for record in reversed(page.records)))
    if page.older and not limit:
        warn(f"these are the newest {_TABLE_ROWS}; --limit shows more")


@app.command()
def tail(
    client: Named = None,
    org: Named = None,
    verdict: VerdictChoice | None = None,
    event: EventChoice | None = None,
    via: ViaChoice | None = None,
    reason: Code = None,
    user: Named = None,
    host: Host = None,
    lines: Annotated[
        int, typer.Option("--lines", "-n", min=0, max=10**6, metavar="N", help="Start N back.")
    ] = 10,
    journal: JournalCopy = None,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Print records as they are written, by any replica, until interrupted."""
    import asyncio

    from gateway.audit.query import follow, latest
    from gateway.cli.audit_views import HEADINGS, row, say_tail_row
    from gateway.store.database import DatabaseError

    filters = parse_filters(
        client, org, host, verdict=verdict, event=event, via=via, reason=reason, user=user
    )
    as_json = wants_json(as_json)
    policies = {} if as_json else _present_policies(config, journal)

    async def job(log: "Source") -> None:
        (records, cursor), failing = await latest(log.database, filters, lines), False
        if not as_json:
            say_tail_row(HEADINGS)
        while True:
            for record in records:
                say_json(record) if as_json else say_tail_row(row(record, policies))
            sys.stdout.flush()
            try:
                if not records:
                    await asyncio.sleep(_POLL_SECONDS)
                    await log.indexer.catch_up()
                (records, cursor), failing = await follow(log.database, filters, cursor), False
            except DatabaseError as error:
                if not failing:
                    warn(f"{error}; still trying")
                records, failing = [], True

    with_log(config, journal, job)


@app.command()
def show(
    request_id: Annotated[str, typer.Argument(metavar="REQUEST_ID")],
    journal: JournalCopy = None,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Show all that one request caused, as a tree, and what would allow each refusal."""
    from gateway.audit.tree import request_tree
    from gateway.cli.audit_views import node_as_json, say_tree

    if not (wanted := parse_filters(request=request_id).request_id):
        raise SettingsError("REQUEST_ID: it is empty")
    if not (roots := with_log(config, journal, lambda log: request_tree(log.database, wanted))):
        raise Failure(f"no record has the request id {wanted}")
    policies = _present_policies(config, journal)
    if wants_json(as_json):
        for root in roots:
            say_json(node_as_json(root, policies))
    else:
        say_tree(roots, policies)


@app.command()
def stats(
    client: Named = None,
    org: Named = None,
    via: ViaChoice | None = None,
    host: Host = None,
    since: When = None,
    until: When = None,
    top: Annotated[int, typer.Option(min=1, metavar="N", help="The length of each list.")] = 10,
    journal: JournalCopy = None,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Sum up verdicts, bytes and spend: over time, and by client, host and reason."""
    from gateway.audit.stats import overview
    from gateway.cli.audit_views import overview_as_json, say_overview

    filters = parse_filters(client, org, host, since, until, via=via)
    found = with_log(config, journal, lambda log: overview(log.database, filters, top))
    if wants_json(as_json):
        say_json(overview_as_json(found))
    else:
        say_overview(found)


@app.command()
def export(
    client: Named = None,
    org: Named = None,
    verdict: VerdictChoice | None = None,
    event: EventChoice | None = None,
    via: ViaChoice | None = None,
    reason: Code = None,
    user: Named = None,
    host: Host = None,
    request: RequestId = None,
    since: When = None,
    until: When = None,
    form: Annotated[Format, typer.Option("--format")] = Format.jsonl,
    journal: JournalCopy = None,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Print every matching record, oldest first, as JSON Lines or as CSV with no formulas."""
    if as_json and form is Format.csv:
        raise SettingsError("--json: it cannot go with --format csv")
    filters = parse_filters(
        client,
        org,
        host,
        since,
        until,
        verdict=verdict,
        event=event,
        via=via,
        reason=reason,
        user=user,
        request=request,
    )
    write = _say_csv if form is Format.csv else _say_lines
    with_log(config, journal, lambda log: write(log, filters))


def _present_policies(config: Path | None, copy: Path | None) -> "Policies":
    """They sharpen a remedy. The log must stay readable while they are wrong."""
    from gateway.settings import load_settings
    from gateway.settings.policies import build_policies, own_listeners

    settings = load_settings(config)
    try:
        return {} if copy else build_policies(settings, own_listeners(settings))
    except SettingsError:
        return {}


async def _say_lines(log: "Source", filters: "Filters", limit: int | None = None) -> None:
    from gateway.audit.export import as_json_line
    from gateway.audit.query import find_records

    async for line in find_records(log.database, filters, limit):
        sys.stdout.write(f"{as_json_line(line)}\n")


async def _say_csv(log: "Source", filters: "Filters") -> None:
    import orjson

    from gateway.audit.export import as_csv_line, csv_heading
    from gateway.audit.query import find_records

    say(csv_heading())
    async for line in find_records(log.database, filters):
        say(as_csv_line(orjson.loads(line)))


app.command()(audit_proof.verify)
app.command()(audit_proof.reindex)
app.command()(audit_proof.checkpoint)
