"""Where a session on this machine asks the worker to accept a request for it.

session → worker   accept PROJECT DRIVER AGENT TASK (or null, for any); then nothing, until it hangs up
worker → session   none WHY (null if it is for another worker); gone;
                   or: granted {about the attempt}, and it hangs up once that is settled

The connection is the session's lease: when it closes, the attempt is handed back.
"""

import asyncio
import shutil
import socket
import tempfile
from collections import defaultdict
from collections.abc import Callable
from contextlib import chdir, closing, suppress
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from waybill.agents.runner.relay import connect
from waybill.agents.seats import receptions, relay_note
from waybill.agents.wire import pack
from waybill.contracts.errors import Refused
from waybill.contracts.limits import MAILBOX_WINDOW
from waybill.tasks import Tasks
from waybill.worker.attempt import Attempt
from waybill.worker.protocol import WorkerProtocol
from waybill.worker.roster import Invitation

PATIENCE_SECONDS = 3.0  # for a request to come from the mailbox
_LOOK_SECONDS = 0.02
_LEFT = "its session handed it back, or went away"


class Reception:
    def __init__(self, protocol: WorkerProtocol, home: Path, wake: Callable[[str], None]) -> None:
        self.driver = ""  # whose runs reach this worker
        self._protocol = protocol
        self._home = home
        self._wake = wake
        self._link: Path | None = None
        self._tasks = Tasks()
        self._turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    def open(self) -> None:
        if self._link:
            return
        receptions(self._home).mkdir(mode=0o700, parents=True, exist_ok=True)
        folder = tempfile.mkdtemp(prefix="waybill-reception-")  # the home may be a mount that cannot hold a socket
        listener = socket.socket(socket.AF_UNIX)
        with chdir(folder):  # a socket's whole address must fit in about 100 bytes
            listener.bind("socket")
        listener.listen()
        listener.setblocking(False)
        self._link = receptions(self._home) / f"{self._protocol.id}.socket"
        self._link.symlink_to(Path(folder, "socket"))
        self._tasks.spawn(self._listen(listener))

    async def close(self) -> None:
        await self._tasks.cancel()
        if self._link:
            with suppress(OSError):
                shutil.rmtree(self._link.readlink().parent)
            self._link.unlink(missing_ok=True)

    async def _listen(self, listener: socket.socket) -> None:
        with listener:
            while True:
                connection, _ = await asyncio.get_running_loop().sock_accept(listener)
                self._tasks.spawn(self._receive(connection))

    async def _receive(self, connection: socket.socket) -> None:
        reader, writer = await asyncio.open_unix_connection(sock=connection)
        try:
            _, project, driver, agent, task_id = from_json(await reader.readline())
            hung_up = self._tasks.spawn(_until_closed(reader))
            is_ours = (project, driver) == (self._protocol.project, self.driver)
            if is_ours and agent in self._protocol.roster.interactive:
                async with self._turns[agent]:
                    attempt = await self._accept(agent, task_id, hung_up)
                if attempt:
                    await self._host(attempt, writer, hung_up)
                else:
                    writer.write(pack(["gone", None]))
            else:
                writer.write(pack(["none", None]))
        except Refused as error:
            writer.write(pack(["none", str(error)]))
        except (ValueError, ConnectionError):
            pass  # it went away before it had spoken
        finally:
            writer.close()

    async def _accept(self, agent: str, task_id: str | None, hung_up: asyncio.Task[None]) -> Attempt | None:
        roster, clock = self._protocol.roster, asyncio.get_running_loop().time
        deadline = clock() + PATIENCE_SECONDS
        while clock() < deadline and not hung_up.done():
            if roster.closed:
                raise Refused("its worker is stopping")
            if roster.free(agent) <= 0:
                raise Refused(f"agent {agent!r} holds {roster.used[agent]} steps, which is its `concurrency`")
            invitation = roster.invitations[agent] = Invitation(task_id)
            self._wake(agent)
            try:
                while agent in roster.invitations and clock() < deadline and not hung_up.done():
                    if invitation.passed_over > MAILBOX_WINDOW:  # each comes round again, so the wanted one is gone
                        return None
                    await asyncio.sleep(_LOOK_SECONDS / 4)
            finally:
                roster.invitations.pop(agent, None)
            if invitation.objection:
                raise Refused(f"the worker had to reject the step: {invitation.objection}")
            attempt = self._protocol.attempts.get(invitation.dispatch or -1)
            while attempt and attempt.phase == "accepting" and self._holds(attempt):
                await asyncio.sleep(_LOOK_SECONDS / 4)
            if attempt and attempt.phase != "accepting":  # otherwise it was withdrawn while in the mailbox
                return attempt
        return None

    async def _host(self, attempt: Attempt, writer: asyncio.StreamWriter, hung_up: asyncio.Task[None]) -> None:
        request = attempt.request
        note = relay_note(self._home, request.run_id, request.step_id, attempt.epoch)
        try:
            while attempt.phase == "running" and not note.exists() and not hung_up.done():
                await asyncio.sleep(_LOOK_SECONDS / 2)
            about: dict[str, Any] = {
                "run_id": request.run_id,
                "step_id": request.step_id,
                "epoch": attempt.epoch,
                "seq": request.state_version,
                "input": request.input_ref,
                "files": list(request.body.files),
                "purpose": request.body.purpose,
                "timeout_seconds": attempt.timeout_seconds,
                "relay": from_json(note.read_bytes())[0] if note.exists() else None,
            }
            if about["relay"]:
                note.unlink()
            writer.write(pack(["granted", about]))
            while attempt.phase == "running" and not hung_up.done():
                await asyncio.wait([hung_up], timeout=_LOOK_SECONDS * 3)
            if attempt.phase == "running" and not _tell_runner_to_leave(about["relay"]):
                self._protocol.hand_back(attempt, _LEFT)
            while self._holds(attempt):
                await asyncio.sleep(_LOOK_SECONDS)
        finally:
            self._protocol.hand_back(attempt, _LEFT)
            note.unlink(missing_ok=True)

    def _holds(self, attempt: Attempt) -> bool:
        return self._protocol.attempts.get(attempt.request.dispatch) is attempt


def _tell_runner_to_leave(relay: str | None) -> bool:
    """It first saves the worktree's edits, for the next attempt."""
    with suppress(OSError):
        if relay:
            with closing(connect(Path(relay))) as channel:
                channel.tell("leave", _LEFT)
            return True
    return False


async def _until_closed(reader: asyncio.StreamReader) -> None:
    with suppress(ConnectionError):
        await reader.read(1)
