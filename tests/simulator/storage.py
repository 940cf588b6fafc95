"""The real ledger in memory, with outages, and an artifact store to go with it."""

from contextlib import asynccontextmanager, contextmanager
from hashlib import sha256
from typing import ClassVar

from pydantic_core import from_json
from waybill.artifacts.base import MissingArtifact
from waybill.contracts.errors import Unavailable
from waybill.contracts.limits import MAX_INLINE_BYTES
from waybill.core.encoding import encode
from waybill.core.schemas import schema_findings
from waybill.ledger.migrate import migrate
from waybill.ledger.sqlite import SqliteDatabase

from tests.simulator.clock import finish


class Database(SqliteDatabase):
    _spare: ClassVar = []  # emptied, and used again for the statements that they have compiled

    def __init__(self):
        super().__init__(":memory:")
        self.up = True
        self.presumptions = []  # how each commit of one statement went
        self._rolled_back = None
        finish(migrate(self))

    @classmethod
    def empty(cls):
        return cls._spare.pop() if cls._spare else cls()

    def give_back(self):
        for (table,) in self.rows("SELECT name FROM sqlite_master WHERE type = 'table' AND name != 'migrations'"):
            self.rows(f"DELETE FROM {table}")
        self.up = True
        self.presumptions.clear()
        self._spare.append(self)

    def reading(self):
        self._reach()
        return super().reading()

    def writing(self):
        self._reach()
        return super().writing() if self._rolled_back is None else self._doomed()

    async def write_if(self, *arguments):
        is_met = await super().write_if(*arguments)
        self.presumptions.append("presumed rightly" if is_met else "presumed wrongly")
        return is_met

    def rows(self, query, *arguments):
        """For checkers, which see through an outage."""
        return self._connection.execute(query, arguments).fetchall()

    @contextmanager
    def rolling_back(self):
        """Within this, a transaction does all its work and is then undone, unknown to its caller."""
        self._rolled_back = True
        try:
            yield
        finally:
            self._rolled_back = None

    def _reach(self):
        if not self.up:
            raise Unavailable("the database is away")

    @asynccontextmanager
    async def _doomed(self):
        async with super().writing() as session:
            yield session
            self._connection.rollback()


class Artifacts:
    def __init__(self):
        self.blobs = {}

    def put(self, content):
        name = sha256(content).hexdigest()
        self.blobs[name] = content
        return {"sha256": name, "size": len(content)}

    def mismatches(self, schema, value):
        return schema_findings(schema, self.load(value))

    def load(self, value):
        if "data" in value:
            return value["data"]
        if value["sha256"] not in self.blobs:
            raise MissingArtifact(f"artifact {value['sha256']} is not in the store")
        return from_json(self.blobs[value["sha256"]])

    def keep(self, data, *, by_reference=False):
        encoded = encode(data)
        return self.put(encoded) if by_reference or len(encoded) > MAX_INLINE_BYTES else {"data": from_json(encoded)}
