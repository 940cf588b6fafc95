"""Whether the ledger takes writes. A sweep only reads, so it cannot tell."""

import asyncio
import time
from uuid import uuid4

from waybill.contracts.errors import WaybillError
from waybill.ledger.database import Database
from waybill.logs import log

_FRESH_SECONDS = 1.0  # anyone may ask, with no token
_PATIENCE_SECONDS = 3.0


class WriteProbe:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._probing = asyncio.Lock()
        self._probed_at = float("-inf")
        self._trouble: str | None = None

    async def passes(self) -> bool:
        async with self._probing:
            if time.monotonic() - self._probed_at > _FRESH_SECONDS:
                try:
                    await asyncio.wait_for(self._write(), _PATIENCE_SECONDS)
                    self._trouble = None
                except (WaybillError, TimeoutError) as error:
                    earlier, self._trouble = self._trouble, str(error) or "it did not answer in time"
                    if self._trouble != earlier:  # a failover breaks the connection first, and is read-only after
                        log().warning("the ledger takes no writes", cause=self._trouble)
                self._probed_at = time.monotonic()
        return self._trouble is None

    async def _write(self) -> None:
        """A row of its own, so that it waits for no other orchestrator's lock."""
        name = uuid4().hex
        async with self._database.writing() as session:
            await session.fetch("INSERT INTO inbox VALUES ('', $1, '', 0)", name)
            await session.fetch("DELETE FROM inbox WHERE message_id = $1 AND project = ''", name)
