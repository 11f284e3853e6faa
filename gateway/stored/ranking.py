"""The SQL that orders an organisation's pages for a query, the same on both databases."""

import math
from collections.abc import Iterable, Sequence

import sqlalchemy as sa
from sqlalchemy.ext.asyncio import AsyncConnection

from gateway.providers.shapes import Query
from gateway.store.schema import stored_pages
from gateway.stored.fulltext import FullText
from gateway.stored.terms import Terms
from policy import Url

_pages = stored_pages.c


def starts_with(column: sa.ColumnElement[str], start: str) -> sa.ColumnElement[bool]:
    """SQLite's LIKE would ignore case."""
    return sa.func.substr(column, 1, len(start)) == start


async def best_first(
    connection: AsyncConnection, words: FullText, org: str, query: Query, terms: Terms
) -> sa.Select[int] | None:
    """Selects the ids of all the pages that match. None if there can be none."""
    eligible = await _eligible(connection, org, query, terms)
    if not terms.scored:
        return eligible.order_by(_pages.depth, _pages.id) if terms.sites else None

    for statement in words.before_searching:
        await connection.exec_driver_sql(statement)
    ids = eligible.cte("eligible")

    def holding(phrase: str) -> sa.Select[int]:
        among = words.page.in_(sa.select(ids.c.id))
        return sa.select(words.page.label("id")).where(words.holds(phrase), among)

    counted = (_count(each) for each in (ids, *(holding(t).subquery() for t in terms.scored)))
    total, *counts = (await connection.execute(sa.select(*counted))).one()
    scores = [
        holding(term).add_columns(
            (words.strength(term) * _rarity(count, total)).label("score"),
            sa.literal(int(term in terms.required)).label("required"),
        )
        for term, count in zip(terms.scored, counts, strict=True)
        if count
    ]
    if not scores:
        return None
    # The offset keeps SQLite from moving bm25() into the sum, where it cannot run.
    found = sa.union_all(*scores).offset(0).subquery().c
    return (
        sa.select(found.id)
        .group_by(found.id)
        .having(sa.func.sum(found.required) == len(terms.required))
        .order_by(sa.func.sum(found.score).desc(), found.id)
    )


async def _eligible(
    connection: AsyncConnection, org: str, query: Query, terms: Terms
) -> sa.Select[int]:
    eligible = sa.select(_pages.id).where(_pages.org == org)
    if not (query.include_hosts or query.exclude_hosts or terms.sites or terms.excluded_sites):
        return eligible
    # Few hosts are crawled, while a query may name more than one statement could hold.
    hosts = (await connection.scalars(eligible.with_only_columns(_pages.host).distinct())).all()

    def among(names: Sequence[str]) -> sa.ColumnElement[bool]:
        return _pages.host.in_(_at_or_below(names, hosts))

    def inside(sites: Iterable[Url]) -> sa.ColumnElement[bool]:
        return sa.or_(
            sa.false(),
            *(among([s.destination.host]) & starts_with(_pages.target, s.target) for s in sites),
        )

    return eligible.where(
        among(query.include_hosts) if query.include_hosts else sa.true(),
        inside(terms.sites) if terms.sites else sa.true(),
        ~among(query.exclude_hosts),
        ~inside(terms.excluded_sites),
    )


def _at_or_below(names: Sequence[str], hosts: Sequence[str]) -> list[str]:
    endings = tuple(f".{name}" for name in names)
    return [host for host in hosts if f".{host}".endswith(endings)]


def _count(rows: sa.FromClause) -> sa.ScalarSelect[int]:
    return sa.select(sa.func.count()).select_from(rows).scalar_subquery()


def _rarity(holding: int, total: int) -> float:
    return math.log(1 + (total - holding + 0.5) / (holding + 0.5))
