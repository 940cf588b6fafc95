"""The ledger holds all truth, on SQLite or PostgreSQL."""

from asyncio import Lock
from contextlib import AbstractAsyncContextManager
from pathlib import Path

from waybill.ledger.actions import Actions
from waybill.ledger.audit import Audit
from waybill.ledger.browsing import Browsing
from waybill.ledger.database import Database
from waybill.ledger.dead_letters import DeadLetters
from waybill.ledger.feed import Feed
from waybill.ledger.grants import Grants
from waybill.ledger.history import History
from waybill.ledger.holders import Holders
from waybill.ledger.jobs import Jobs
from waybill.ledger.migrate import migrate
from waybill.ledger.presuming import turn
from waybill.ledger.schedules import Schedules
from waybill.ledger.teams import Teams
from waybill.ledger.tokens import Tokens
from waybill.ledger.transaction import Head, Transaction, transaction
from waybill.ledger.upkeep import Upkeep


class Ledger:
    """One project's part of a database."""

    def __init__(self, database: Database, project: str) -> None:
        self.database = database
        self.project = project
        self.history = History(database, project)
        self.grants = Grants(database, project)
        self.holders = Holders(database, project)
        self.teams = Teams(database, project)
        self.schedules = Schedules(database, project)
        self.dead_letters = DeadLetters(database, project)
        self.jobs = Jobs(database, project)
        self.browsing = Browsing(database, project)
        self.feed = Feed(database, project)
        self.tokens = Tokens(database, project)
        self.actions = Actions(database, project)
        self.audit = Audit(database, project)
        self.upkeep = Upkeep(database, project)

    def transaction(self) -> AbstractAsyncContextManager[Transaction]:
        return transaction(self.database, self.project)

    def turn(self, order: Lock, presumed: Head | None) -> AbstractAsyncContextManager[Transaction]:
        """A writer's transaction. Raises Mistaken if what it presumes is not so."""
        return turn(self.database, self.project, order, presumed)


async def open_database(location: Path | str) -> Database:
    """A SQLite file or a PostgreSQL URL, with its schema brought up to date."""
    database: Database
    if isinstance(location, Path):
        from waybill.ledger.sqlite import SqliteDatabase

        database = SqliteDatabase(location)
    else:
        from waybill.ledger.postgres import PostgresDatabase

        database = PostgresDatabase(location)
    try:
        await migrate(database)
    except BaseException:
        await database.close()
        raise
    return database


async def list_projects(database: Database) -> dict[str, int]:
    """With the version of each one's team."""
    async with database.reading() as session:
        return {row[0]: row[1] for row in await session.fetch("SELECT name, team_version FROM projects")}
