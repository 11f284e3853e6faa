"""Alike audit records may share a row, and totals may be fresh.

No table changes and old rows stay valid. The new number keeps earlier releases, which would misread
both, from opening the database.
"""

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    pass
