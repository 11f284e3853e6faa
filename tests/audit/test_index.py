"""Pages, totals and the comparison with the journal, on both databases."""

import asyncio
import json
import random
from collections import Counter
from datetime import UTC, datetime, timedelta
from unittest import mock

import pytest
import sqlalchemy as sa
from sqlalchemy.ext.asyncio import create_async_engine

from gateway.accounts.wallets import Reservation, Wallets
from gateway.audit.chains import chain_statuses
from gateway.audit.compare import compare_index
from gateway.audit.filters import Filters
from gateway.audit.index import AuditIndex
from gateway.audit.query import find_page, find_records, follow, latest
from gateway.audit.rows import COLUMNS, rows_of
from gateway.audit.stats import overview
from gateway.settings.database import postgres_url
from gateway.store.database import database_path, open_database
from gateway.store.migrate import migrate
from gateway.store.postgres import Postgres
from gateway.store.schema import audit_chains, audit_records
from gateway.times import stamp
from tests.audit.conftest import SEALER, write_chain

START = datetime(2024, 1, 30, tzinfo=UTC)


def at(hours):
    return stamp(START + timedelta(hours=hours))


def traffic(count=600):
    """Over seventy days, three records to a moment."""
    rng, records = random.Random(0), []
    for number in range(count):
        record = {
            "time": at(number // 3 * 8.37),
            "request_id": f"r{number}",
            "client": rng.choice(["ann", "bob"]),
            "org": rng.choice(["acme", "other"]),
            "via": rng.choice(["proxy", "fetch"]),
            "host": rng.choice(["a.test", "www.a.test", "nota.test"]),
        }
        kinds = [
            {"event": "decision", "verdict": "allow", "reason": "allowed", "user": "é"},
            {"event": "decision", "verdict": "deny", "reason": "deny_rule", "count": 7},
            {"event": "decision", "verdict": "would_deny", "reason": "host_not_allowed"},
            {"event": "close", "bytes_out": rng.randrange(2**33), "bytes_in": number},
            {"event": "request", "cost": 0.100000007, "host": None},
        ]
        records.append(record | rng.choice(kinds))
    return records


def rush(count=3000):
    """Three seconds in which few records differ in more than their ids and amounts."""
    rng, records = random.Random(0), []
    for number in range(count):
        record = one_of_few(rng) | {"time": in_the_rush(number // 7 * 7)}
        records.append(record | {"request_id": f"{number // 500:010x}{number // 2:022x}"})
    return records


def one_of_few(rng):
    who = {"client": rng.choice(["ann", "bob"]), "org": "acme", "via": "proxy", "host": "a.test"}
    kinds = [
        {"event": "decision", "verdict": "allow", "reason": "allowed"},
        {"event": "decision", "verdict": "deny", "reason": "deny_rule", "count": 7},
        {"event": "close", "bytes_out": rng.randrange(2**33), "bytes_in": rng.randrange(99)},
        {"event": "request", "cost": 0.100000007},
    ]
    return who | rng.choices(kinds, (50, 5, 50, 1))[0]


def in_the_rush(milliseconds):
    return stamp(START + timedelta(hours=1, milliseconds=milliseconds - 1500))


RECORDS, RUSH = traffic(), rush()


@pytest.fixture
async def filled(folder, index):
    """The totals of the first half are folded, and those of the second are fresh."""
    await index_in_halves(folder, index, RECORDS)


async def index_in_halves(folder, index, records):
    write_chain(folder, records)
    [path] = folder.glob("*.jsonl")
    lines = path.read_bytes().splitlines(True)
    path.write_bytes(b"".join(lines[: len(lines) // 2]))
    with mock.patch("gateway.audit.totals._MAX_FRESH", 0):
        await index.catch_up()
    path.write_bytes(b"".join(lines))
    await index.catch_up()


def matching(filters, records=RECORDS):
    wanted = {name: value for name, value in filters._asdict().items() if value}
    since, until = wanted.pop("since", ""), wanted.pop("until", "9")
    hosts = {"a.test", "www.a.test"} if wanted.pop("hosts", None) else None
    return [
        each
        for each in records
        if wanted.items() <= each.items()
        and since <= each["time"] < until
        and (not hosts or each["host"] in hosts)
    ]


def sums(records):
    verdicts = (
        sum(each.get("count", 1) for each in records if each.get("verdict") == verdict)
        for verdict in ("allow", "deny", "would_deny")
    )
    moved = (sum(each.get(name, 0) for each in records) for name in ("bytes_out", "bytes_in"))
    return *verdicts, *moved, 100_000_007 * sum("cost" in each for each in records)


async def problems(database, folder, horizon=""):
    return [each.message for each in await compare_index(database, folder, SEALER, horizon)]


async def test_pages_give_each_match_once_and_newest_first(database, filled):
    for filters in (
        Filters(),
        Filters(client="ann", verdict="deny"),
        Filters(hosts=("a.test", ".a.test"), since=at(100), until=at(900)),
        Filters(event="request", org="acme"),
        Filters(reason="host_not_allowed", via="fetch"),
        Filters(user="é"),
        Filters(request_id="r5", client=RECORDS[5]["client"]),
    ):
        page = await find_page(database, filters, 50)
        found = page.records
        while page.older:
            page = await find_page(database, filters, 50, page.older)
            found += page.records
        expected = [each["request_id"] for each in reversed(matching(filters))]
        assert [each["request_id"] for each in found] == expected != []
    assert await find_page(database, Filters(hosts=(".none.test",))) == ([], None)
    with pytest.raises(ValueError, match="cursor"):
        await find_page(database, Filters(), before="2024_" + "9" * 30)


async def test_the_overview_equals_the_sum_of_the_records_for_any_span(database, filled):
    rng = random.Random(1)
    for length in (0.5, 1.9, 9, 30, 200, 800, 1700):
        start = rng.randrange(200) * 8.37 if length < 800 else 0
        span = Filters(since=at(start), until=at(start + length))
        for filters in (span, span._replace(client="ann", org="acme"), span._replace(via="proxy")):
            found, records = await overview(database, filters), matching(filters)
            assert found.total[1:] == sums(records)
            assert tuple(map(sum, [*zip(*found.timeline, strict=True)][1:])) == sums(records)
            for tallies, field in ((found.hosts, "host"), (found.clients, "client")):
                for name, *amounts in tallies:
                    assert tuple(amounts) == sums([each for each in records if each[field] == name])
    whole = await overview(database, Filters(until=at(1700)), top=2)
    assert (whole.bucket, len(whole.timeline), whole.timeline[0].name) == ("day", 71, at(0))
    assert [each.name for each in whole.reasons] == ["deny_rule", "host_not_allowed"]
    sent = Counter()
    for each in RECORDS:
        sent[each["host"]] += each.get("bytes_out", 0)
    assert [(each.name, each.bytes_out) for each in whole.hosts_by_bytes_out] == sent.most_common(2)


async def test_records_that_share_rows_are_found_and_summed_one_by_one(database, folder, index):
    write_chain(folder, RUSH)
    await index.catch_up()
    async with database.reading() as connection:
        assert await connection.scalar(sa.text("SELECT count(*) FROM audit_records")) < 200
    numbered = [each | {"seq": seq} for seq, each in enumerate(RUSH, 1)]
    for filters in (
        Filters(),
        Filters(client="ann", event="close"),
        Filters(request_id=RUSH[1234]["request_id"]),
        Filters(since=in_the_rush(21), until=in_the_rush(2807)),
        Filters(since=in_the_rush(700), until=in_the_rush(707)),
        Filters(since=in_the_rush(500), until=in_the_rush(2500), verdict="deny"),
    ):
        records = matching(filters, numbered)
        expected = [each["seq"] for each in records]
        assert [each["seq"] async for each in find_records(database, filters)] == expected != []
        assert [each["seq"] async for each in find_records(database, filters, 5)] == expected[-5:]
        page = await find_page(database, filters, 333)
        found = page.records
        while page.older:
            page = await find_page(database, filters, 333, page.older)
            found += page.records
        assert [each["seq"] for each in found] == expected[::-1]
        followed, (news, cursor) = [], await follow(database, filters, 0, 10)
        while news:
            followed += news
            news, cursor = await follow(database, filters, cursor, 10)
        assert [each["seq"] for each in followed] == expected
        summary = await overview(database, filters)
        for tallies in (
            [summary.total],
            summary.timeline,
            summary.hosts_by_bytes_out or summary.hosts,
        ):
            assert tuple(map(sum, [*zip(*tallies, strict=True)][1:])) == sums(records)
    assert await problems(database, folder) == []
    await index.forget(horizon := in_the_rush(1700))
    assert await problems(database, folder, horizon) == []
    assert (await overview(database, Filters(since=horizon))).total[1:] == sums(
        matching(Filters(since=horizon), RUSH)
    )


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        (lambda a, b, c, d: [a, c, d], "record 2 of chain chain-1 was removed from the index"),
        (lambda a, b, c, d: [a, b, c], "record 4 of chain chain-1 was removed from the index"),
        (lambda a, b, c, d: [a, b, b, c, d], "record 2 of chain chain-1 was added to the index"),
        (lambda a, b, c, d: [a, b, c, d, a], "record 1 of chain chain-1 was added to the index"),
        (
            lambda a, b, c, d: [a, b, c.replace("443", "80"), d],
            "record 3 of chain chain-1 was edited in the index",
        ),
    ],
)
async def test_a_change_within_a_shared_row_is_named(database, folder, index, change, problem):
    write_chain(folder, [{"time": at(0), "event": "close", "port": 443}] * 4)
    await index.catch_up()
    async with database.writing() as connection:
        lines = (await connection.scalar(sa.select(audit_records.c.record))).split("\n")
        [row] = rows_of(change(*lines))  # a forger would make the columns agree
        await connection.execute(
            audit_records.update().values(dict(zip(COLUMNS, row, strict=True)))
        )
    assert await problems(database, folder) == [problem]


async def test_a_lapsed_reservation_owes_only_its_own_part_of_a_row(database, folder, index):
    ids = [f"{7:010x}{number:022x}" for number in range(5)]
    call = {"time": at(0), "event": "request", "client": "ann"}
    costs = dict(zip(ids, (0.001, 0.001, 0.001, 0.007), strict=False))
    write_chain(folder, [call | {"request_id": key, "cost": costs[key]} for key in costs])
    await index.catch_up()
    wallets = Wallets(database)
    await wallets.add("acme", 10**9)
    await wallets.transact([Reservation(each, "acme", 10**7) for each in ids[2:]], -1)
    assert sorted(await wallets.owed()) == [
        (ids[2], "acme", 1_000_000, "ann"),
        (ids[3], "acme", 7_000_000, "ann"),
    ]


async def test_following_skips_nothing_while_replicas_write(database, server, tmp_path):
    folders = [tmp_path / name for name in "abc"]
    for count, folder in zip((3000, 1, 40), folders, strict=True):
        write_chain(folder, traffic(count), folder.name)
    cursor, seen = (await follow(database, Filters())).cursor, []
    async with open_database(server) as other:
        writing = asyncio.gather(*(AuditIndex(other, each).catch_up() for each in folders))
        while True:
            done = writing.done()
            records, cursor = await follow(database, Filters(), cursor, 700)
            seen += [(each["chain"], each["seq"]) for each in records]
            if done and not records:
                break
        await writing
    assert len(seen) == len(set(seen)) == 3041
    assert (await latest(database, Filters(), 0)) == ([], cursor)


async def test_retention_keeps_the_totals_true_and_is_no_difference(
    database, folder, index, filled
):
    await index.forget(horizon := at(500.5))
    assert (await overview(database, Filters())).total[1:] == sums(matching(Filters(since=horizon)))
    assert await problems(database, folder, horizon) == []
    assert await problems(database, folder) == [
        "record 1 of chain chain-1 was removed from the index"
    ]
    await index.forget("9999")
    assert await problems(database, folder, "9999") == []
    async with database.reading() as connection:
        assert await connection.scalar(sa.text("SELECT count(*) FROM audit_totals")) == 0


async def test_each_change_to_the_index_is_named_and_a_rebuild_undoes_it(
    database, folder, index, write
):
    await index_in_halves(folder, index, RECORDS[:30])
    write(3, close=False)  # a live gateway is ahead of its index
    assert await problems(database, folder) == []
    columns = 'time, event, request_id, client, org, host, verdict, reason, via, "user", count, '
    columns += "bytes_out, bytes_in, cost"
    copy = f"INSERT INTO audit_records ({columns}, record) SELECT {columns},"
    edit, fifth = "UPDATE audit_records SET", "WHERE request_id = 'r4'"
    retyped = "name || ' '" if database.is_postgres else "CAST(name AS BLOB)"
    for statement, problem in {
        "UPDATE audit_totals SET refused = 0 WHERE grain = 10": "totals differ",
        f"{edit} client = 'eve' {fifth}": "record 5 of chain chain-1 was edited in",
        f"{edit} time = NULL {fifth}": "record 5 of chain chain-1 was edited in",
        f"{edit} record = replace(record, '\"mac', '\"cam') {fifth}": "chain-1 was",
        f"{edit} record = 'junk' {fifth}": "a row that is no record",
        f"DELETE FROM audit_records {fifth}": "record 5 of chain chain-1 was removed",
        "DELETE FROM audit_records WHERE request_id = 'r29'": "record 30 of chain chain-1 was rem",
        f"{copy} record FROM audit_records {fifth}": "record 5 of chain chain-1 was added",
        f"{copy} replace(record, 'chain-1', 'x') FROM audit_records {fifth}": "in no chain",
        "UPDATE audit_totals SET refused = 0 WHERE grain = 0": "totals differ",
        "UPDATE audit_totals SET grain = 13 WHERE grain = 0": "totals differ",
        "UPDATE audit_totals SET name = 'b.test' WHERE name = 'a.test'": "totals differ",
        f"UPDATE audit_totals SET name = {retyped}": "totals differ",
    }.items():
        async with database.writing() as connection:
            await connection.exec_driver_sql(statement)
        assert problem in (await problems(database, folder))[0], statement
        await index.rebuild()
        assert await problems(database, folder) == []


async def test_another_replicas_rows_are_no_difference_and_outlast_a_rebuild(
    database, folder, index, filled, tmp_path
):
    write_chain(tmp_path / "replica", RECORDS[:9], "chain-2")
    await AuditIndex(database, tmp_path / "replica").catch_up()
    shared = database.is_postgres
    assert bool(await problems(database, folder)) != shared
    assert [each[:4] for each in await chain_statuses(database, folder, SEALER)] == [
        ("chain-2", "elsewhere" if shared else "missing", 9, 9),
        ("chain-1", "interrupted", 600, 600),
    ]
    await index.rebuild()
    assert await problems(database, folder) == []
    assert (await overview(database, Filters())).total[1:] == sums(RECORDS + RECORDS[:9] * shared)


async def test_records_indexed_under_the_first_schema_upgrade_whole(server, folder):
    write_chain(folder, RECORDS)
    [path] = folder.glob("*.jsonl")
    names = ("time", "event", "request_id", "client", "org", "host", "verdict")
    rows = [
        {name: json.loads(line).get(name) for name in names} | {"record": line}
        for line in path.read_text().splitlines()
    ]
    url, file = postgres_url(server), database_path(server.data_dir)
    engine = Postgres(url).engine if url else create_async_engine(f"sqlite+aiosqlite:///{file}")
    async with engine.connect() as connection:
        await connection.run_sync(migrate, "0001")
        old = sa.table("audit_records", *map(sa.column, rows[0]))
        await connection.execute(old.insert(), rows)
        place = ("chain-1", 1, path.stat().st_size, 600, "", "")
        await connection.execute(audit_chains.insert().values(place))
        await connection.commit()
    await engine.dispose()
    async with open_database(server) as database:
        assert await problems(database, folder) == []
        assert (await overview(database, Filters())).total[1:] == sums(RECORDS)
