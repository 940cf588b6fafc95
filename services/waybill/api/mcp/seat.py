"""A session's hold on one attempt: a connection to the worker that accepted the step for it."""

import asyncio
import os
import socket
from contextlib import chdir, suppress
from pathlib import Path
from typing import Any, Self

from pydantic_core import from_json

from waybill.agents.seats import receptions
from waybill.agents.wire import pack
from waybill.api.mcp.attempt_link import AttemptLink
from waybill.contracts.errors import Conflict, Refused
from waybill.contracts.limits import MAX_MESSAGE_BYTES
from waybill.operations.work import WorkItem


class Seat:
    link: AttemptLink
    brief: str

    def __init__(self, about: dict[str, Any], reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.about = about
        self.name = f"{about['run_id']}/{about['step_id']}#{about['epoch']}"
        self.ended = asyncio.create_task(self._until_ended(reader))
        self.has_left = False
        self._writer = writer
        self._idle: asyncio.TimerHandle | None = None

    @classmethod
    async def take(cls, home: Path, project: str, agent: str, item: WorkItem, *, or_another: bool) -> Self | None:
        """None if it was no longer in the mailbox. Raises Conflict if the worker may not accept it."""
        task_id = None if or_another else f"{item.run_id}/{item.step_id}"
        for link in sorted(receptions(home).glob("*.socket")):
            if not (connection := _connect(link)):
                continue
            reader, writer = await asyncio.open_unix_connection(sock=connection, limit=MAX_MESSAGE_BYTES)
            try:
                writer.write(pack(["accept", project, item.driver, agent, task_id]))
                word, detail = from_json(await reader.readline())
            except (ConnectionError, ValueError):
                word, detail = "none", None  # it is stopping
            except BaseException:
                writer.close()
                raise
            if word == "granted":
                return cls(detail, reader, writer)
            writer.close()
            if word == "gone":
                return None
            if detail:
                raise Conflict(detail)
        raise Refused(
            f"no worker on this machine serves agent {agent!r} for run {item.run_id}. For a fleet, start `waybill mcp` "
            "with WAYBILL_BROKER_URL and WAYBILL_REDIS_URL, as a worker is; otherwise, with the run's WAYBILL_HOME"
        )

    def leave(self) -> None:
        """An attempt that is still running is handed back, and has then `ended`."""
        self.has_left = True
        if not self._writer.is_closing():
            with suppress(OSError):
                self._writer.write_eof()
        self.leave_after(None)

    def leave_after(self, seconds: float | None) -> None:
        """In place of any earlier such time."""
        if self._idle:
            self._idle.cancel()
        if seconds and not self.has_left:
            self._idle = asyncio.get_running_loop().call_later(seconds, self.leave)

    async def _until_ended(self, reader: asyncio.StreamReader) -> None:
        with suppress(ConnectionError):
            await reader.read()
        self._writer.close()
        self.leave()


def _connect(link: Path) -> socket.socket | None:
    """None for a worker that has died, whose link is then removed."""
    connection = socket.socket(socket.AF_UNIX)
    try:
        path = link.readlink()
        if path.parent.stat().st_uid != os.getuid():  # after a reboot, the temp folder's name may be anyone's
            raise PermissionError
        with chdir(path.parent):
            connection.connect(path.name)
    except OSError as error:
        connection.close()
        if isinstance(error, ConnectionRefusedError):
            with suppress(OSError):
                link.unlink()
                path.unlink()
                path.parent.rmdir()
        return None
    return connection
