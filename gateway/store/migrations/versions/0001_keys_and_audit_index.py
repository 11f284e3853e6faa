"""Keys and the audit index."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "keys",
        sa.Column("digest", sa.Text, primary_key=True),
        sa.Column("hint", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False, index=True),
        sa.Column("org", sa.Text, nullable=False),
        sa.Column("policy", sa.Text, nullable=False),
        sa.Column("scopes", sa.JSON),
        sa.Column("created", sa.Text, nullable=False),
        sa.Column("expires", sa.Text),
        sa.Column("revoked", sa.Text),
    )
    revisions = op.create_table(
        "revisions",
        sa.Column("subject", sa.Text, primary_key=True),
        sa.Column("number", sa.BigInteger, nullable=False),
    )
    op.bulk_insert(revisions, [{"subject": "keys", "number": 0}])
    op.create_table(
        "audit_chains",
        sa.Column("chain", sa.Text, primary_key=True),
        sa.Column("segment", sa.BigInteger, nullable=False),
        sa.Column("position", sa.BigInteger, nullable=False),
        sa.Column("seq", sa.BigInteger, nullable=False),
        sa.Column("time", sa.Text, nullable=False),
        sa.Column("mac", sa.Text, nullable=False),
    )
    op.create_table(
        "audit_records",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True),
        sa.Column("time", sa.Text, index=True),
        sa.Column("event", sa.Text),
        sa.Column("request_id", sa.Text, index=True),
        sa.Column("client", sa.Text),
        sa.Column("org", sa.Text),
        sa.Column("host", sa.Text),
        sa.Column("verdict", sa.Text),
        sa.Column("record", sa.Text, nullable=False),
    )
