"""Stored secrets, and how each provider last fared."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "secrets",
        sa.Column("org", sa.Text, primary_key=True),
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("sealed", sa.LargeBinary, nullable=False),
        sa.Column("updated", sa.Text, nullable=False),
    )
    op.create_table(
        "provider_reports",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("problem", sa.Text),
        sa.Column("time", sa.Text, nullable=False),
    )
