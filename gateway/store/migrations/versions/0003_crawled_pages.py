"""Crawled pages and their full-text index."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

_WORDS = {
    "sqlite": (
        "CREATE VIRTUAL TABLE stored_words USING fts5(title, text, tokenize = 'porter ascii')",
        "CREATE TRIGGER stored_words_follow AFTER DELETE ON stored_pages"
        " BEGIN DELETE FROM stored_words WHERE rowid = old.id; END",
    ),
    "postgresql": (
        "CREATE TABLE stored_words ("
        " id bigint PRIMARY KEY REFERENCES stored_pages ON DELETE CASCADE,"
        " words tsvector NOT NULL)",
        "CREATE INDEX ix_stored_words ON stored_words USING gin (words)",
    ),
}


def upgrade() -> None:
    op.create_table(
        "stored_pages",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True),
        sa.Column("key", sa.Text, nullable=False, index=True, unique=True),
        sa.Column("org", sa.Text, nullable=False),
        sa.Column("site", sa.Text, nullable=False),
        sa.Column("start", sa.Text, nullable=False),
        sa.Column("url", sa.Text, nullable=False),
        sa.Column("host", sa.Text, nullable=False),
        sa.Column("target", sa.Text, nullable=False),
        sa.Column("depth", sa.Integer, nullable=False),
        sa.Column("crawled", sa.Text, nullable=False),
        sa.Column("digest", sa.Text, nullable=False),
        sa.Column("own_copy", sa.Text, nullable=False, index=True),
        sa.Column("shared_copy", sa.Text, nullable=False, index=True),
        sa.Column("traces", sa.JSON, nullable=False),
        sa.Column("published", sa.Text),
        sa.Column("author", sa.Text),
        sa.Column("image", sa.Text),
        sa.Column("title", sa.Text, nullable=False),
        sa.Column("text", sa.Text, nullable=False),
        sa.Index("ix_stored_pages_host", "org", "host"),
    )
    for statement in _WORDS[op.get_bind().dialect.name]:
        op.execute(statement)
