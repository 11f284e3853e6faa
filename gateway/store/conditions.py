"""Conditions that queries of several tables share."""

import sqlalchemy as sa

Condition = sa.ColumnElement[bool]


def is_among_hosts(column: sa.ColumnElement[str], hosts: tuple[str, ...]) -> Condition:
    """A host that starts with a dot stands for those below it."""
    return sa.or_(
        *(
            column.endswith(host, autoescape=True) if host.startswith(".") else column == host
            for host in hosts
        )
    )
