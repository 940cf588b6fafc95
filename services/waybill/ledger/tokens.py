"""Tokens, of which only the hash is kept."""

from collections.abc import Sequence
from typing import NamedTuple

from waybill.contracts.errors import Conflict, NotFound, nearest
from waybill.ledger.database import Database
from waybill.ledger.transaction import transaction


class StoredToken(NamedTuple):
    project: str
    number: int  # in the order of their making
    name: str
    roles: str  # with commas between them
    created_at: float
    created_by: str
    expires_at: float | None
    revoked_at: float | None


_COLUMNS = ", ".join(StoredToken._fields)


async def find_tokens(database: Database, hashes: Sequence[str]) -> dict[str, StoredToken]:
    """Of any project."""
    async with database.reading() as session:
        found = await session.fetch(f"SELECT hash, {_COLUMNS} FROM tokens WHERE hash = ANY($1)", list(hashes))
    return {digest: StoredToken(*rest) for digest, *rest in found}


async def revoke_all(database: Database, now: float) -> list[str]:
    """Of every project. Returns those that were active, as PROJECT/NAME."""
    query = "UPDATE tokens SET revoked_at = $1 WHERE revoked_at IS NULL AND (expires_at IS NULL OR expires_at > $1)"
    async with database.writing() as session:
        found = await session.fetch(f"{query} RETURNING project, name", now)
    return sorted(f"{project}/{name}" for project, name in found)


class Tokens:
    def __init__(self, database: Database, project: str) -> None:
        self._database = database
        self._project = project

    async def add(self, name: str, digest: str, roles: str, by: str, now: float, until: float | None) -> StoredToken:
        """A name is free again once its token is revoked or has expired."""
        async with transaction(self._database, self._project) as locked:
            fetch = locked.session.fetch
            query = "SELECT expires_at FROM tokens WHERE project = $1 AND name = $2 AND revoked_at IS NULL"
            if any(end is None or end > now for (end,) in await fetch(query, self._project, name)):
                raise Conflict(f"token {name!r} exists; choose another name, or `waybill token revoke {name}` first")
            ((last,),) = await fetch("SELECT max(number) FROM tokens WHERE project = $1", self._project)
            token = StoredToken(self._project, (last or 0) + 1, name, roles, now, by, until, None)
            query = f"INSERT INTO tokens (hash, {_COLUMNS}) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)"
            await fetch(query, digest, *token)
        return token

    async def page(self, before: int, limit: int) -> list[StoredToken]:
        """Newest first."""
        query = f"SELECT {_COLUMNS} FROM tokens WHERE project = $1 AND number < $2 ORDER BY number DESC LIMIT $3"
        async with self._database.reading() as session:
            return [StoredToken(*row) for row in await session.fetch(query, self._project, before, limit)]

    async def revoke(self, name: str, now: float) -> StoredToken:
        async with self._database.writing() as session:
            query = "UPDATE tokens SET revoked_at = coalesce(revoked_at, $3) WHERE project = $1 AND name = $2"
            if found := await session.fetch(f"{query} RETURNING {_COLUMNS}", self._project, name, now):
                return max(StoredToken(*row) for row in found)
            known = await session.fetch("SELECT DISTINCT name FROM tokens WHERE project = $1", self._project)
            hint = nearest(name, (row[0] for row in known))
            raise NotFound(f"project {self._project!r} has no token {name!r}{hint}")
