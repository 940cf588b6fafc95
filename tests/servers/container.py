"""Runs a server in a container. Testcontainers' reaper removes it if the test run is killed."""

from collections.abc import Mapping, Sequence

from tests.servers.ports import LOOPBACK


class Container:
    def __init__(
        self, image: str, ports: Mapping[int, int], environment: Mapping[str, str], command: Sequence[str] = ()
    ) -> None:
        from testcontainers.core.container import DockerContainer

        self._container = DockerContainer(image, command=list(command) or None, env=dict(environment))
        # Fixed host ports: those that Docker picks change at a restart, and listen on every interface.
        self._container.ports = {f"{inside}/tcp": (LOOPBACK, outside) for inside, outside in ports.items()}
        self._container.start()
        self._docker = self._container.get_wrapped_container()

    def resume(self) -> None:
        self._docker.start()

    def run(self, *command: str) -> str:
        exit_code, output = self._docker.exec_run(list(command))
        if exit_code:
            raise RuntimeError(f"{' '.join(command)} exited {exit_code}:\n{output.decode()}")
        return str(output.decode())

    def is_running(self) -> bool:
        self._docker.reload()
        return bool(self._docker.status == "running")

    def output(self) -> str:
        return str(self._docker.logs().decode(errors="replace"))

    def end(self, first_signal: int) -> None:
        if self.is_running():
            self._docker.kill(int(first_signal))
            self._docker.wait(timeout=60)

    def discard(self) -> None:
        self._container.stop()
