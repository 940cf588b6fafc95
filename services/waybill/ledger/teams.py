"""The versions of a project's team. The newest one is in force."""

from waybill.contracts.team import Team
from waybill.contracts.values import digest
from waybill.ledger.database import Database, Session
from waybill.ledger.transaction import transaction


async def read_team(session: Session, project: str) -> tuple[int, Team]:
    """Version 0 is the empty team."""
    query = "SELECT version, body FROM teams WHERE project = $1 ORDER BY version DESC LIMIT 1"
    found = await session.fetch(query, project)
    return (found[0][0], Team.model_validate_json(found[0][1])) if found else (0, Team())


class Teams:
    def __init__(self, database: Database, project: str) -> None:
        self._database = database
        self._project = project

    async def current(self) -> tuple[int, Team]:
        async with self._database.reading() as session:
            return await read_team(session, self._project)

    async def apply(self, team: Team, now: float, *, at_start: bool = False) -> int:
        """The team's version, which is new only if the team differs.

        `at_start`, it must also differ from the one at the last start, so that a restart undoes no later change.
        """
        async with transaction(self._database, self._project) as locked:
            session = locked.session
            version, current = await read_team(session, self._project)
            if at_start:
                query = "UPDATE projects SET start_team = $2 WHERE name = $1 AND start_team <> $2 RETURNING 1"
                content = digest(team.model_dump(exclude_defaults=True))
                if not await session.fetch(query, self._project, content):
                    return version
            if version and team.model_dump() == current.model_dump():
                return version
            body = team.model_dump_json(exclude_defaults=True)
            await session.fetch("INSERT INTO teams VALUES ($1, $2, $3, $4)", self._project, version + 1, now, body)
            await session.fetch("UPDATE projects SET team_version = $2 WHERE name = $1", self._project, version + 1)
            return version + 1
