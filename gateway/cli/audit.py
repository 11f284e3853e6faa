"""`egressgate audit`: read the log."""

import sys
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from gateway.cli import audit_proof
from gateway.cli.audit_log import Log, reads_the_log
from gateway.cli.common import AsJson, say, say_json, say_table, wants_json, warn
from gateway.cli.filters import FILTERS, parse_filters
from gateway.errors import Failure, SettingsError

if TYPE_CHECKING:
    from gateway.audit.filters import Filters
    from gateway.audit.source import Source

app = typer.Typer(no_args_is_help=True, help="Read and verify the audit log.")

Format = StrEnum("Format", "jsonl csv")

_TABLE_ROWS = 100
_POLL_SECONDS = 0.3


@app.command("list")
@reads_the_log(*FILTERS)
def list_records(
    log: Log,
    limit: Annotated[
        int | None,
        typer.Option(min=1, max=2**62, metavar="N", help="The newest N. A table shows 100."),
    ] = None,
    as_json: Annotated[
        bool | None,
        typer.Option("--json/--table", help="By default, a table on a terminal and else JSON."),
    ] = None,
) -> None:
    """List records, oldest first. The table says what would allow each refusal."""
    from gateway.audit.query import find_page
    from gateway.cli.audit_views import HEADINGS, row

    if as_json is not False and wants_json(bool(as_json)):
        return log.read(lambda source: _say_lines(source, log.filters, limit))
    page = log.read(lambda source: find_page(source.database, log.filters, limit or _TABLE_ROWS))
    policies = log.present_policies()
    say_table(HEADINGS, (row(record, policies) for record in reversed(page.records)))
    if page.older and not limit:
        warn(f"these are the newest {_TABLE_ROWS}; --limit shows more")


@app.command()
@reads_the_log("client", "org", "verdict", "event", "via", "reason", "user", "host")
def tail(
    log: Log,
    lines: Annotated[
        int, typer.Option("--lines", "-n", min=0, max=10**6, metavar="N", help="Start N back.")
    ] = 10,
    as_json: AsJson = False,
) -> None:
    """Print records as any replica writes them. It runs until interrupted."""
    import asyncio

    from gateway.audit.query import follow, latest
    from gateway.cli.audit_views import HEADINGS, row, say_tail_row
    from gateway.memory import settle_in
    from gateway.store.database import DatabaseError

    filters, as_json = log.filters, wants_json(as_json)
    policies = {} if as_json else log.present_policies()

    async def job(source: Source) -> None:
        settle_in()
        (records, cursor), failing = await latest(source.database, filters, lines), False
        if not as_json:
            say_tail_row(HEADINGS)
        while True:
            for record in records:
                say_json(record) if as_json else say_tail_row(row(record, policies))
            sys.stdout.flush()
            try:
                if not records:
                    await asyncio.sleep(_POLL_SECONDS)
                    await source.indexer.catch_up()
                (records, cursor), failing = await follow(source.database, filters, cursor), False
            except DatabaseError as error:
                if not failing:
                    warn(f"{error}; still trying")
                records, failing = [], True

    log.read(job)


@app.command()
@reads_the_log()
def show(
    log: Log,
    request_id: Annotated[str, typer.Argument(metavar="REQUEST_ID")],
    as_json: AsJson = False,
) -> None:
    """Show all that one request caused. The tree says what would allow each refusal."""
    from gateway.audit.tree import request_tree
    from gateway.cli.audit_views import say_tree
    from gateway.console.shapes import node_as_json

    if not (wanted := parse_filters(request=request_id).request_id):
        raise SettingsError("REQUEST_ID: it is empty")
    if not (roots := log.read(lambda source: request_tree(source.database, wanted))):
        raise Failure(f"no record has the request id {wanted}")
    policies = log.present_policies()
    if wants_json(as_json):
        for root in roots:
            say_json(node_as_json(root, policies))
    else:
        say_tree(roots, policies)


@app.command()
@reads_the_log("client", "org", "via", "host", "since", "until")
def stats(
    log: Log,
    top: Annotated[int, typer.Option(min=1, metavar="N", help="The length of each list.")] = 10,
    as_json: AsJson = False,
) -> None:
    """Sum up verdicts, bytes and spend. They are by time, client, host and reason."""
    from gateway.audit.stats import overview
    from gateway.cli.audit_views import say_overview
    from gateway.console.shapes import overview_as_json

    found = log.read(lambda source: overview(source.database, log.filters, top))
    if wants_json(as_json):
        say_json(overview_as_json(found))
    else:
        say_overview(found)


@app.command()
@reads_the_log(*FILTERS)
def export(
    log: Log,
    form: Annotated[Format, typer.Option("--format")] = Format.jsonl,
    as_json: AsJson = False,
) -> None:
    """Print every matching record, as JSON Lines or CSV. The oldest is first."""
    if as_json and form is Format.csv:
        raise SettingsError("--json: it cannot go with --format csv")
    write = _say_csv if form is Format.csv else _say_lines
    log.read(lambda source: write(source, log.filters))


async def _say_lines(source: Source, filters: Filters, limit: int | None = None) -> None:
    from gateway.audit.export import as_json_line
    from gateway.audit.query import find_lines

    async for line in find_lines(source.database, filters, limit):
        sys.stdout.write(f"{as_json_line(line)}\n")


async def _say_csv(source: Source, filters: Filters) -> None:

    from gateway.audit.export import as_csv_line, csv_heading
    from gateway.audit.query import find_records

    say(csv_heading())
    async for record in find_records(source.database, filters):
        say(as_csv_line(record))


app.command()(audit_proof.verify)
app.command()(audit_proof.reindex)
app.command()(audit_proof.checkpoint)
