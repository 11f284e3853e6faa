import asyncio
import contextlib
import os
import shutil
from unittest import mock

import pytest

from gateway.audit.budgets import DailyShares
from gateway.audit.filters import Filters
from gateway.audit.index import AuditIndex
from gateway.audit.journal import Journal
from gateway.audit.query import find_records
from gateway.audit.redact import redact_unparsed, redact_url
from gateway.audit.verify import verify
from gateway.store.database import open_database
from tests.audit.conftest import SEALER
from tests.rig.waiting import eventually


async def test_one_write_serves_a_turn_of_the_loop_and_comes_before_the_callbacks(folder):
    journal, seen = Journal(folder, SEALER, 10**6), []
    [path] = folder.glob("*.jsonl")
    with mock.patch("os.pwrite", wraps=os.pwrite) as pwrite:
        for _ in range(5):
            journal.append(
                {"event": "x"}, lambda ok: seen.append((ok, path.read_text().count("\n")))
            )
        await asyncio.sleep(0)
    journal.close()
    assert (seen, pwrite.call_count) == ([(True, 5)] * 5, 1)
    assert path.stat().st_mode & 0o077 == folder.stat().st_mode & 0o077 == 0


async def test_records_are_synced_even_while_the_loop_is_stuck(folder):
    journal = Journal(folder, SEALER, 10**6)
    with mock.patch("os.fsync", wraps=os.fsync) as fsync:
        for _ in range(2):
            fsync.reset_mock()
            journal.append({"event": "x"})
            journal.flush()
            eventually(lambda: fsync.called, 5)
    journal.close()


async def test_a_failed_sync_is_a_failed_write(folder):
    journal, results = Journal(folder, SEALER, 10**6), []

    def try_a_record():
        journal.tend()
        journal.append({"event": "x"}, results.append)
        journal.flush()
        return results[-1]

    with mock.patch("os.fsync", side_effect=OSError(5, "Input/output error")):
        eventually(lambda: not try_a_record())
    eventually(try_a_record)
    journal.close()
    assert verify(folder, SEALER).problems == []


async def test_of_a_write_that_is_cut_short_only_whole_records_are_confirmed(folder):
    journal, results, pwrite = Journal(folder, SEALER, 10**6), [], os.pwrite

    def fill_the_disk(fd, data, offset):
        if offset:
            raise OSError(28, "No space left on device")
        return pwrite(fd, data[: data.index(b"\n") + 9], offset)

    for _ in range(3):
        journal.append({"event": "x"}, results.append)
    with mock.patch("os.pwrite", fill_the_disk):
        journal.flush()
    journal.close()
    assert (results, verify(folder, SEALER).problems) == ([True, False, False], [])


async def indexed(database):
    return [record async for record in find_records(database, Filters())]


async def test_rival_indexers_lose_nothing_and_double_nothing(folder, write, server):
    write(30_000, each_file=20_000)
    living = write(10, close=False)
    async with open_database(server) as one, open_database(server) as another:
        for _ in range(2):
            await asyncio.gather(
                *(AuditIndex(each, folder).catch_up() for each in (one, another) * 2)
            )
            living.append({"event": "decision"})
            living.flush()
        places = [(record["chain"], record["seq"]) for record in await indexed(one)]
    assert len(places) == len(set(places)) == 30_011


async def test_an_indexer_that_is_overtaken_does_not_start_again(folder, write, server):
    for _ in range(2):
        write(30, each_file=20)
    async with open_database(server) as slow, open_database(server) as quick:
        writing = slow.writing

        @contextlib.asynccontextmanager
        async def after_the_rival():
            await AuditIndex(quick, folder).catch_up()
            async with writing() as connection:
                yield connection

        with mock.patch.object(slow, "writing", after_the_rival):
            await AuditIndex(slow, folder).catch_up()
        assert len(await indexed(quick)) == 60


