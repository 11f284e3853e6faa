"""All that differs between FTS5 and PostgreSQL's text search.

Both are given words that are already split, so that every script behaves alike and no text can
be syntax. Each stems them, and says how strongly a page holds a phrase.
"""

from typing import Protocol

import sqlalchemy as sa

from gateway.ranking.words import words_in
from gateway.store.database import Database

_MAX_WORD_CHARACTERS = 64
# A tsvector holds 1 MB, and a word can take twice its own length there.
_MAX_BYTES = 400_000


def indexed_words(text: str) -> str:
    """With a space between each and the next."""
    words = " ".join([word[:_MAX_WORD_CHARACTERS] for word in words_in(text)])
    return words.encode()[:_MAX_BYTES].decode(errors="ignore")


class FullText(Protocol):
    """Titles, texts and phrases are as `indexed_words` gives them."""

    page: sa.ColumnElement[int]
    """The id in `stored_pages`, as a sum: given the column, a planner may search once for each."""
    before_searching: tuple[str, ...]
    """Statements that last until the transaction ends."""

    def add(self, page: int, title: str, text: str) -> sa.Insert: ...

    def holds(self, phrase: str) -> sa.ColumnElement[bool]: ...

    def strength(self, phrase: str) -> sa.ColumnElement[float]:
        """For a page that `holds` it. It owes nothing to how many other pages do."""


class _Sqlite:
    _table = sa.table("stored_words", sa.column("rowid"), sa.column("title"), sa.column("text"))
    _itself = sa.literal_column("stored_words", sa.Text)
    _TITLE_WEIGHT, _SATURATED = 10, 1e9

    page: sa.ColumnElement[int] = _table.c.rowid + 0
    before_searching: tuple[str, ...] = ()

    def add(self, page: int, title: str, text: str) -> sa.Insert:
        return self._table.insert().values(rowid=page, title=title, text=text)

    def holds(self, phrase: str) -> sa.ColumnElement[bool]:
        return self._itself.match(f'"{phrase}"')

    def strength(self, phrase: str) -> sa.ColumnElement[float]:
        # FTS5 counts rarity over all organisations' pages. Dividing by the most that the phrase
        # could score cancels it, so that the order of results tells nothing of theirs.
        score = sa.func.bm25(self._itself, self._TITLE_WEIGHT, 1, type_=sa.Float)
        return score / sa.func.bm25(self._itself, self._SATURATED, self._SATURATED, type_=sa.Float)


class _Postgres:
    _table = sa.table("stored_words", sa.column("id"), sa.column("words"))
    _ENGLISH = sa.literal_column("'english'", sa.Text)
    _WEIGHTS = sa.literal_column("'{0.5, 0, 0, 1}'", sa.Text)  # D is the text, and A the title
    _BY_LOG_OF_LENGTH = 1

    page: sa.ColumnElement[int] = _table.c.id + 0
    # The planner does not count the cost of unpacking each vector, and so would read them all.
    before_searching: tuple[str, ...] = (
        "SELECT set_config('enable_seqscan', 'off', true), set_config('jit', 'off', true),"
        " set_config('plan_cache_mode', 'force_custom_plan', true)",
    )

    def add(self, page: int, title: str, text: str) -> sa.Insert:
        heading = sa.func.setweight(
            sa.func.to_tsvector(self._ENGLISH, title), sa.literal_column("'A'")
        )
        words = heading.op("||")(sa.func.to_tsvector(self._ENGLISH, text))
        return self._table.insert().values(id=page, words=words)

    def holds(self, phrase: str) -> sa.ColumnElement[bool]:
        return self._table.c.words.bool_op("@@")(sa.func.phraseto_tsquery(self._ENGLISH, phrase))

    def strength(self, phrase: str) -> sa.ColumnElement[float]:
        query = sa.func.phraseto_tsquery(self._ENGLISH, phrase)
        return sa.func.ts_rank(
            self._WEIGHTS, self._table.c.words, query, self._BY_LOG_OF_LENGTH, type_=sa.Float
        )


def full_text_of(database: Database) -> FullText:
    return _Postgres() if database.is_postgres else _Sqlite()
