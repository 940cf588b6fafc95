"""Numbered SQL files, applied in order under a lock."""

from importlib.resources import files

from waybill.contracts.errors import Refused
from waybill.ledger.database import Database


async def migrate(database: Database, *, may_create: bool = True) -> None:
    folder = files("waybill.ledger") / "migrations" / database.dialect
    scripts = {int(file.name.partition("_")[0]): file for file in folder.iterdir() if file.name.endswith(".sql")}
    async with database.writing() as session:
        await session.fetch(database.schema_lock)
        await session.run_script("CREATE TABLE IF NOT EXISTS migrations (number integer PRIMARY KEY)")
        applied = {number for (number,) in await session.fetch("SELECT number FROM migrations")}
        if not (applied or may_create):
            raise Refused("the database holds no ledger; load the backup into it first")
        if unknown := applied - scripts.keys():
            raise Refused(
                f"the ledger has schema {max(unknown)}, and this release of Waybill knows only up to {max(scripts)}; "
                "upgrade Waybill"
            )
        for number in sorted(scripts.keys() - applied):
            await session.run_script(scripts[number].read_text(encoding="utf-8"))
            await session.fetch("INSERT INTO migrations VALUES ($1)", number)
        if not applied:
            await session.fetch("UPDATE origin SET place = $1", await database.place(session))
