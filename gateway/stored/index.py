"""Searches crawled pages. None is given unless the guard has judged every place it came from."""

import asyncio
import functools
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa
from msgspec.structs import replace
from sqlalchemy.ext.asyncio import AsyncConnection

from gateway.cache.copies import is_public, read_traces
from gateway.pages.reader import VIA
from gateway.providers.shapes import Found, Hit, Query
from gateway.ranking.passages import excerpt
from gateway.store.database import Database
from gateway.store.schema import stored_pages
from gateway.stored.fulltext import full_text_of
from gateway.stored.ranking import best_first
from gateway.stored.terms import Terms
from policy import Policy
from policy.net.guard import Guard
from policy.net.identity import Caller
from policy.net.passage import Trace

_SNIPPET_CHARACTERS = 300
_STEP_ROWS = 100

_pages = stored_pages.c


class StoredIndex:
    def __init__(self, database: Database) -> None:
        self._database, self._words = database, full_text_of(database)

    async def has_pages(self, org: str) -> bool:
        async with self._database.reading() as connection:
            return bool(await connection.scalar(sa.select(sa.exists().where(_pages.org == org))))

    async def search(self, guard: Guard, caller: Caller, query: Query, page: int) -> Found:
        """Pages count from 0, and hold `query.wanted` hits. Raises `DatabaseError`, or `Refused`
        if the caller is over a limit or the hits cannot be recorded."""
        identity, terms = caller.identity, Terms.parse(query.text)
        start, end = page * query.wanted, (page + 1) * query.wanted
        async with self._database.reading() as connection:
            ranked = await best_first(connection, self._words, identity.org, query, terms)
            if ranked is None:
                return Found([])
            allowed = await _first_allowed(connection, ranked, identity.policy, end + 1)
            chosen = allowed[start:end]
            # SQLite may by now have given a removed page's id to another organisation's.
            own = stored_pages.select().where(_pages.org == identity.org)
            rows = await _by_id(connection, own, chosen)
        hits, traces = await asyncio.to_thread(_hits, rows, terms.text)
        if traces:
            await guard.vouch(replace(caller, via=VIA), traces)
        return Found(hits, more=len(allowed) > end)


async def _first_allowed(
    connection: AsyncConnection, ranked: sa.Select[int], policy: Policy, count: int
) -> list[int]:
    """At least so many, if there are as many."""
    decide = functools.cache(policy.decide_again)
    allowed: list[int] = []
    async with connection.stream_scalars(ranked) as ids:
        while len(allowed) < count and (step := await ids.fetchmany(_STEP_ROWS)):
            allowed += (
                row.id
                for row in await _by_id(connection, sa.select(_pages.id, _pages.traces), step)
                if all(decide(to, found).passes for to, found, _ in read_traces(row.traces))
            )
    return allowed


async def _by_id(
    connection: AsyncConnection, query: sa.Select[*tuple[Any, ...]], ids: Sequence[int]
) -> list[Any]:
    rows = {row.id: row for row in await connection.execute(query.where(_pages.id.in_(ids)))}
    return [rows[each] for each in ids if each in rows]


def _hits(rows: Sequence[Any], query: str) -> tuple[list[Hit], list[Trace]]:
    hits: list[Hit] = []
    all_traces: list[Trace] = []
    for row in rows:
        traces, snippet = read_traces(row.traces), excerpt(row.text, query, _SNIPPET_CHARACTERS)
        facts = row.published, row.author, row.image
        hits.append(Hit(row.url, row.title, snippet, *facts, private=not is_public(traces)))
        all_traces += traces
    return hits, list(dict.fromkeys(all_traces))
