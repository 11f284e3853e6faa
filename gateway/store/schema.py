"""The tables as the newest migration leaves them. Times are text, as `times.stamp` writes it."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Float,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    text,
)

REVISION = "0006"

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

# The proxy's usual records are in none of these, so their indexes cost it nothing.
NOT_ALLOWED = "verdict > 'allow'"
NOT_A_CONNECTION = "event <> 'decision' AND event <> 'close'"
HAS_A_USER = "\"user\" <> ''"


def _partial(name: str, condition: str) -> Index:
    where = text(condition)
    return Index(
        f"ix_audit_records_{name}", name, "time", sqlite_where=where, postgresql_where=where
    )


# `record` is a line of the journal, or several alike: see `audit.rows`. The rest is taken from it,
# with "" or 0 for what it lacks.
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
    *(Column(name, Text) for name in ("reason", "via", "user")),
    *(Column(name, BigInteger) for name in ("count", "bytes_out", "bytes_in", "cost")),
    Index("ix_audit_records_client", "client", "time"),
    Index("ix_audit_records_host", "host", "time"),
    _partial("verdict", NOT_ALLOWED),
    _partial("reason", NOT_ALLOWED),
    _partial("event", NOT_A_CONNECTION),
    _partial("user", HAS_A_USER),
)

# Sums of `audit_records`: see `audit.totals`. A period is the start of a time.
audit_totals = Table(
    "audit_totals",
    metadata,
    Column("facet", Text, primary_key=True),
    Column("grain", BigInteger, primary_key=True),
    *(Column(name, Text, primary_key=True) for name in ("period", "client", "org", "name")),
    *(
        Column(name, BigInteger, nullable=False)
        for name in ("allowed", "refused", "would_deny", "bytes_out", "bytes_in", "cost")
    ),
    sqlite_with_rowid=False,
)

# The page cache. `key` is a hash of `org` and `url`, since PostgreSQL cannot index a long URL.
web_pages = Table(
    "web_pages",
    metadata,
    Column("key", Text, primary_key=True),
    Column("org", Text, nullable=False),
    Column("url", Text, nullable=False),
    Column("host", Text, nullable=False),
    Column("final_url", Text, nullable=False),
    Column("hops", JSON, nullable=False),
    Column("sources", JSON, nullable=False),
    Column("status", Integer, nullable=False),
    Column("content_type", Text, nullable=False),
    Column("fetched", Text, nullable=False),
    Column("fresh_seconds", Float),
    Column("validators", JSON, nullable=False),
    Column("rendered", Boolean, nullable=False),
    Column("only_for_policy", Text),
    Column("digest", Text, nullable=False),
    Column("size", BigInteger, nullable=False),
    Column("body", LargeBinary, nullable=False),
    Index("ix_web_pages_age", "org", "fetched", "size"),
)

# What was extracted from the body with this digest, by one extractor with one set of options.
web_documents = Table(
    "web_documents",
    metadata,
    Column("key", Text, primary_key=True),
    Column("variant", Text, primary_key=True),
    Column("digest", Text, nullable=False),
    Column("size", BigInteger, nullable=False),
    Column("document", LargeBinary, nullable=False),
)

# Crawled pages. Their words are in `stored_words`, which differs between the databases: see
# `stored.fulltext`. The long columns come last, so that SQLite can read the others without them.
stored_pages = Table(
    "stored_pages",
    metadata,
    Column("id", _RowId, primary_key=True),
    Column("key", Text, nullable=False, index=True, unique=True),
    Column("org", Text, nullable=False),
    Column("site", Text, nullable=False),
    Column("start", Text, nullable=False),
    Column("url", Text, nullable=False),
    Column("host", Text, nullable=False),
    Column("target", Text, nullable=False),
    Column("depth", Integer, nullable=False),
    Column("crawled", Text, nullable=False),
    Column("digest", Text, nullable=False),
    # The keys in `web_pages` that its copy may have.
    Column("own_copy", Text, nullable=False, index=True),
    Column("shared_copy", Text, nullable=False, index=True),
    Column("traces", JSON, nullable=False),
    Column("published", Text),
    Column("author", Text),
    Column("image", Text),
    Column("title", Text, nullable=False),
    Column("text", Text, nullable=False),
    Index("ix_stored_pages_host", "org", "host"),
)

# Amounts are billionths of a dollar. A balance is the sum of its ledger, and the row to lock.
wallets = Table(
    "wallets",
    metadata,
    Column("org", Text, primary_key=True),
    Column("balance", BigInteger, nullable=False),
)

ledger = Table(
    "ledger",
    metadata,
    Column("id", _RowId, primary_key=True),
    Column("time", Text, nullable=False),
    Column("org", Text, nullable=False),
    Column("amount", BigInteger, nullable=False),
    Column("client", Text),
    Column("request_id", Text, unique=True),
    Index("ix_ledger_org", "org", "id"),
)

reservations = Table(
    "reservations",
    metadata,
    Column("request_id", Text, primary_key=True),
    Column("org", Text, nullable=False, index=True),
    Column("amount", BigInteger, nullable=False),
    Column("expires", Text, nullable=False),
)

# `sealed` is a nonce and an AES-GCM ciphertext. The operator's own have "" for `org`.
secrets = Table(
    "secrets",
    metadata,
    Column("org", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("sealed", LargeBinary, nullable=False),
    Column("updated", Text, nullable=False),
)

# How the last call to each provider went, in whichever process.
provider_reports = Table(
    "provider_reports",
    metadata,
    Column("name", Text, primary_key=True),
    Column("problem", Text),
    Column("time", Text, nullable=False),
)
