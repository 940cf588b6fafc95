"""Who did what to a project outside any run, and who was refused."""

from typing import NamedTuple

from waybill.ledger.database import Database
from waybill.ledger.transaction import transaction


class StoredAction(NamedTuple):
    number: int
    at: float
    actor: str
    action: str
    subject: str | None
    outcome: str
    rule: str | None


class Actions:
    def __init__(self, database: Database, project: str) -> None:
        self._database = database
        self._project = project

    async def add(self, at: float, actor: str, action: str, subject: str | None, outcome: str, rule: str | None) -> int:
        async with transaction(self._database, self._project) as locked:
            ((last,),) = await locked.session.fetch("SELECT max(number) FROM actions WHERE project = $1", self._project)
            row = StoredAction((last or 0) + 1, at, actor, action, subject, outcome, rule)
            await locked.session.fetch(
                "INSERT INTO actions VALUES ($1, $2, $3, $4, $5, $6, $7, $8)", self._project, *row
            )
        return row.number

    async def settle(self, number: int, outcome: str) -> None:
        async with self._database.writing() as session:
            query = "UPDATE actions SET outcome = $3 WHERE project = $1 AND number = $2"
            await session.fetch(query, self._project, number, outcome)

    async def page(self, before: int, limit: int) -> list[StoredAction]:
        """Newest first."""
        columns = ", ".join(StoredAction._fields)
        query = f"SELECT {columns} FROM actions WHERE project = $1 AND number < $2 ORDER BY number DESC LIMIT $3"
        async with self._database.reading() as session:
            return [StoredAction(*row) for row in await session.fetch(query, self._project, before, limit)]
