"""Messages that could not be used, kept with the reason until someone retries or drops them."""

import math
from dataclasses import dataclass
from hashlib import sha256

from pydantic_core import from_json, to_json

from waybill.contracts.errors import NotFound
from waybill.contracts.topology import Speaker
from waybill.ledger.database import Database, Row, Table

DEAD_LETTERS = Table(
    "dead_letters",
    {"id": "text", "died_at": "float8", "address": "text", "owner": "text", "reason": "text", "speaker": "text"}
    | {"message": "bytea"},
    "ON CONFLICT DO NOTHING",
)
_COLUMNS = "died_at, address, owner, reason, speaker, message"


@dataclass(frozen=True)
class DeadLetter:
    died_at: float
    address: str
    owner: str | None  # the agent whose mailbox held it, or whose login sent it
    reason: str
    speaker: Speaker | None
    message: bytes

    @property
    def id(self) -> str:
        """The same for a copy, so that repeats do not pile up."""
        return sha256(to_json([_storable(self.address), self.speaker]) + self.message).hexdigest()[:16]

    def as_row(self) -> Row:
        speaker = to_json(self.speaker).decode() if self.speaker else None
        address, reason = _storable(self.address), _storable(self.reason)
        return (self.id, self.died_at, address, self.owner, reason, speaker, self.message)


def _storable(text: str) -> str:
    return text.replace("\0", "\\0")


def _letter(row: Row) -> DeadLetter:
    died_at, address, owner, reason, speaker, message = row
    return DeadLetter(died_at, address, owner, reason, Speaker(*from_json(speaker)) if speaker else None, message)


class DeadLetters:
    def __init__(self, database: Database, project: str) -> None:
        self._database = database
        self._project = project

    async def list(self, limit: int = 100, died_at: float = math.inf, letter_id: str = "") -> list[DeadLetter]:
        """Newest first, after the given one."""
        after = "(died_at < $3 OR (died_at = $3 AND id > $4))"
        query = f"SELECT {_COLUMNS} FROM dead_letters WHERE project = $1 AND {after} ORDER BY died_at DESC, id LIMIT $2"
        async with self._database.reading() as session:
            return [_letter(row) for row in await session.fetch(query, self._project, limit, died_at, letter_id)]

    async def count(self) -> int:
        async with self._database.reading() as session:
            ((count,),) = await session.fetch("SELECT count(*) FROM dead_letters WHERE project = $1", self._project)
        return int(count)

    async def get(self, letter_id: str) -> DeadLetter:
        query = f"SELECT {_COLUMNS} FROM dead_letters WHERE project = $1 AND id = $2"
        async with self._database.reading() as session:
            found = await session.fetch(query, self._project, letter_id)
        if not found:
            raise NotFound(f"there is no dead letter {letter_id!r}; `waybill dead list` shows them")
        return _letter(found[0])

    async def drop(self, letter_id: str) -> None:
        async with self._database.writing() as session:
            await session.fetch("DELETE FROM dead_letters WHERE project = $1 AND id = $2", self._project, letter_id)
