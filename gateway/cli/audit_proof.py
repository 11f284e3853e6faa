"""`egressgate audit verify`, `reindex` and `checkpoint`: prove the log whole."""

import contextlib
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gateway.cli.common import AsJson, Config, run, say, say_json, warn
from gateway.cli.filters import JournalCopy
from gateway.errors import Failure
from gateway.files import exists

if TYPE_CHECKING:
    from gateway.audit.seal import Sealer
    from gateway.audit.segments import Head
    from gateway.audit.verify import Advance, Problem, Report
    from gateway.settings import Settings


def verify(
    checkpoint: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="From `audit checkpoint`, or a saved process log."),
    ] = None,
    journal: JournalCopy = None,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Check that no record was edited, removed or reordered.

    It covers the journal and its index. Exits 1 if one was.
    """
    from gateway.audit.checkpoint import read_checkpoints
    from gateway.audit.key import load_sealer
    from gateway.audit.source import copied_folder
    from gateway.settings import load_settings
    from gateway.store.database import database_path

    settings = load_settings(config)
    server = settings.server
    folder = copied_folder(journal) if journal else _journal_folder(settings)
    sealer = load_sealer(settings.audit)
    indexed = not journal and bool(server.database_url or exists(database_path(server.data_dir)))
    witnessed = run(_indexed_heads(settings)) if indexed else []
    for path in checkpoint or ():
        witnessed += read_checkpoints(path, sealer)
    chains, records, problems = _verify_journal(folder, sealer, witnessed)
    # A problem with no chain is in the register, without which nothing can be compared.
    if indexed and all(problem.chain for problem in problems):
        with _progress("Index", records) as advance:
            problems += run(_compare_index(settings, sealer, problems, advance))
    if as_json:
        found = [problem._asdict() for problem in problems]
        say_json({"ok": not problems, "chains": chains, "records": records, "problems": found})
    elif problems:
        say("\n".join(f"FAILED: {problem.message}" for problem in problems))
    else:
        say(f"OK: {records} records in {chains} {'chain' if chains == 1 else 'chains'}.")
    if problems and all(problem.fault == "index" for problem in problems):
        warn("the journal is whole; `egressgate audit reindex` rebuilds the index from it")
    raise typer.Exit(int(bool(problems)))


def reindex(
    force: Annotated[
        bool, typer.Option("--force", help="Even if the journal fails to verify.")
    ] = False,
    config: Config = None,
) -> None:
    """Rebuild the index from the journal. The gateway may be running."""
    from gateway.audit.index import AuditIndex
    from gateway.audit.key import load_sealer
    from gateway.settings import load_settings
    from gateway.store.database import open_database

    settings = load_settings(config)
    folder = _journal_folder(settings)
    if not force:
        sealer, witnessed = load_sealer(settings.audit), run(_indexed_heads(settings))
        if problems := _verify_journal(folder, sealer, witnessed).problems:
            raise Failure(
                f"{problems[0].message}. The index may hold the only true copy: "
                "save it with `audit export`, then use --force"
            )

    async def job() -> None:
        async with open_database(settings.server) as database:
            await AuditIndex(database, folder).rebuild()

    run(job())
    warn("the index was rebuilt")


def checkpoint(as_json: AsJson = False, config: Config = None) -> None:
    """Print a signed note of where the log stands.

    Keep this line of JSON on another machine. `audit verify --checkpoint` then notices a tail that
    was cut off.
    """
    from gateway.audit.checkpoint import heads_on_disk, make_checkpoint
    from gateway.audit.key import load_sealer
    from gateway.audit.registry import Registry
    from gateway.settings import load_settings

    settings = load_settings(config)
    folder, sealer = _journal_folder(settings), load_sealer(settings.audit)
    Registry(folder, sealer).check_key()
    say_json(make_checkpoint(sealer, heads_on_disk(folder)))


def _verify_journal(folder: Path, sealer: Sealer, witnessed: list[tuple[str, Head]]) -> Report:
    from gateway.audit.checkpoint import heads_on_disk
    from gateway.audit.segments import list_chains
    from gateway.audit.verify import verify

    total = 0
    with contextlib.suppress(FileNotFoundError, KeyError):  # retention may be at work
        chains, heads = list_chains(folder), heads_on_disk(folder)
        total = sum(head.seq + 1 - chains[chain][0].first_seq for chain, head in heads.items())
    with _progress("Journal", total) as advance:
        return verify(folder, sealer, witnessed, advance)


async def _compare_index(
    settings: Settings, sealer: Sealer, known: list[Problem], advance: Advance
) -> list[Problem]:
    from datetime import UTC, datetime, timedelta

    from gateway.audit.compare import compare_index
    from gateway.store.database import open_database
    from gateway.times import stamp

    horizon = stamp(datetime.now(UTC) - timedelta(days=settings.audit.retention_days))
    folder, broken = _journal_folder(settings), {problem.chain for problem in known}
    async with open_database(settings.server) as database:
        return await compare_index(database, folder, sealer, horizon, broken, advance)


@contextlib.contextmanager
def _progress(title: str, records: int) -> Iterator[Advance]:
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
        task = progress.add_task(title, total=records or None)
        yield lambda count: progress.advance(task, count)


def _journal_folder(settings: Settings) -> Path:
    from gateway.audit.segments import audit_folder

    folder = audit_folder(settings.server.data_dir)
    if not exists(folder):
        raise Failure(f"there is no audit journal at {folder}")
    return folder


async def _indexed_heads(settings: Settings) -> list[tuple[str, Head]]:
    """The index is a second witness to how long each chain was."""
    from gateway.audit.index import AuditIndex
    from gateway.audit.segments import list_chains
    from gateway.store.database import open_database

    server, folder = settings.server, _journal_folder(settings)
    async with open_database(server) as database:
        heads = await AuditIndex(database, folder).heads()
    if not server.database_url:
        return heads
    here = list_chains(folder)
    if others := sum(chain not in here for chain, _ in heads):
        warn(f"the index has {others} more chains, from other data folders; verify each of those")
    return [(chain, head) for chain, head in heads if chain in here]
