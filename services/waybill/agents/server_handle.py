"""The worker's end of one fork server and its keeper."""

import asyncio
import itertools
import json
import secrets
import socket
import subprocess
import sys
from pathlib import Path
from typing import Any

from waybill.agents.runner.processes import ending, keep_private, kill_family
from waybill.agents.runner_handle import RunnerHandle, despite_cancel
from waybill.agents.wire import Decoder, pack
from waybill.contracts.errors import Refused
from waybill.contracts.limits import IMPORT_TIMEOUT_SECONDS

_MAIN = "import sys; sys.path.append(sys.argv.pop()); from waybill.agents.runner.keeper import main; main()"
_STDERR = 2


class ServerHandle:
    def __init__(self, agent: str, settings: dict[str, Any], environment: dict[str, str]) -> None:
        keep_private()  # the worker has every agent's keys, and may be a program of the user's
        self.retired = False
        self._agent = agent
        self._what = settings.get("python", "its runner")
        self._refusal: str | None = None
        self._loading_over = asyncio.Event()
        self._numbers = itertools.count()
        self._forking: dict[int, RunnerHandle] = {}
        self._runners: dict[int, RunnerHandle] = {}
        self._writer: asyncio.StreamWriter | None = None
        # The keeper kills everything when `_lifeline` closes, which the kernel does however the worker ends.
        self._lifeline, their_lifeline = socket.socketpair()
        self._forks, their_forks = socket.socketpair()
        self._forks.setblocking(False)
        with their_lifeline, their_forks:
            descriptors = {"lifeline": their_lifeline.fileno(), "forks": their_forks.fileno()}
            argument = json.dumps({**settings, **descriptors, "label": secrets.token_hex(4)})
            self._keeper = subprocess.Popen(
                [sys.executable, "-P", "-c", _MAIN, argument, str(Path(__file__).parents[2])],
                cwd=settings["team_folder"],
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=_STDERR,
                pass_fds=list(descriptors.values()),
                start_new_session=True,  # out of reach of Ctrl-C
            )
        self._listening = asyncio.create_task(self._listen())
        self._deadline = asyncio.get_running_loop().call_later(
            IMPORT_TIMEOUT_SECONDS, self._retire, f"importing {self._what} took more than {IMPORT_TIMEOUT_SECONDS:g} s"
        )

    @property
    def ended(self) -> bool:
        return self._listening.done()

    async def loaded(self) -> None:
        await self._loading_over.wait()
        if self._refusal:
            await self.wait()
            raise Refused(f"agent {self._agent!r}: {self._refusal}")

    async def fork(self) -> RunnerHandle:
        number = next(self._numbers)
        runner = RunnerHandle(self._kill)
        ours, theirs = socket.socketpair()
        try:
            with theirs:
                await asyncio.get_running_loop().create_unix_connection(lambda: runner, sock=ours)
                self._forking[number] = runner
                socket.send_fds(self._forks, [number.to_bytes(8)], [theirs.fileno()])
            async with asyncio.timeout(IMPORT_TIMEOUT_SECONDS):
                await runner.born.wait()
            if not runner.pid:
                raise ConnectionError("its fork server has stopped, or cannot fork")
        except OSError:
            self._retire()
            raise
        finally:
            self._forking.pop(number, None)
        return runner

    def close(self) -> None:
        self._end_loading("the worker stopped while the agent was loading")
        self.retired = True
        if self._writer and not self._writer.is_closing():
            self._writer.write_eof()
            self._writer = None

    async def wait(self) -> None:
        """Until every process is dead."""
        await despite_cancel(self._listening)

    def _kill(self, pid: int) -> None:
        if self._writer and not self._writer.is_closing():
            self._writer.write(pack(["kill", pid]))

    def _end_loading(self, refusal: str | None) -> None:
        if not self._loading_over.is_set():
            self._deadline.cancel()
            self._refusal = refusal
            self._loading_over.set()

    def _retire(self, refusal: str | None = None) -> None:
        """It forks no more. Attempts that are running go on to their end."""
        self._end_loading(refusal)
        self.retired = True
        for runner in self._runners.values():
            runner.retire()
        if not self._runners:
            self.close()

    async def _listen(self) -> None:
        reader, writer = await asyncio.open_unix_connection(sock=self._lifeline)
        self._writer = writer
        if self.retired:
            self.close()
        decoder = Decoder()
        try:
            while data := await reader.read(2**16):
                for kind, *details in decoder.feed(data):
                    self._hear(kind, details)
        except ConnectionError:
            pass  # it left without reading a last `kill`
        finally:
            writer.close()
            self._forks.close()
            self.retired = True
        status = await asyncio.to_thread(self._keeper.wait)
        self._end_loading(f"the process that loads {self._what} {ending(status)}")
        for pid, runner in self._runners.items():
            if status != 0:  # the keeper was killed before it could do this
                await asyncio.to_thread(kill_family, pid)
            runner.died(None)

    def _hear(self, kind: str, details: list[Any]) -> None:
        match kind, details:
            case "ready", []:
                self._end_loading(None)
            case "refused", [why]:
                self._retire(why)
            case "lost", [status]:
                self._retire(f"the process that imports {self._what} {ending(status)}")
            case "started", [number, pid]:
                runner = self._forking.get(number)
                if runner is None or runner.born.is_set() or self.retired:
                    self._kill(pid)
                else:
                    self._runners[pid] = runner
                    runner.started(pid)
            case "ended", [pid, status]:
                if runner := self._runners.pop(pid, None):
                    runner.died(status)
                if self.retired and not self._runners:
                    self.close()
