"""The life of a test server, whatever its kind and source."""

import signal
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import ExitStack
from typing import ClassVar, Self

from tests.servers.container import Container
from tests.servers.ports import claim_port
from tests.servers.processes import Processes
from tests.servers.sources import Package, choose_source, program_folders

START_SECONDS = 120


class Server(ABC):
    """`stop` and `kill` keep the port and the data for the next `start`; `close`, or leaving `with`, drops them."""

    package: ClassVar[Package]
    stop_signal: ClassVar[int] = signal.SIGTERM
    discard_signal: ClassVar[int] = signal.SIGKILL
    refuses_root: ClassVar[bool] = False

    def __init__(self) -> None:
        self.source = choose_source(self.package)
        self._resources = ExitStack()
        self._host: Processes | Container | None = None
        self.port = self._claim_port()

    def __enter__(self) -> Self:
        try:
            return self.start()
        except BaseException:
            self.close()
            raise

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def running(self) -> bool:
        return self._host is not None and self._host.is_running()

    def start(self) -> Self:
        """Start the server unless it runs, and return once it serves clients."""
        if self._host is None:
            self._host = self._create_host()
            self._resources.callback(self._host.discard)
        if not self.running:
            if isinstance(self._host, Container):
                self._host.resume()
            else:
                self.kill()  # a server that died by itself may have left helpers
                self._spawn(self._host)
        self._await(self._probe)
        return self

    def stop(self) -> None:
        """Shut down in good order."""
        if self._host:
            self._host.end(self.stop_signal)

    def kill(self) -> None:
        """Crash: SIGKILL for every process of the server."""
        if self._host:
            self._host.end(signal.SIGKILL)

    def restart(self) -> None:
        self.stop()
        self.start()

    def close(self) -> None:
        self._host = None
        self._resources.close()

    def _claim_port(self) -> int:
        return int(self._resources.enter_context(claim_port()).getsockname()[1])

    def _create_host(self) -> Processes | Container:
        if self.source == "docker":
            return self._create_container()
        folders = program_folders(self.package, self.source)
        return Processes(self.package.program, folders, self.discard_signal, self.refuses_root)

    def _await(self, probe: Callable[[], object]) -> None:
        assert self._host
        deadline = time.monotonic() + START_SECONDS
        while True:
            try:
                probe()
                return
            except Exception as error:
                if not self.running or time.monotonic() > deadline:
                    name, output = type(self).__name__, self._host.output()[-4000:]
                    raise RuntimeError(f"{name} ({self.source}) is not ready: {error!r}\n{output}") from error
            time.sleep(0.05)

    @property
    @abstractmethod
    def url(self) -> str: ...

    @abstractmethod
    def _create_container(self) -> Container: ...

    @abstractmethod
    def _spawn(self, host: Processes) -> None: ...

    @abstractmethod
    def _probe(self) -> None:
        """Raise unless the server serves clients."""