async def test_an_indexer_that_meets_a_rebuild_skips_no_file(folder, write, server):
    living = write(50, each_file=20, close=False)
    async with open_database(server) as serving, open_database(server) as command:
        await AuditIndex(serving, folder).catch_up()
        living.append({"event": "decision"})
        living.flush()
        writing = serving.writing

        @contextlib.asynccontextmanager
        async def once_it_is_emptied():
            serving.writing = writing
            with mock.patch.object(AuditIndex, "catch_up"):
                await AuditIndex(command, folder).rebuild()
            async with writing() as connection:
                yield connection

        serving.writing = once_it_is_emptied
        for database in (serving, command):
            await AuditIndex(database, folder).catch_up()
        assert len(await indexed(command)) == 51


@pytest.mark.parametrize("damage", [b"not json\n", b'{"seq":"\xff"}\n', b"\n", b"[1]\n", b'"x"\n'])
async def test_a_damaged_line_does_not_hold_up_the_index(folder, write, server, damage):
    write(4)
    [path] = folder.glob("*.jsonl")
    lines = path.read_bytes().splitlines(True)
    path.write_bytes(b"".join([*lines[:2], damage, *lines[2:]]))
    async with open_database(server) as database:
        await AuditIndex(database, folder).catch_up()
        assert [record["seq"] for record in await indexed(database)] == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("value", "kept"),
    [(b"[" * 400_000 + b"]" * 400_000, [1, 3]), (b"4e441", [1, 2, 3])],
    ids=["deep", "vast"],
)
async def test_a_damaged_value_leaves_the_log_readable(folder, write, server, value, kept):
    write(3)
    [path] = folder.glob("*.jsonl")
    path.write_bytes(path.read_bytes().replace(b'"seq":2,', b'"seq":2,"odd":%b,' % value))
    async with open_database(server) as database:
        await AuditIndex(database, folder).catch_up()
        assert [record["seq"] for record in await indexed(database)] == kept


async def test_retention_reaches_the_index(folder, write, server):
    write(3)
    async with open_database(server) as database:
        index = AuditIndex(database, folder)
        await index.catch_up()
        await index.forget("2000")
        assert len(await indexed(database)) == 3
        await index.forget("9999")
        await index.catch_up()
        assert await indexed(database) == []


def test_the_last_of_the_disk_is_kept_for_quiet_clients(tmp_path):
    shares = DailyShares(tmp_path, bytes_per_day=10**10, reserve_bytes=10**9)
    disk = shutil.disk_usage(tmp_path)._replace(total=10**11)
    for free, noisy_has_room in ((2 * 10**9, True), (10**8, False)):
        with mock.patch("shutil.disk_usage", return_value=disk._replace(free=free)):
            shares.refresh()
        shares.used.update(noisy=10**8, quiet=10**5)
        assert (shares.has_room("noisy"), shares.has_room("quiet")) == (noisy_has_room, True)


@pytest.mark.parametrize(
    ("url", "recorded"),
    [
        ("http://a.test/@me?token=s3cret&page=2", "http://a.test/@me?token=***&page=***"),
        ("http://a.test/?s3cret", "http://a.test/?***"),
        ("http://a.test/?czNjcmV0==", "http://a.test/?***"),
        ("http://a.test/#s3cret", "http://a.test/"),
        ("http://a.test/\x1b[2J\n\u2028", "http://a.test/\\x1b[2J\\n\\u2028"),
        ("http://a.test/" + "a" * 9000, "http://a.test/" + "a" * 2034 + "..."),
    ],
    ids=lambda text: ascii(text[:30]),
)
def test_urls_are_recorded_without_secrets(url, recorded):
    assert redact_url(url) == recorded


@pytest.mark.parametrize(
    "text",
    [
        "ftp://me:s3cret@a.test/",
        "http://me:s3cret/#?@a.test",
        "me:s3cret@a.test:443",
        "x?a=b@s3cret",
    ],
)
def test_what_failed_to_parse_is_recorded_without_secrets(text):
    assert "s3cret" not in redact_unparsed(text)
