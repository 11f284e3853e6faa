"""`egressgate audit`: read the log, and prove it whole."""

from collections.abc import Mapping
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gateway.cli.common import AsJson, Config, run, say, say_json, say_table, warn
from gateway.cli.filters import Host, Named, When, parse_hosts, parse_time
from gateway.errors import Failure

if TYPE_CHECKING:
    from gateway.audit.segments import Head
    from gateway.settings import Settings

app = typer.Typer(no_args_is_help=True, help="Read and verify the audit log.")

_TABLE_ROWS = 100
_HEADINGS = ("TIME", "CLIENT", "VIA", "WHAT", "WHERE", "DETAIL", "REQUEST")

VerdictChoice = StrEnum("VerdictChoice", "allow deny would_deny")
EventChoice = StrEnum("EventChoice", "decision close request auth admin")


@app.command("list")
def list_records(
    client: Named = None,
    org: Named = None,
    verdict: VerdictChoice | None = None,
    event: EventChoice | None = None,
    host: Host = None,
    request: Annotated[str | None, typer.Option(metavar="ID")] = None,
    since: When = None,
    until: When = None,
    limit: Annotated[
        int | None,
        typer.Option(min=1, max=2**62, metavar="N", help="The newest N. A table shows 100."),
    ] = None,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """List records, oldest first."""
    import json

    from gateway.audit.index import AuditIndex
    from gateway.audit.query import Filters, find_records
    from gateway.audit.redact import printable
    from gateway.audit.segments import audit_folder
    from gateway.settings import load_settings
    from gateway.store.database import open_database

    server = load_settings(config).server
    filters = Filters(
        event,
        request and printable(request.strip().lower()),
        client and printable(client),
        org and printable(org),
        verdict,
        parse_hosts(host),
        parse_time("--since", since),
        parse_time("--until", until),
    )

    async def job() -> None:
        async with open_database(server) as database:
            await AuditIndex(database, audit_folder(server.data_dir)).catch_up()
            if as_json:
                async for record in find_records(database, filters, limit):
                    say(record if record.isascii() else json.dumps(json.loads(record)))
                return
            records = [each async for each in find_records(database, filters, limit or _TABLE_ROWS)]
        say_table(_HEADINGS, (_row(json.loads(record)) for record in records))
        if not limit and len(records) == _TABLE_ROWS:
            warn(f"these are the newest {_TABLE_ROWS}; --limit shows more")

    run(job())


@app.command()
def verify(
    checkpoint: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="From `audit checkpoint`, or a saved process log."),
    ] = None,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Check that no record was edited, removed or reordered. Exits 1 if one was."""
    from gateway.audit.checkpoint import read_checkpoints
    from gateway.audit.key import load_sealer
    from gateway.audit.verify import verify
    from gateway.settings import load_settings

    settings = load_settings(config)
    folder, sealer = _journal_folder(settings), load_sealer(settings.audit)
    witnessed = run(_indexed_heads(settings))
    for path in checkpoint or ():
        witnessed += read_checkpoints(path, sealer)
    chains, records, problems = verify(folder, sealer, witnessed)
    if as_json:
        found = [problem._asdict() for problem in problems]
        say_json({"ok": not problems, "chains": chains, "records": records, "problems": found})
    elif problems:
        say("\n".join(f"FAILED: {problem.message}" for problem in problems))
    else:
        say(f"OK: {records} records in {chains} {'chain' if chains == 1 else 'chains'}.")
    raise typer.Exit(int(bool(problems)))


@app.command()
def checkpoint(as_json: AsJson = False, config: Config = None) -> None:
    """Print a signed note of where the log stands, as one line of JSON.

    Keep it on another machine. `audit verify --checkpoint` then notices a tail that was cut off.
    """
    from gateway.audit.checkpoint import heads_on_disk, make_checkpoint
    from gateway.audit.key import load_sealer
    from gateway.audit.registry import Registry
    from gateway.settings import load_settings

    settings = load_settings(config)
    folder, sealer = _journal_folder(settings), load_sealer(settings.audit)
    Registry(folder, sealer).check_key()
    say_json(make_checkpoint(sealer, heads_on_disk(folder)))


def _journal_folder(settings: "Settings") -> Path:
    from gateway.audit.segments import audit_folder

    folder = audit_folder(settings.server.data_dir)
    if not folder.is_dir():
        raise Failure(f"there is no audit journal at {folder}")
    return folder


async def _indexed_heads(settings: "Settings") -> list[tuple[str, "Head"]]:
    """The index is a second witness to how long each chain was."""
    from gateway.audit.index import AuditIndex
    from gateway.audit.segments import list_chains
    from gateway.store.database import database_path, open_database

    server, folder = settings.server, _journal_folder(settings)
    if not (server.database_url or database_path(server.data_dir).exists()):
        return []
    async with open_database(server) as database:
        heads = await AuditIndex(database, folder).heads()
    if not server.database_url:
        return heads
    here = list_chains(folder)
    if others := sum(chain not in here for chain, _ in heads):
        warn(f"the index has {others} more chains, from other data folders; verify each of those")
    return [(chain, head) for chain, head in heads if chain in here]


def _row(record: Mapping[str, Any]) -> tuple[object, ...]:
    get = record.get
    host = f"[{get('host')}]" if ":" in str(get("host")) else get("host")
    where = get("url") or (host and f"{host}:{get('port')}") or get("route") or get("peer")
    detail = get("reason") or get("status")
    match get("event"):
        case "close":
            moved = f"{get('bytes_out')} B out, {get('bytes_in')} B in, {get('duration_ms')} ms"
            detail = f"{moved}, {get('error')}" if get("error") else moved
        case "admin":
            where, detail = get("name"), get("action")
        case "decision" if get("verdict") == "allow":
            detail = f"rule {get('rule')}" + (", unpinned" if get("unpinned") else "")
    if get("count"):
        detail = f"{detail}, {get('count')} more times"
    what = get("verdict") or get("event")
    where = where if len(str(where)) <= 60 else f"{str(where)[:57]}..."
    return get("time"), get("client"), get("via"), what, where, detail, get("request_id")
