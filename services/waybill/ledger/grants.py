"""Which artifacts each attempt of a fleet may read: those that it was told of, and those that it wrote."""

from collections.abc import Collection

from waybill.ledger.database import Database, Session, Table

GRANTS = Table("grants", {"run_id": "text", "sha256": "text", "dispatch": "bigint"}, "ON CONFLICT DO NOTHING")


class Grants:
    def __init__(self, database: Database, project: str) -> None:
        self._database = database
        self._project = project

    async def standing(self, task: str, dispatch: int) -> tuple[str | None, bool]:
        """What the project signs attempts' tokens with, and whether this attempt is open now."""
        query = (
            "SELECT secret, EXISTS (SELECT 1 FROM steps WHERE project = $1 AND task_id = $2 AND dispatch = $3 "
            "AND lane = 'owned') FROM projects WHERE name = $1"
        )
        async with self._database.reading() as session:
            found = await session.fetch(query, self._project, task, dispatch)
        return (found[0][0], bool(found[0][1])) if found else (None, False)

    async def allows(self, run_id: str, dispatch: int, sha256: str) -> bool:
        async with self._database.reading() as session:
            return bool(await granted_to(session, self._project, run_id, dispatch, [sha256]))

    async def add(self, run_id: str, dispatch: int, sha256: str) -> None:
        async with self._database.writing() as session:
            await session.write(self._project, {GRANTS: [(run_id, sha256, dispatch)]})


async def read_secret(session: Session, project: str) -> str:
    return str((await session.fetch("SELECT secret FROM projects WHERE name = $1", project))[0][0])


async def granted_to(session: Session, project: str, run_id: str, dispatch: int, names: Collection[str]) -> set[str]:
    query = "SELECT sha256 FROM grants WHERE project = $1 AND run_id = $2 AND sha256 = ANY($3) AND dispatch = $4"
    return {name for (name,) in await session.fetch(query, project, run_id, list(names), dispatch)}


async def granted_in(session: Session, project: str, run_id: str, names: Collection[str]) -> set[str]:
    """To any attempt of the run."""
    query = "SELECT DISTINCT sha256 FROM grants WHERE project = $1 AND run_id = $2 AND sha256 = ANY($3)"
    return {name for (name,) in await session.fetch(query, project, run_id, list(names))}
