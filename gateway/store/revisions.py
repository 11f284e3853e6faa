"""A number that rises with each change to something, so that other processes can poll one row."""

import sqlalchemy as sa
from sqlalchemy.ext.asyncio import AsyncConnection

from gateway.store.database import Database
from gateway.store.schema import revisions


class Revision:
    def __init__(self, subject: str) -> None:
        self._subject = subject
        stored = sa.select(revisions.c.number).where(revisions.c.subject == subject)
        self.number = sa.func.coalesce(stored.scalar_subquery(), 0)
        self._query = str(sa.select(self.number).compile(compile_kwargs={"literal_binds": True}))

    async def read(self, database: Database, patience_seconds: float) -> int:
        return await database.poll(self._query, patience_seconds)

    async def advance(self, database: Database, connection: AsyncConnection) -> None:
        """It also makes others who advance it wait for the end of this transaction."""
        first = database.insert(revisions).values(subject=self._subject, number=1)
        raised = {"number": revisions.c.number + 1}
        await connection.execute(
            first.on_conflict_do_update(index_elements=["subject"], set_=raised)
        )
