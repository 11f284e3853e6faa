"""The tables as the newest migration leaves them. Times are text, as `times.stamp` writes it."""

from sqlalchemy import JSON, BigInteger, Column, Integer, MetaData, Table, Text

REVISION = "0001"

metadata = MetaData()
# SQLite numbers rows by itself only in a column of exactly this type.
_RowId = BigInteger().with_variant(Integer(), "sqlite")

keys = Table(
    "keys",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("hint", Text, nullable=False),
    Column("name", Text, nullable=False, index=True),
    Column("org", Text, nullable=False),
    Column("policy", Text, nullable=False),
    Column("scopes", JSON(none_as_null=True)),
    Column("created", Text, nullable=False),
    Column("expires", Text),
    Column("revoked", Text),
)

# Each change to a table raises its number here, so that processes can poll one row.
revisions = Table(
    "revisions",
    metadata,
    Column("subject", Text, primary_key=True),
    Column("number", BigInteger, nullable=False),
)

# How far each chain of the journal has been indexed.
audit_chains = Table(
    "audit_chains",
    metadata,
    Column("chain", Text, primary_key=True),
    Column("segment", BigInteger, nullable=False),
    Column("position", BigInteger, nullable=False),
    Column("seq", BigInteger, nullable=False),
    Column("time", Text, nullable=False),
    Column("mac", Text, nullable=False),
)

audit_records = Table(
    "audit_records",
    metadata,
    Column("id", _RowId, primary_key=True),
    Column("time", Text, index=True),
    Column("event", Text),
    Column("request_id", Text, index=True),
    Column("client", Text),
    Column("org", Text),
    Column("host", Text),
    Column("verdict", Text),
    Column("record", Text, nullable=False),
)
