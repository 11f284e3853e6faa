"""More of each audit record in columns, indexes for the usual filters, and running totals."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

_OLD_TEXTS = ("event", "request_id", "client", "org", "host", "verdict")
_TEXTS = ("reason", "via", "user")
_NUMBERS = {"count": 1, "bytes_out": 0, "bytes_in": 0, "cost": 0}
_VERDICTS = {"allowed": "allow", "refused": "deny", "would_deny": "would_deny"}
_SUMS = (*_VERDICTS, "bytes_out", "bytes_in", "cost")
_INDEXES = {
    "client": None,
    "host": None,
    "verdict": "verdict > 'allow'",
    "reason": "verdict > 'allow'",
    "event": "event <> 'decision' AND event <> 'close'",
    "user": "\"user\" <> ''",
}


def upgrade() -> None:
    for name in (*_TEXTS, *_NUMBERS):
        op.add_column(
            "audit_records", sa.Column(name, sa.Text if name in _TEXTS else sa.BigInteger)
        )
    names = ("time", "record", *_OLD_TEXTS, *_TEXTS, *_NUMBERS)
    records = sa.table("audit_records", *map(sa.column, names))
    _fill_columns(records)
    for name, condition in _INDEXES.items():
        where = sa.text(condition) if condition else None
        op.create_index(
            f"ix_audit_records_{name}",
            "audit_records",
            [name, "time"],
            sqlite_where=where,
            postgresql_where=where,
        )
    totals = op.create_table(
        "audit_totals",
        sa.Column("facet", sa.Text, primary_key=True),
        sa.Column("grain", sa.BigInteger, primary_key=True),
        *(sa.Column(key, sa.Text, primary_key=True) for key in ("period", "client", "org", "name")),
        *(sa.Column(name, sa.BigInteger, nullable=False) for name in _SUMS),
        sqlite_with_rowid=False,
    )
    for facet in ("host", "reason"):
        for grain in (7, 10, 13):
            op.execute(totals.insert().from_select([*totals.c], _sums(records, facet, grain)))


def _fill_columns(records: sa.TableClause) -> None:
    record = records.c.record
    if op.get_bind().dialect.name == "postgresql":
        record = sa.cast(record, sa.JSON)  # type: ignore[assignment]
    fields = sa.type_coerce(record, sa.JSON)
    values: dict[str, object] = {name: sa.func.coalesce(records.c[name], "") for name in _OLD_TEXTS}
    values |= {name: sa.func.coalesce(fields[name].as_string(), "") for name in _TEXTS}
    for name, default in _NUMBERS.items():
        number = sa.cast(fields[name].as_string(), sa.Numeric) * (10**9 if name == "cost" else 1)
        values[name] = sa.func.coalesce(sa.cast(sa.func.round(number), sa.BigInteger), default)
    op.execute(records.update().values(values))


def _sums(records: sa.TableClause, facet: str, grain: int) -> sa.SelectBase:
    columns = records.c
    period = sa.func.substr(columns.time, sa.text("1"), sa.text(str(grain)))
    key = (period, columns.client, columns.org, columns[facet])
    counts = (
        sa.case((columns.verdict == each, columns["count"]), else_=0) for each in _VERDICTS.values()
    )
    sums = map(sa.func.sum, (*counts, columns.bytes_out, columns.bytes_in, columns.cost))
    return sa.select(sa.literal(facet), sa.literal(grain), *key, *sums).group_by(*key)
